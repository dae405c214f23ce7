// Every call stack that a thread had between the entries of its journal, as one tree, and the rules
// by which each entry leads from one stack to the next.
#ifndef TW_TRACE_CALLS_H
#define TW_TRACE_CALLS_H

#include "trace/trace.h"

enum tw_call_kind {
	// `address` is where it returns to.
	TW_CALL_PLAIN,
	// The same, but only known as the place where a longjmp or an exception left it.
	TW_CALL_LEFT,
	// `address` is where the interrupted code goes on.
	TW_CALL_TRAP,
	// The same, once the handler has returned.
	TW_CALL_ENDING_TRAP,
	// Calls that a gap hides. `address` is the last one known before it.
	TW_CALL_UNSEEN,
	// The bottom of a stack. Any parent is the stack that first switched to this one, and only
	// sets its depth.
	TW_CALL_BOTTOM,
};

// A stack is the number of its innermost call. Number 0 is no stack.
struct tw_call {
	uint64_t address;
	uint32_t view, parent, depth;
	uint8_t kind;
};

typedef TW_VEC(struct tw_call) tw_calls;

// An address inside the caller's instruction. A call may be the last one of its function.
static inline uint64_t tw_call_site(const struct tw_call *call)
{
	return call->address - (call->kind == TW_CALL_PLAIN);
}

// Which entry of a thread's journal is being applied.
struct tw_journal_place {
	const struct tw_slice *slice, *slices_end;
	uint64_t index;
};

typedef TW_VEC(uint32_t) tw_stacks;

// Starts zeroed but for the first two.
struct tw_call_tracker {
	struct tw_trace *trace;
	tw_calls *calls;
	uint32_t stack;
	struct tw_journal_place place;
	// The last entries of these kinds that have yet to take effect. Their addresses are 0 if
	// none.
	struct tw_transfer source, departure;
	// The last entry was a plain return that did not go to its call.
	bool has_strayed;
	// Stacks that were switched away from, oldest first, by the address at which they go on.
	TW_VEC(tw_stacks) parked;
	struct tw_map parked_numbers;
};

struct tw_error *tw_call_tracker_init(struct tw_call_tracker *tracker);
// Opens the calls that the recording has for the thread whose first slice that is.
struct tw_error *tw_call_tracker_seed(struct tw_call_tracker *tracker,
				      const struct tw_slice *slice);
void tw_call_tracker_deinit(struct tw_call_tracker *tracker);

// Applies the entry at `place`. It may change calls of older stacks that were not known till now.
// `is_regular` says whether it did just what its instruction alone would do.
struct tw_error *tw_call_tracker_apply(struct tw_call_tracker *tracker, bool *is_regular);

// Once all entries have been applied.
void tw_calls_set_depths(tw_calls *calls);

#endif
