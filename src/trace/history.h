// A thread's outline for replay: its stack where each slice begins, and how low it gets in each.
#ifndef TW_TRACE_HISTORY_H
#define TW_TRACE_HISTORY_H

#include "trace/calls.h"
#include <tracewalk/cursor.h>

// After that many instructions of its slice, the stack is not what calls and returns alone make it.
struct tw_turnabout {
	uint64_t after;
	uint32_t stack;
};

// A slice that has instructions.
struct tw_stretch {
	// The slice's own, here to be searched.
	uint64_t position, tsc;
	const struct tw_slice *slice;
	// The thread's gaps before the slice, and the reason of one since its last instruction, or
	// 0.
	uint64_t gaps;
	size_t first_turnabout, turnabout_count;
	uint32_t stack, cell;
	uint8_t open_gap;
};

#define TW_MAX_STRAYS 4

// A return that did not go to its call.
struct tw_stray {
	uint64_t position, target;
};

struct tw_history {
	const struct tw_thread_info *thread;
	TW_VEC(struct tw_stretch) stretches;
	TW_VEC(struct tw_turnabout) turnabouts;
	tw_calls calls;
	// The last few, in order.
	struct tw_stray strays[TW_MAX_STRAYS];
	size_t stray_count;
	// A binary tree of lower bounds on depth, whose leaves are the stretches. The root is
	// number 1.
	uint32_t *least_depths;
	size_t leaf_count;
};

// It lives as long as the trace. Fails with TW_ERR_NOT_FOUND for a thread without instructions.
struct tw_error *tw_history_get(struct tw_trace *trace, tw_thread_id id,
				const struct tw_history **out);
void tw_history_forget_all(struct tw_trace *trace);

// Fails if offsets within it do not fit 31 bits.
struct tw_error *tw_stretch_check(const struct tw_stretch *stretch);

// The nearest stretch beyond `stretch` that may get below `depth`, or SIZE_MAX.
size_t tw_history_find_below(const struct tw_history *history, size_t stretch,
			     enum tw_direction direction, uint32_t depth);

// The number of the stretch that holds an instruction.
static inline size_t tw_history_stretch_of(const struct tw_history *history, uint64_t position)
{
	return TW_RANK(&history->stretches, position, position - 1) - 1;
}

#endif
