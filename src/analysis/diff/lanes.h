// What comparing two GPU captures has of its own: which threads belong together, and their masks.
#ifndef TW_DIFF_LANES_H
#define TW_DIFF_LANES_H

#include "trace/census.h"

// Threads of launches of one kernel, counted in order, get equal names if they lie alike in them.
struct tw_error *tw_name_gpu_threads(const struct tw_trace *trace, uint64_t *names);

// Whether they are whole threads that ran the same code in the same lanes.
bool tw_gpu_parts_are_equal(struct tw_trace *const traces[2], const struct tw_excerpt parts[2]);

// Counted from the parts' starts: the first instruction that ran in other lanes, and the first
// after it that has the same ones enabled. Either is TW_UNKNOWN if the paths part or end before.
struct tw_lane_parting {
	uint64_t start, end;
};

// Looks after `skipped` instructions. It finds none unless the two kernels are the same code.
struct tw_error *tw_find_lane_parting(struct tw_trace *const traces[2],
				      const struct tw_excerpt parts[2], uint64_t skipped,
				      struct tw_lane_parting *out);

#endif
