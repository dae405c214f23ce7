// A walk through one trace, as the prompt and the full screen share it.
#ifndef TW_PROMPT_SESSION_H
#define TW_PROMPT_SESSION_H

#include "app/cli/frames.h"
#include "app/cli/lanes.h"
#include "app/prompt/counts.h"

struct spot {
	tw_thread_id thread;
	uint64_t position;
};

typedef TW_VEC(struct spot) spot_list;

struct mark {
	const char *name;
	struct spot spot;
};

// A zeroed one is closed.
struct session {
	const struct options *options;
	struct tw_trace *trace;
	struct tw_cursor *cursor;
	// The cursor's.
	const struct tw_point *point;
	// The owner sets this up.
	struct output output;
	// A screen shows where the cursor is, so that is not said.
	bool is_on_screen;

	struct chosen_lane chosen;
	// The selected frame's number.
	size_t frame;
	TW_VEC(struct mark) marks;
	// Where the cursor was, the latest last; and where it was before those moves were undone.
	spot_list earlier, later;
	// The numbers of breakpoints that are deleted once they stop a move.
	TW_VEC(uint32_t) temporaries;
	// The lines that were listed last. There is no file if none were since the last move.
	struct tw_location listed;
	uint32_t listed_end;
	// How `x` last showed memory, and where it stopped.
	struct examining {
		uint64_t next, count;
		unsigned unit_bytes;
		char format;
	} examining;
	// The command that an empty line stands for, or NULL.
	char *repeat;
	// Counts moves, and changes of the selected frame.
	uint64_t changes;
	bool moved_to_instance;
	// Of files of commands, one within another.
	unsigned nesting;
	uint64_t failures;
	// To leave the program; and all files of commands.
	bool wants_quit, wants_unwind;
	atomic_bool is_interrupted;
	struct counts counts;
	struct tw_arena arena;
};

// Starts where the options say.
struct tw_error *session_init(struct session *session, const struct options *options,
			      struct tw_trace *trace);
void session_deinit(struct session *session);

// Stops the command under way. A signal handler may call it.
void session_interrupt(struct session *session);
// Lets the next one run.
void session_recover(struct session *session);

static inline struct spot session_spot(const struct session *session)
{
	return (struct spot){ session->point->thread, session->point->position };
}

// May be NULL.
struct mark *session_find_mark(const struct session *session, const char *name);

// Runs one command.
struct tw_error *session_do(struct session *session, const char *line);
// The same, and reports and counts a failure. `where` is put before its message.
void session_try(struct session *session, const char *line, const char *where);
// Runs the commands in a file, and goes on after one that fails.
struct tw_error *session_do_file(struct session *session, const char *path);
// Runs those that the options give.
void session_do_script(struct session *session);

// Adds a line of text, escaped. With --json it becomes a record.
TW_PRINTF(2, 3) void session_say(struct session *session, const char *format, ...);

#endif
