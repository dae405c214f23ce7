// Numbers as people and debuggers write them.
#ifndef TW_CLI_NUMBER_H
#define TW_CLI_NUMBER_H

#include "base/util.h"

// `base` applies unless the text starts with 0x or 0n, ends with h, or has WinDbg's backtick.
bool number_parse(const char *text, size_t size, unsigned base, uint64_t *out);

// Decimal digits, which may be grouped by commas or underscores. Too large a count gives the
// largest.
bool count_parse(const char *text, size_t size, uint64_t *out);

#endif
