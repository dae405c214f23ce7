#include "app/prompt/value_text.h"

size_t value_count_known(const struct tw_value *value)
{
	size_t count = 0;
	for (size_t i = 0; i < value->size_bytes; i++)
		count += value->is_known[i];
	return count;
}

const char *value_hex(const struct tw_value *value, char text[VALUE_TEXT_BYTES])
{
	char *at = stpcpy(text, "0x");
	for (size_t i = value->size_bytes; i--; at += 2)
		snprintf(at, 3, value->is_known[i] ? "%02x" : "??", value->bytes[i]);
	return text;
}

const char *value_format(const struct tw_value *value, char format, char text[VALUE_TEXT_BYTES])
{
	size_t size = value->size_bytes;
	if (!size || size > sizeof(uint64_t) || value_count_known(value) < size)
		return value_hex(value, text);
	union {
		uint64_t bits;
		float narrow;
		double wide;
	} number = { tw_load(value->bytes, size) };
	uint64_t sign = (uint64_t)1 << (8 * size - 1);
	if (format == 'd')
		snprintf(text, VALUE_TEXT_BYTES, "%" PRId64,
			 (int64_t)((number.bits ^ sign) - sign));
	else if (format == 'u')
		snprintf(text, VALUE_TEXT_BYTES, "%" PRIu64, number.bits);
	else if (format == 'f' && size == sizeof number.narrow)
		snprintf(text, VALUE_TEXT_BYTES, "%.9g", (double)number.narrow);
	else if (format == 'f' && size == sizeof number.wide)
		snprintf(text, VALUE_TEXT_BYTES, "%.17g", number.wide);
	else if (format == 'c')
		snprintf(text, VALUE_TEXT_BYTES,
			 *value->bytes >= ' ' && *value->bytes < 0x7f ? "'%c'" : "'\\x%02x'",
			 *value->bytes);
	else
		value_hex(value, text);
	return text;
}
