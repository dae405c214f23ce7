// A stretch, decoded: each block that it ran, with the stack at that moment.
#ifndef TW_TRACE_EXPANSION_H
#define TW_TRACE_EXPANSION_H

#include "trace/history.h"

// What holds from some instruction of a stretch on.
struct tw_circumstance {
	uint64_t offset, tsc;
	// The thread's gaps so far.
	uint64_t gaps;
	uint32_t scope;
	// The reason of a gap just before that instruction, or 0.
	uint8_t gap;
};

// A zeroed one is empty.
struct tw_expansion {
	// NULL while it holds nothing.
	const struct tw_stretch *stretch;
	// One more follows the last, and has only its offset.
	tw_passes passes;
	TW_VEC(struct tw_circumstance) circumstances;
	// Calls made within it. Their numbers go on from those of the history's.
	tw_calls calls;
};

// What decoding needs, kept for the next time.
struct tw_expander {
	struct tw_trace *trace;
	struct tw_window window;
	struct tw_finder finder;
	struct tw_walker walker;
};

// `expander` starts zeroed.
void tw_expander_init(struct tw_expander *expander, struct tw_trace *trace);
void tw_expander_deinit(struct tw_expander *expander);

// Puts the walker at the start of a slice.
struct tw_error *tw_expander_start(struct tw_expander *expander, const struct tw_slice *slice);

// Replaces what `out` held.
struct tw_error *tw_expand(struct tw_expander *expander, const struct tw_history *history,
			   const struct tw_stretch *stretch, struct tw_expansion *out);
void tw_expansion_deinit(struct tw_expansion *expansion);

static inline const struct tw_call *tw_expansion_call(const struct tw_expansion *expansion,
						      const struct tw_history *history,
						      uint32_t stack)
{
	return stack < history->calls.count ? &history->calls.items[stack]
					    : &expansion->calls.items[stack - history->calls.count];
}

#endif
