// The search beneath every motion. It decodes only the stretches that may hold what it looks for.
#ifndef TW_TRACE_SCAN_H
#define TW_TRACE_SCAN_H

#include "trace/net.h"
#include "trace/tape.h"

// How a long search is watched and stopped.
struct tw_lookout {
	atomic_bool is_stopped;
	tw_progress_fn *progress;
	void *context;
	uint64_t next_report_ns;
};

// Reports `position` if that is due, and says whether to stop.
bool tw_lookout_stops(struct tw_lookout *lookout, const struct tw_tape *tape, uint64_t position);

#define TW_ANY_DEPTH UINT32_MAX

struct tw_scan {
	enum tw_direction direction;
	// It finds an instruction that is less deep than this, or lies in either net. They may be
	// NULL.
	uint32_t below;
	const struct tw_net *nets[2];
	// NULL if it cannot be stopped.
	struct tw_lookout *lookout;
};

static inline uint64_t tw_step_from(uint64_t position, enum tw_direction direction, uint64_t count)
{
	return direction == TW_FORWARD ? position + count : position - count;
}

// How many instructions lie beyond `position`.
static inline uint64_t tw_room_from(const struct tw_tape *tape, uint64_t position,
				    enum tw_direction direction)
{
	return direction == TW_FORWARD ? tape->history->thread->instructions - position
				       : position - 1;
}

// Moves `position` to the nearest such instruction beyond it, and gives TW_STOP_DONE; or to the
// thread's end; or to the last one that it had looked at when it was stopped.
struct tw_error *tw_scan(struct tw_tape *tape, const struct tw_scan *scan, uint64_t *position,
			 enum tw_stop_reason *reason);

#endif
