// Counting how often each block of a trace ran, on all cores.
#ifndef TW_TRACE_CENSUS_H
#define TW_TRACE_CENSUS_H

#include "trace/trace.h"

// Instructions `first` to `last` of one thread; or, with no thread, the whole trace.
struct tw_excerpt {
	const struct tw_indexed_thread *thread;
	uint64_t first, last;
};

// Starts zeroed.
struct tw_census {
	struct tw_counter counter;
	bool has_gaps;
};

static inline void tw_census_deinit(struct tw_census *census)
{
	tw_counter_deinit(&census->counter);
}

// The whole trace needs no index. Of `options`, only the jobs and the progress count.
struct tw_error *tw_census_take(struct tw_census *census, struct tw_trace *trace,
				struct tw_excerpt excerpt, const struct tw_open_options *options);

// The part of a slice that the excerpt takes, counted from the slice's start. It may be empty.
struct tw_turn_window tw_excerpt_window(struct tw_excerpt excerpt, const struct tw_slice *slice);

#endif
