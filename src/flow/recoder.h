// Turns the items of a walk back into packets, which decode to the same items.
//
// Where a run went is known only from what comes next, so the latest one is held back, and so are
// the events after it.
#ifndef TW_FLOW_RECODER_H
#define TW_FLOW_RECODER_H

#include "flow/encoder.h"
#include "flow/walker.h"

#define TW_RECODER_RECENT 32

// Starts zeroed but for the finder.
struct tw_recoder {
	struct tw_finder *finder;
	// The owner may take bytes from the front of its output, and adds them to `taken`.
	struct tw_encoder encoder;
	uint64_t taken, last_sync;
	// The owner sets this to have a sync point right before the next run.
	bool must_sync;
	// The time for the first sync point to tell, if it is not 0 and the first item has a time.
	uint64_t first_tsc;

	// Its count is 0 if there is none.
	struct tw_item held;
	// Its type is 0 if there is none.
	struct tw_item interrupt;
	tw_items events;
	// What the decoder has for the time; and, while no run is held, for the next address.
	uint64_t tsc, place;
	// The decoder has yet to hear that these ran.
	struct tw_unproven {
		uint64_t start, end;
	} unproven[TW_RECODER_RECENT];
	unsigned unproven_count;
	// After a gap, the decoder waits for any address.
	bool is_lost;
	// The next interrupt is an abort.
	bool aborts;
};

// Runs must name their blocks.
struct tw_error *tw_recoder_add(struct tw_recoder *recoder, const struct tw_item *item);
// `next` is where the flow went on, or TW_UNKNOWN. All is then in the output.
struct tw_error *tw_recoder_finish(struct tw_recoder *recoder, uint64_t next);
void tw_recoder_deinit(struct tw_recoder *recoder);

#endif
