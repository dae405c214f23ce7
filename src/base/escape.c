#include "base/escape.h"

#include "base/utf8.h"

// Copies the printable ASCII that the text starts with, up to anything that JSON escapes.
static void copy_plain(struct tw_buffer *out, const uint8_t **text, const uint8_t *end)
{
	const uint8_t *start = *text;
	while (*text < end && **text >= ' ' && **text < 0x7f && **text != '"' && **text != '\\')
		++*text;
	tw_buffer_add(out, start, (size_t)(*text - start));
}

void tw_escape_terminal(struct tw_buffer *out, const char *text, size_t size)
{
	const uint8_t *at = (const uint8_t *)text, *end = at + size;
	for (copy_plain(out, &at, end); at < end; copy_plain(out, &at, end)) {
		uint32_t code;
		for (size_t length = tw_utf8_read(at, (size_t)(end - at), &code); length--; at++) {
			if (tw_character_is_unsafe(code) && code != '\t')
				tw_buffer_format(out, "\\x%02x", *at);
			else
				tw_buffer_add(out, at, 1);
		}
	}
}

void tw_escape_json(struct tw_buffer *out, const char *text, size_t size)
{
	tw_buffer_text(out, text ? "\"" : "null");
	if (!text)
		return;
	const uint8_t *at = (const uint8_t *)text, *end = at + size;
	for (copy_plain(out, &at, end); at < end; copy_plain(out, &at, end)) {
		uint32_t code;
		size_t length = tw_utf8_read(at, (size_t)(end - at), &code);
		if (code == '"' || code == '\\')
			tw_buffer_format(out, "\\%c", *at);
		else if (tw_character_is_unsafe(code))
			tw_buffer_format(out, "\\u%04" PRIx32, code == TW_NOT_UTF8 ? 0xfffd : code);
		else
			tw_buffer_add(out, at, length);
		at += length;
	}
	tw_buffer_text(out, "\"");
}

void tw_escape_html(struct tw_buffer *out, const char *text, size_t size)
{
	for (size_t start = 0, end; start < size; start = end + 1) {
		for (end = start; end < size && !(text[end] && strchr("&<>\"'", text[end]));)
			end++;
		tw_escape_terminal(out, text + start, end - start);
		if (end < size)
			tw_buffer_text(out, text[end] == '&'   ? "&amp;"
					    : text[end] == '<' ? "&lt;"
					    : text[end] == '>' ? "&gt;"
					    : text[end] == '"' ? "&quot;"
							       : "&#39;");
	}
}
