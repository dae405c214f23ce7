// Making and passing on errors.
#ifndef TW_BASE_ERROR_H
#define TW_BASE_ERROR_H

#include "base/util.h"
#include <tracewalk/error.h>

#define TW_RETURNS_ERROR __attribute__((returns_nonnull, warn_unused_result))

TW_RETURNS_ERROR TW_PRINTF(2, 3) struct tw_error *tw_error_new(enum tw_error_code code,
							       const char *format, ...);

// A TW_ERR_SYSTEM whose message ends with the meaning of errno.
TW_RETURNS_ERROR TW_PRINTF(1, 2) struct tw_error *tw_error_errno(const char *format, ...);

TW_RETURNS_ERROR struct tw_error *tw_error_no_memory(void);

// The analyzer ignores returns_nonnull, and would follow paths on which a new error is NULL.
#if defined __clang_analyzer__ && !defined TW_DEFINES_ERRORS
static inline struct tw_error *tw_error_surely(struct tw_error *error)
{
	if (!error)
		abort();
	return error;
}
#define tw_error_new(...) tw_error_surely(tw_error_new(__VA_ARGS__))
#define tw_error_errno(...) tw_error_surely(tw_error_errno(__VA_ARGS__))
#define tw_error_no_memory() tw_error_surely(tw_error_no_memory())
#endif

// Puts "subject: " before the message. Takes over `error`, and passes NULL through.
struct tw_error *tw_error_about(const char *subject, struct tw_error *error);

// For work whose failure changes nothing: frees `error` and says whether there was none.
bool tw_succeeded(struct tw_error *error);

// Takes over `error`, which may be NULL, and stores it unless `first` already holds one.
void tw_error_keep_first(struct tw_error **first, struct tw_error *error);

#define TW_TRY(call)                                                                               \
	do {                                                                                       \
		struct tw_error *error_ = (call);                                                  \
		if (error_)                                                                        \
			return error_;                                                             \
	} while (0)

// Returns an out-of-memory error unless an allocation gave something.
#define TW_NEED(pointer)                                                                           \
	do {                                                                                       \
		if (!(pointer))                                                                    \
			return tw_error_no_memory();                                               \
	} while (0)

// Copies an option struct that begins with its size. Refuses non-zero fields that it cannot know.
struct tw_error *tw_options_copy(const void *given, void *known, size_t known_size);

#endif
