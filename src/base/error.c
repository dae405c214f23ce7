#define TW_DEFINES_ERRORS
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct tw_error {
	enum tw_error_code code;
	char *message;
};

// Never written: it is the one error that can be returned when nothing can be allocated.
static struct tw_error no_memory = { TW_ERR_NO_MEMORY, "out of memory" };

struct tw_error *tw_error_no_memory(void)
{
	return &no_memory;
}

TW_PRINTF(2, 0)
static struct tw_error *make(enum tw_error_code code, const char *format, va_list arguments)
{
	struct tw_error *error = malloc(sizeof *error);
	if (!error || vasprintf(&error->message, format, arguments) < 0) {
		free(error);
		return &no_memory;
	}
	error->code = code;
	return error;
}

struct tw_error *tw_error_new(enum tw_error_code code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct tw_error *error = make(code, format, arguments);
	va_end(arguments);
	return error;
}

struct tw_error *tw_error_errno(const char *format, ...)
{
	char buffer[128];
	const char *meaning = strerror_r(errno, buffer, sizeof buffer);
	va_list arguments;
	va_start(arguments, format);
	struct tw_error *subject = make(TW_ERR_SYSTEM, format, arguments);
	va_end(arguments);
	struct tw_error *error = tw_error_new(TW_ERR_SYSTEM, "%s: %s", subject->message, meaning);
	tw_error_free(subject);
	return error;
}

struct tw_error *tw_error_about(const char *subject, struct tw_error *error)
{
	if (!error)
		return NULL;
	struct tw_error *longer = tw_error_new(error->code, "%s: %s", subject, error->message);
	tw_error_free(error);
	return longer;
}

bool tw_succeeded(struct tw_error *error)
{
	bool succeeded = !error;
	tw_error_free(error);
	return succeeded;
}

enum tw_error_code tw_error_code(const struct tw_error *error)
{
	return error->code;
}

const char *tw_error_message(const struct tw_error *error)
{
	return error->message;
}

void tw_error_free(struct tw_error *error)
{
	if (!error || error == &no_memory)
		return;
	free(error->message);
	free(error);
}

struct tw_error *tw_options_copy(const void *given, void *known, size_t known_size)
{
	memset(known, 0, known_size);
	if (!given)
		return NULL;
	size_t size = *(const size_t *)given;
	if (size < sizeof size)
		return tw_error_new(TW_ERR_USAGE, "the options' size field is not set");
	for (size_t i = known_size; i < size; i++)
		if (((const uint8_t *)given)[i])
			return tw_error_new(TW_ERR_USAGE,
					    "an option needs a newer libtracewalk than %s",
					    tw_version());
	memcpy(known, given, TW_MIN(size, known_size));
	return NULL;
}

void tw_error_keep_first(struct tw_error **first, struct tw_error *error)
{
	if (*first)
		tw_error_free(error);
	else
		*first = error;
}
