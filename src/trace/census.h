// Counting how often each block of a trace ran, on all cores.
#ifndef TW_TRACE_CENSUS_H
#define TW_TRACE_CENSUS_H

#include "gpu/usage.h"
#include "trace/trace.h"

// Instructions `first` to `last` of one thread; or, with no thread, the whole trace.
struct tw_excerpt {
	const struct tw_indexed_thread *thread;
	uint64_t first, last;
};

// Starts zeroed.
struct tw_census {
	struct tw_counter counter;
	// On a GPU, what the lanes did. These are in order, and have addresses for offsets.
	TW_VEC(struct tw_gpu_usage) lanes;
	bool has_gaps;
};

static inline void tw_census_deinit(struct tw_census *census)
{
	tw_counter_deinit(&census->counter);
	free(census->lanes.items);
}

// NULL if it has none for that instruction.
static inline const struct tw_gpu_usage *tw_census_lanes_at(const struct tw_census *census,
							    uint64_t address)
{
	size_t rank = TW_RANK(&census->lanes, offset, address);
	return rank && census->lanes.items[rank - 1].offset == address
		       ? &census->lanes.items[rank - 1]
		       : NULL;
}

// The whole trace needs no index. Of `options`, only the jobs and the progress count.
struct tw_error *tw_census_take(struct tw_census *census, struct tw_trace *trace,
				struct tw_excerpt excerpt, const struct tw_open_options *options);

// The part of a slice that the excerpt takes, counted from the slice's start. It may be empty.
struct tw_turn_window tw_excerpt_window(struct tw_excerpt excerpt, const struct tw_slice *slice);

#endif
