// Text from the input in what a command prints, and the fields of its JSON.
#ifndef TW_CLI_ESCAPE_H
#define TW_CLI_ESCAPE_H

#include "base/escape.h"

void escape_url(struct tw_buffer *out, const char *path);

static inline void escape_text(struct tw_buffer *out, const char *text)
{
	tw_escape_terminal(out, text, strlen(text));
}

static inline void escape_buffer(struct tw_buffer *out, const struct tw_buffer *text,
				 void (*escape)(struct tw_buffer *, const char *, size_t))
{
	out->failed |= text->failed;
	if (text->size)
		escape(out, (const char *)text->data, text->size);
}

// The record that begins a command's JSON Lines.
void json_header(struct tw_buffer *out, const char *command);

// Each of these adds `,"key":value`, with null for NULL and for TW_UNKNOWN.
void json_text(struct tw_buffer *out, const char *key, const char *text);
void json_number(struct tw_buffer *out, const char *key, uint64_t value);
void json_address(struct tw_buffer *out, const char *key, uint64_t value);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static inline int count_digits(uint64_t number)
{
	return snprintf(NULL, 0, "%" PRIu64, number);
}

#endif
