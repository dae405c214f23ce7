// Characters of text from the input.
#ifndef TW_BASE_UTF8_H
#define TW_BASE_UTF8_H

#include "base/util.h"

#define TW_NOT_UTF8 UINT32_MAX

// Reads one character, or one byte that starts none.
static inline size_t tw_utf8_read(const uint8_t *text, size_t size, uint32_t *out)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = *text < 0x80                    ? 1
			: *text < 0xc0 || *text >= 0xf8 ? 0
							: 2u + (*text >= 0xe0) + (*text >= 0xf0);
	uint32_t code = length == 1 ? *text : *text & 0x7fu >> length;
	*out = TW_NOT_UTF8;
	if (!length || length > size)
		return 1;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 1;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000))
		return 1;
	*out = code;
	return length;
}

// Whether it could act on a terminal, or reorder the text around it.
static inline bool tw_character_is_unsafe(uint32_t code)
{
	return code < ' ' || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == TW_NOT_UTF8;
}

#endif
