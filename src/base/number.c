#include "base/number.h"

#include <ctype.h>

static bool is_separator(const char *text, size_t size, size_t at, const char *separators)
{
	return at && at + 1 < size && strchr(separators, text[at]);
}

static void trim(const char **text, size_t *size)
{
	for (; *size && isspace((unsigned char)**text); --*size)
		++*text;
	while (*size && isspace((unsigned char)(*text)[*size - 1]))
		--*size;
}

bool tw_number_parse(const char *text, size_t size, unsigned base, uint64_t *out)
{
	trim(&text, &size);
	int prefix = size > 2 && text[0] == '0' ? tolower((unsigned char)text[1]) : 0;
	if (prefix == 'x' || prefix == 'n') {
		base = prefix == 'x' ? 16 : 10;
		text += 2;
		size -= 2;
	} else if (size > 1 && tolower((unsigned char)text[size - 1]) == 'h') {
		base = 16;
		size--;
	} else if (memchr(text, '`', size)) {
		base = 16;
	}
	*out = 0;
	for (size_t i = 0; i < size; i++) {
		int letter = tolower((unsigned char)text[i]);
		unsigned digit = isdigit(letter)    ? (unsigned)letter - '0'
				 : isxdigit(letter) ? (unsigned)letter - 'a' + 10
						    : base;
		if (is_separator(text, size, i, "`_"))
			continue;
		if (digit >= base || __builtin_mul_overflow(*out, base, out) ||
		    __builtin_add_overflow(*out, digit, out))
			return false;
	}
	return size;
}

bool tw_count_parse(const char *text, size_t size, uint64_t *out)
{
	trim(&text, &size);
	*out = 0;
	for (size_t i = 0; i < size; i++) {
		// Only groups of three, so that "15,23" is not taken for a number.
		if (is_separator(text, size, i, ",_") && (size - i) % 4 == 0)
			continue;
		if (!isdigit((unsigned char)text[i]))
			return false;
		if (__builtin_mul_overflow(*out, 10, out) ||
		    __builtin_add_overflow(*out, (unsigned)text[i] - '0', out))
			*out = UINT64_MAX;
	}
	return size;
}

size_t tw_thread_prefix_parse(const char *position, uint64_t *thread)
{
	const char *colon = strchr(position, ':');
	if (!colon || colon[1] == ':' || tolower((unsigned char)*position) != 't')
		return 0;
	size_t size = (size_t)(colon - position);
	return tw_count_parse(position + 1, size - 1, thread) ? size + 1 : 0;
}

bool tw_hex_parse(const char *text, size_t count, uint8_t *out)
{
	unsigned value = 0;
	for (size_t i = 0; i < 2 * count; i++) {
		unsigned char digit = (unsigned char)text[i];
		if (!isxdigit(digit))
			return false;
		value = value << 4 | ((digit & 0xfu) + (digit > '9' ? 9 : 0));
		if (i % 2)
			out[i / 2] = (uint8_t)value;
	}
	return true;
}
