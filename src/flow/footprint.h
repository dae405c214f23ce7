// Which blocks ran in which of 1,024 neighbouring segments, in one word for each block.
//
// A segment's *mark* is three bits of that word, one for each digit of its number, and a block has
// the marks of all the segments that ran it. That names the segment exactly if there is just one,
// and otherwise admits a few others near those that ran it.
#ifndef TW_FLOW_FOOTPRINT_H
#define TW_FLOW_FOOTPRINT_H

#include "base/vec.h"

#define TW_FOOTPRINT_CELLS 1024

// A zeroed one is empty.
struct tw_footprint {
	// By block number.
	TW_VEC(uint32_t) marks;
	bool failed;
};

static inline uint32_t tw_footprint_mark(uint64_t cell)
{
	return 1u << cell % 8 | 1u << (8 + cell / 8 % 8) | 1u << (16 + cell / 64 % 16);
}

// Makes room for the block, or sets `failed`.
bool tw_footprint_grow(struct tw_footprint *footprint, uint32_t block);

static inline void tw_footprint_add(struct tw_footprint *footprint, uint32_t block, uint32_t marks)
{
	if (TW_LIKELY(block < footprint->marks.count) || tw_footprint_grow(footprint, block))
		footprint->marks.items[block] |= marks;
}

#endif
