// The blocks of an image's functions, whether or not they ran.
#ifndef TW_ANALYSIS_SWEEP_H
#define TW_ANALYSIS_SWEEP_H

#include "analysis/executed.h"

// Addresses are the image's. A block ends at a branch, and may hold the targets of others.
struct tw_swept_block {
	uint64_t start, last, end;
	// Of a direct branch, or TW_UNKNOWN.
	uint64_t target;
	// Where its function starts.
	uint64_t function;
	// An enum tw_insn_kind.
	uint8_t kind;
};

// A zeroed one is empty.
struct tw_sweep {
	// One that has the image's code.
	const struct tw_mapping *mapping;
	// In order of address.
	TW_VEC(struct tw_swept_block) blocks;
};

// Functions are those of the symbols and the unwind tables.
struct tw_error *tw_sweep_init(struct tw_sweep *sweep, struct tw_trace *trace,
			       const struct tw_mapping *mapping);

static inline void tw_sweep_deinit(struct tw_sweep *sweep)
{
	free(sweep->blocks.items);
}

#endif
