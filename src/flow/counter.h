// How often each block ran, where its branch went, and how long it took.
#ifndef TW_FLOW_COUNTER_H
#define TW_FLOW_COUNTER_H

#include "flow/graph.h"

// Cycles are shared out in fractions of this many bits.
#define TW_CYCLE_FRACTION_BITS 12

// A count of something that a block has several of.
struct tw_counted_pair {
	uint32_t block, other;
	uint64_t count;
};

struct tw_counted_pairs {
	TW_VEC(struct tw_counted_pair) all;
	struct tw_map numbers;
};

struct tw_block_count {
	uint64_t runs;
	// In `blocks`, the runs whose conditional branch was taken. In `timed`, their cycles.
	uint64_t amount;
};

// By block number.
typedef TW_VEC(struct tw_block_count) tw_block_counts;

// A zeroed one is empty.
struct tw_counter {
	tw_block_counts blocks, timed;
	// Runs of only some of a block. `other` is made by tw_counter_part().
	struct tw_counted_pairs parts;
	// Indirect jumps and calls. `other` is the block that they went to.
	struct tw_counted_pairs targets;
	bool failed;
};

// `count` instructions that follow the block's first `skipped`.
static inline uint32_t tw_counter_part(unsigned skipped, unsigned count)
{
	return skipped << 8 | count;
}

static inline unsigned tw_counter_part_skipped(uint32_t part)
{
	return part >> 8;
}

static inline unsigned tw_counter_part_count(uint32_t part)
{
	return part & UINT8_MAX;
}

// Makes room for the block, or sets `failed`.
bool tw_counter_grow(struct tw_counter *counter, tw_block_counts *counts, uint32_t block);

static inline void tw_counter_add(struct tw_counter *counter, tw_block_counts *counts,
				  uint32_t block, struct tw_block_count more)
{
	if (TW_UNLIKELY(block >= counts->count) && !tw_counter_grow(counter, counts, block))
		return;
	counts->items[block].runs += more.runs;
	counts->items[block].amount += more.amount;
}

void tw_counter_add_pair(struct tw_counter *counter, struct tw_counted_pairs *pairs,
			 struct tw_counted_pair more);

// Adds all of `other`.
struct tw_error *tw_counter_merge(struct tw_counter *counter, const struct tw_counter *other);
void tw_counter_deinit(struct tw_counter *counter);

#endif
