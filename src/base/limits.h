// Limits on input that several layers share. docs/limits.md has them all.
#ifndef TW_BASE_LIMITS_H
#define TW_BASE_LIMITS_H

#include "base/error.h"

// Fails if `count` is above `limit`. `what` is a plural.
static inline struct tw_error *tw_limit_check(uint64_t count, uint64_t limit, const char *what,
					      const char *remedy)
{
	return count <= limit ? NULL
			      : tw_error_new(TW_ERR_UNSUPPORTED,
					     "more than %" PRIu64 " %s, which is the limit; %s",
					     limit, what, remedy);
}

#define TW_REMEDY_SHORTER "record a shorter part of the run, or fewer processes"

// The trace of a real database shrinks 400 times. Only a file that is little but one loop, or
// zeros, shrinks more than this.
#define TW_MAX_UNPACKED_RATIO 4096
#define TW_ALWAYS_UNPACKED_BYTES (1024 * TW_MIB)

static inline struct tw_error *tw_limit_check_unpacked(uint64_t unpacked_bytes,
						       uint64_t packed_bytes, const char *remedy)
{
	if (unpacked_bytes <= TW_ALWAYS_UNPACKED_BYTES ||
	    unpacked_bytes / TW_MAX_UNPACKED_RATIO <= packed_bytes)
		return NULL;
	return tw_error_new(TW_ERR_UNSUPPORTED,
			    "it decompresses to more than 1 GiB and %d times its size, which is "
			    "the limit; %s",
			    TW_MAX_UNPACKED_RATIO, remedy);
}

#endif
