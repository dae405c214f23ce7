// Which bytes of its reads a kernel uses. The compiler widens and joins loads, and what it adds to
// them is no access of the program's.
#ifndef TW_GPU_CHECK_LIVENESS_H
#define TW_GPU_CHECK_LIVENESS_H

#include "gpu/kernel.h"

// A bit for each byte of the general registers.
struct tw_gpu_live {
	uint64_t words[TW_GEN_ACCUMULATOR / 64];
};

// Whether any of those bytes is.
static inline bool tw_gpu_is_live(const struct tw_gpu_live *live, size_t place, size_t size)
{
	for (size_t end = TW_MIN(place + size, TW_GEN_ACCUMULATOR); place < end; place++)
		if (live->words[place / 64] >> place % 64 & 1)
			return true;
	return false;
}

// For each operation that is a read of which just a part is used: the bytes that some later
// instruction may take. NULL for the others. All of it is in `arena`.
struct tw_error *tw_gpu_find_partial_reads(const struct tw_gpu_kernel *kernel,
					   struct tw_arena *arena, const struct tw_gpu_live ***out);

#endif
