/** @file Errors. A function that can fail returns NULL, or an error that the caller frees. */
#ifndef TRACEWALK_ERROR_H
#define TRACEWALK_ERROR_H

#include <tracewalk/api.h>

TW_BEGIN_DECLS

enum tw_error_code {
	TW_ERR_NO_MEMORY = 1,
	/** An argument or option is impossible. */
	TW_ERR_USAGE,
	/** A system call failed. */
	TW_ERR_SYSTEM,
	/** The input is foreign, or too damaged to open. */
	TW_ERR_FORMAT,
	/** The input is valid, but asks for something that this version cannot do. */
	TW_ERR_UNSUPPORTED,
	TW_ERR_NOT_FOUND,
	TW_ERR_MISSING_IMAGE,
	TW_ERR_CANCELLED,
	/** The program to record exists but cannot be run. */
	TW_ERR_CANNOT_RUN,
};

struct tw_error;

TW_API enum tw_error_code tw_error_code(const struct tw_error *error);

/**
 * A sentence with the cause and, where there is one, the remedy. It lives as long as @p error.
 * It may quote bytes of the input, so escape it before it reaches a terminal.
 */
TW_API const char *tw_error_message(const struct tw_error *error);

/** Free @p error, which may be NULL. */
TW_API void tw_error_free(struct tw_error *error);

TW_END_DECLS

#endif
