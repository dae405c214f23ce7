// Putting text from the input where it cannot act as anything but text.
#ifndef TW_BASE_ESCAPE_H
#define TW_BASE_ESCAPE_H

#include "base/buffer.h"

// Control characters, marks that reorder text, and bytes that are not UTF-8 become \xNN. Tabs stay.
void tw_escape_terminal(struct tw_buffer *out, const char *text, size_t size);
// A JSON string with its quotes, or null for NULL. Bytes that are not UTF-8 become U+FFFD.
void tw_escape_json(struct tw_buffer *out, const char *text, size_t size);
// As for the terminal, and safe in an element or a quoted attribute.
void tw_escape_html(struct tw_buffer *out, const char *text, size_t size);

#endif
