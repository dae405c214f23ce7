// What a cursor is made of.
#ifndef TW_TRACE_CURSOR_H
#define TW_TRACE_CURSOR_H

#include "trace/breakpoints.h"
#include "trace/watch.h"

// All the levels that an instruction has.
#define TW_ALL_LEVELS UINT32_MAX

// A position in the tape's thread, and how many of its levels have been entered.
struct tw_place {
	uint64_t position;
	uint32_t levels;
};

struct tw_cursor {
	struct tw_trace *trace;
	// Between calls, the tape is of the point's thread.
	const struct tw_history *history;
	struct tw_point point;
	uint32_t levels;
	struct tw_breakpoints breakpoints;
	struct tw_lookout lookout;
	// By thread, less one: where the cursor last was, or 0.
	uint64_t *last_positions;
	// All code that has line information, once it has been needed.
	struct tw_net code_with_lines;
	struct tw_value_reader values;
	struct tw_watches watches;
	struct tw_tape tape;
};

// The tape's thread, as an index in the recording.
static inline uint32_t tw_cursor_recorded_thread(const struct tw_cursor *cursor)
{
	return cursor->tape.history->stretches.items->slice->thread;
}

// Each call that may move the cursor does its work between these two. The first puts the tape on
// `thread`. The second goes to `place`, or after an error puts the tape back.
struct tw_error *tw_cursor_begin(struct tw_cursor *cursor, tw_thread_id thread);
struct tw_error *tw_cursor_end(struct tw_cursor *cursor, struct tw_error *error,
			       struct tw_place place);

// Replaces `out` with the calls that are open at the cursor, innermost first.
struct tw_error *tw_cursor_list_calls(struct tw_cursor *cursor, tw_calls *out);

// Fails unless the tape's thread has that position.
struct tw_error *tw_cursor_check_position(const struct tw_cursor *cursor, uint64_t position);

#endif
