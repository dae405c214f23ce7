// Numbers as people and debuggers write them.
#ifndef TW_BASE_NUMBER_H
#define TW_BASE_NUMBER_H

#include "base/util.h"

// `base` applies unless the text starts with 0x or 0n, ends with h, or has WinDbg's backtick.
bool tw_number_parse(const char *text, size_t size, unsigned base, uint64_t *out);

// Two hexadecimal digits for each of `count` bytes. `out` may be `text` itself.
bool tw_hex_parse(const char *text, size_t count, uint8_t *out);

// Decimal digits, which may be grouped by commas or underscores. Too large a count gives the
// largest.
bool tw_count_parse(const char *text, size_t size, uint64_t *out);

// Reads the "t2:" that a position may start with. Gives its length, or 0 if there is none.
size_t tw_thread_prefix_parse(const char *position, uint64_t *thread);

#endif
