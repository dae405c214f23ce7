// Every call of a job's threads, in order.
//
// A tail call ends its caller's frame, as in a backtrace. A stub's instructions count for the frame
// that is showing. A frame that a signal or an interrupt opens is a call like any other.
#ifndef TW_ANALYSIS_FOLLOWER_H
#define TW_ANALYSIS_FOLLOWER_H

#include "analysis/job.h"
#include "trace/conveyor.h"

// One for each level of depth.
struct tw_open_call {
	// 0 while the frame does not show: it has run only stubs, or stands for a gap.
	uint32_t function;
	// What its legs have. It differs only for a function that is presumed.
	uint32_t area;
	// The block whose call opened it; or 0, and then where it returns to, or TW_UNKNOWN.
	uint32_t site;
	// It began here, rather than before the excerpt or in a gap.
	bool is_call;
	uint64_t return_address;
};

struct tw_follower;
typedef struct tw_error *tw_call_fn(void *context, struct tw_follower *follower,
				    const struct tw_open_call *call);

// Calls nest, and all of a thread's are left before the next thread begins. Only `enter` and
// `leave` must be set.
struct tw_call_visitor {
	tw_call_fn *enter, *leave;
	struct tw_error *(*begin)(void *context, struct tw_follower *follower);
	struct tw_error *(*gap)(void *context, struct tw_follower *follower);
	void *context;
	bool wants_time;
};

// Visitors may read the fields up to `is_replacing`, and the number of `calls`.
struct tw_follower {
	struct tw_job *job;
	const struct tw_thread_info *thread;
	// The thread's instructions so far.
	uint64_t position;
	// Frames are being left only because the excerpt ends.
	bool is_ending;
	// A frame is being left for a tail call.
	bool is_replacing;

	struct tw_call_visitor visitor;
	struct tw_excerpt part;
	bool is_live;
	TW_VEC(struct tw_open_call) calls;
	tw_words chain, presumed;
	struct tw_map callers;
	const struct tw_parcel *parcel;
	const struct tw_turnabout *turnabout, *turnabouts_end;
	// The next whose gaps have not been told of.
	const struct tw_landmark *landmark;
	uint32_t gaps;
	// The position at which there is next more to do than to follow legs.
	uint64_t next_stop;
	// From `first` up to `end`, times lie on one line.
	struct tw_time_line {
		uint64_t first, end, arrival_ns, ns;
		double slope;
	} line;
	uint64_t latest_ns;
};

struct tw_error *tw_follow_calls(struct tw_job *job, const struct tw_call_visitor *visitor);

void tw_follower_find_line(struct tw_follower *follower);

// The time at `position`, which never goes back. Between two that the trace gives, it is shared out
// by instructions. A pause there counts as over, unless `is_arrival`.
static inline uint64_t tw_follower_time_ns(struct tw_follower *follower, bool is_arrival)
{
	const struct tw_time_line *line = &follower->line;
	if (TW_UNLIKELY(follower->position >= line->end))
		tw_follower_find_line(follower);
	int64_t offset = (int64_t)(follower->position - line->first);
	uint64_t ns = is_arrival && !offset
			      ? line->arrival_ns
			      : line->ns + (uint64_t)(int64_t)((double)offset * line->slope);
	return follower->latest_ns = TW_MAX(ns, follower->latest_ns);
}

#endif
