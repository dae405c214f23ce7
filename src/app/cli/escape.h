// Putting text from the input where it cannot act as anything but text.
#ifndef TW_CLI_ESCAPE_H
#define TW_CLI_ESCAPE_H

#include "base/buffer.h"

// Control characters, marks that reorder text, and bytes that are not UTF-8 become \xNN. Tabs stay.
void escape_terminal(struct tw_buffer *out, const char *text, size_t size);
// A JSON string with its quotes, or null for NULL. Bytes that are not UTF-8 become U+FFFD.
void escape_json(struct tw_buffer *out, const char *text, size_t size);
// As for the terminal, and safe in an element or a quoted attribute.
void escape_html(struct tw_buffer *out, const char *text, size_t size);
void escape_url(struct tw_buffer *out, const char *path);

static inline void escape_text(struct tw_buffer *out, const char *text)
{
	escape_terminal(out, text, strlen(text));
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

#endif
