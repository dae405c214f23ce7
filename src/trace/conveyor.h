// A thread's stretches, boiled down by several workers and handed over in order.
#ifndef TW_TRACE_CONVEYOR_H
#define TW_TRACE_CONVEYOR_H

#include "flow/gist.h"
#include "trace/history.h"

#define TW_EMPTY_DIGEST_WORDS 16

// What one worker keeps for the rules.
struct tw_kettle {
	void *context;
	// A gist's numbers are indexes here. Number 0 is for no blocks, and has that many words of
	// 0. It may be emptied between stretches.
	tw_words digests;
	// By block number, and never emptied.
	tw_words by_block;
};

// A stretch, boiled down.
struct tw_parcel {
	const struct tw_history *history;
	const struct tw_stretch *stretch;
	tw_words words;
	tw_landmarks landmarks;
};

// Both may be called on any thread.
struct tw_conveyor_rules {
	// Appends to the digests.
	struct tw_error *(*digest)(struct tw_kettle *kettle, const struct tw_hop *hops,
				   size_t count);
	// Fills the parcel's words, which start empty.
	struct tw_error *(*boil)(const struct tw_kettle *kettle, const tw_words *numbers,
				 struct tw_parcel *parcel);
	void *context;
	// As in struct tw_gist.
	bool is_exact;
	// 0 means one for each usable processor. With 1, the caller's thread does the work.
	unsigned jobs;
};

struct tw_conveyor;

struct tw_error *tw_conveyor_open(struct tw_trace *trace, const struct tw_conveyor_rules *rules,
				  struct tw_conveyor **out);
void tw_conveyor_close(struct tw_conveyor *conveyor);
TW_DEFINE_AUTO(tw_conveyor);

// Drops what is under way, and starts on the stretches from `first` up to `end`.
void tw_conveyor_aim(struct tw_conveyor *conveyor, const struct tw_history *history, size_t first,
		     size_t end);
// NULL after the last. It lives until the next call.
struct tw_error *tw_conveyor_next(struct tw_conveyor *conveyor, const struct tw_parcel **out);

#endif
