// Passing over a loop that stays on one source line, or in code without lines, by way of the index.
#ifndef TW_TRACE_QUIET_H
#define TW_TRACE_QUIET_H

#include "trace/motion.h"

// After this many instructions without a visit, the index is asked how far that goes on.
#define TW_QUIET_PATIENCE 4096

// Instructions that a motion has come by without landing. A zeroed one has none.
struct tw_quiet {
	TW_VEC(struct tw_seen_instruction) seen;
	struct tw_map seen_numbers;
};

struct tw_error *tw_quiet_note(struct tw_quiet *quiet, const struct tw_tape *tape,
			       const struct tw_spot *spot, const struct tw_origin *origin);
void tw_quiet_deinit(struct tw_quiet *quiet);

// Code that is no statement does not say which line its frame is on.
static inline bool tw_quiet_may_start_at(const struct tw_origin *origin)
{
	return origin->is_statement || !origin->level_count;
}

// Moves the journey on, over nothing that could begin a visit within `levels` and below that depth,
// and over no breakpoint.
struct tw_error *tw_quiet_skip(const struct tw_quiet *quiet, struct tw_journey *journey,
			       uint32_t levels, uint32_t below);

// The same, for a search that keeps coming to a line's code without beginning a visit to it. What
// is quiet is learnt from the instructions just passed.
struct tw_error *tw_quiet_pass(struct tw_journey *journey);

// Fails if no code that ran has line information.
struct tw_error *tw_quiet_require_lines(struct tw_cursor *cursor);

#endif
