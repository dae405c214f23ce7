// The gist of a turn: its blocks in order, in groups that each have one number.
//
// The owner digests a group once, into whatever it wants to know of those blocks. The memo keeps
// the number, so that following a trace in order costs little more than counting it.
#ifndef TW_FLOW_GIST_H
#define TW_FLOW_GIST_H

#include "flow/walker.h"

// The first `count` instructions of a block. The rest is of its branch, if that ran.
struct tw_hop {
	uint32_t block, count;
	// For a conditional branch, whether it was taken. For an indirect or far one, the block
	// that it went to, or 0. Otherwise it means nothing.
	uint32_t outcome;
};

#define TW_MAX_HOPS 255

// A zeroed one, but for the first two, is ready.
struct tw_digester {
	// Gives any number but 0, which stands for no blocks and for a lack of memory.
	uint32_t (*digest)(void *context, const struct tw_hop *hops, size_t count);
	void *context;
	// Those of single hops.
	struct tw_map numbers;
	bool failed;
};

typedef TW_VEC(uint32_t) tw_words;

// What holds from some instruction of a turn on.
struct tw_landmark {
	// How many numbers, and how many instructions, precede it.
	uint32_t index, offset;
	// When the flow got here, and when it went on. Either may be TW_UNKNOWN.
	uint64_t earliest_tsc, tsc;
	// The turn's gaps so far.
	uint32_t gaps;
};

typedef TW_VEC(struct tw_landmark) tw_landmarks;

// A zeroed one is empty. The owner sets the first two.
struct tw_gist {
	uint32_t turn;
	// Each number is then of one hop, and every timing packet counts. It is much slower.
	bool is_exact;
	uint64_t instructions;
	tw_words numbers;
	tw_landmarks landmarks;
	tw_passes passes;
};

uint32_t tw_digester_digest(struct tw_digester *digester, const struct tw_hop *hops, size_t count);

// Takes what the walker has done since the last call, which is at most one step.
struct tw_error *tw_gist_take(struct tw_gist *gist, struct tw_digester *digester,
			      const struct tw_walker *walker);
void tw_gist_deinit(struct tw_gist *gist);

#endif
