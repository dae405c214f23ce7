// The places where a thread did not go straight on, in order.
#ifndef TW_TRACE_JUMPS_H
#define TW_TRACE_JUMPS_H

#include "trace/tape.h"

struct tw_jump {
	// Of the instruction that it went to. The position is 0 after the last.
	uint64_t position, address;
	uint32_t depth;
	// It is a jump, and no call or return, to a lower address or to itself.
	bool is_back;
	bool follows_gap;
};

// Others may use the tape meanwhile.
struct tw_jumps {
	struct tw_tape *tape;
	const struct tw_expansion *expansion;
	size_t stretch, pass, circumstance;
	// Of the pass before.
	const struct tw_block *block;
	uint64_t gaps;
	uint32_t depth;
	bool is_whole;
};

// The first jump is one that goes to a later position.
struct tw_error *tw_jumps_start(struct tw_jumps *jumps, struct tw_tape *tape, uint64_t position);
struct tw_error *tw_jumps_next(struct tw_jumps *jumps, struct tw_jump *out);
// The same, but a call that goes deeper than `depth` is passed over, up to its return.
struct tw_error *tw_jumps_next_within(struct tw_jumps *jumps, uint32_t depth, struct tw_jump *out);

#endif
