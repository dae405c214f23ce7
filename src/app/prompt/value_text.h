// Values in words.
#ifndef TW_PROMPT_VALUE_TEXT_H
#define TW_PROMPT_VALUE_TEXT_H

#include "base/util.h"
#include <tracewalk/values.h>

#define VALUE_TEXT_BYTES (2 * TW_VALUE_MAX_BYTES + 3)

// How many of the bytes are known.
size_t value_count_known(const struct tw_value *value);
// After 0x, the most significant digit first, with ?? for each byte that is unknown.
const char *value_hex(const struct tw_value *value, char text[VALUE_TEXT_BYTES]);
// By one of gdb's letters x, d, u, c and f. What that does not suit is given in hexadecimal.
const char *value_format(const struct tw_value *value, char format, char text[VALUE_TEXT_BYTES]);

#endif
