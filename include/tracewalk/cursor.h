/** @file Moving through a thread in either direction, as in a debugger. */
#ifndef TRACEWALK_CURSOR_H
#define TRACEWALK_CURSOR_H

#include <tracewalk/code.h>
#include <tracewalk/sites.h>

TW_BEGIN_DECLS

/** A position in a trace, and a list of breakpoints. One thread at a time may use it. */
struct tw_cursor;

/**
 * Open a cursor on the first instruction of @p thread. The caller closes it before closing
 * @p trace. Cursors on one trace may be used from different threads.
 *
 * Fails with TW_ERR_NOT_FOUND if there is no such thread, or it has no instructions. A call that
 * fails leaves a cursor where it was.
 */
TW_API struct tw_error *tw_cursor_open(struct tw_trace *trace, tw_thread_id thread,
				       struct tw_cursor **out);

/** Close @p cursor, which may be NULL. */
TW_API void tw_cursor_close(struct tw_cursor *cursor);

/** The instruction that runs next. Later versions may add fields at the end. */
struct tw_point {
	uint64_t position, address;
	/** The time stamp counter, or TW_UNKNOWN. */
	uint64_t tsc;
	/** How many of the thread's gaps precede it. */
	uint64_t gaps;
	tw_thread_id thread;
	/** For the functions of code.h. */
	uint32_t space;
	/** The calls and traps that are open, as far as the trace shows them. */
	uint32_t depth;
	/** An enum tw_mode. */
	uint8_t mode;
	/** The enum tw_gap_reason of a gap just before it, or 0. */
	uint8_t gap;
	/** It will fail its condition, as for TW_RUN_ENDS_SKIPPED. */
	bool is_skipped;
};

/** Owned by the cursor, and changed by each move. */
TW_API const struct tw_point *tw_cursor_point(const struct tw_cursor *cursor);

/** Go to an instruction, from 1. Fails with TW_ERR_USAGE, naming the range, if there is none. */
TW_API struct tw_error *tw_cursor_seek(struct tw_cursor *cursor, tw_thread_id thread,
				       uint64_t position);

enum tw_goto_flags {
	/** Take a number or a time past the end for the last instruction. */
	TW_GOTO_CLAMP = 1 << 0,
};

/**
 * Go to a position as people write it: `1234`, `start`, `end`, `50%`, `1.5ms`, or a location of
 * tw_sites_open() with the number of its visit, as in `parse@3` and `http.c:74@-1`. A location
 * alone is its first visit. `t2:` before any of these names the thread, which is otherwise the
 * cursor's. @p flags are enum tw_goto_flags.
 *
 * Fails with TW_ERR_USAGE or TW_ERR_NOT_FOUND if there is no such position, and with
 * TW_ERR_CANCELLED if it was stopped.
 */
TW_API struct tw_error *tw_cursor_goto(struct tw_cursor *cursor, const char *position,
				       uint32_t flags);

/**
 * Go to the last instruction that @p thread had run at the cursor's time, or else to its first. In
 * a trace without time, go to where the cursor last was in that thread.
 */
TW_API struct tw_error *tw_cursor_switch(struct tw_cursor *cursor, tw_thread_id thread);

enum tw_direction {
	TW_FORWARD,
	TW_BACKWARD,
};

enum tw_motion {
	/** To the neighbouring instruction. */
	TW_MOTION_STEP,
	/** To the nearest instruction that is no deeper, or a breakpoint. */
	TW_MOTION_OVER,
	/** To the nearest instruction that is less deep, or a breakpoint. */
	TW_MOTION_OUT,
	/** To the nearest breakpoint. */
	TW_MOTION_RUN,
	/** To the nearest run of the same instruction. */
	TW_MOTION_INSTANCE,
	/** To the nearest visit to the move's sites. */
	TW_MOTION_FIND,
	/**
	 * To the start of the nearest round of the enclosing loop whose path, with its calls,
	 * differs from this round's.
	 */
	TW_MOTION_ITERATION,
};

/** Zero means the default everywhere. */
struct tw_move {
	/** sizeof(struct tw_move) */
	size_t size;
	enum tw_motion motion;
	enum tw_direction direction;
	/** How many times to do it. The default is once. */
	uint64_t count;
	/** For TW_MOTION_FIND. */
	const struct tw_sites *sites;
	/** Any of enum tw_move_flags. */
	uint64_t flags;
};

enum tw_move_flags {
	/**
	 * Land only where a visit to a source line begins. An inlined call then counts as a call,
	 * and an instance is a visit to the same line.
	 */
	TW_MOVE_BY_LINE = 1 << 0,
	/** A run or a find counts a visit at the cursor's own position too. */
	TW_MOVE_FROM_HERE = 1 << 1,
	TW_MOVE_NO_BREAKPOINTS = 1 << 2,
};

enum tw_stop_reason {
	TW_STOP_DONE,
	TW_STOP_BREAKPOINT,
	/** Nothing was found, and the cursor is on the thread's last or first instruction. */
	TW_STOP_END,
	/** It was asked to stop, and the cursor is where the search had got to. */
	TW_STOP_REQUESTED,
};

struct tw_stop {
	enum tw_stop_reason reason;
	/** The lowest number of those that stopped it, or 0. */
	uint32_t breakpoint;
	/** How many of the move's count were done. */
	uint64_t count;
};

/**
 * Move within the cursor's thread. Fails with TW_ERR_USAGE for an impossible @p move, and with
 * TW_ERR_NOT_FOUND for one by line where there is no line information to go by.
 */
TW_API struct tw_error *tw_cursor_move(struct tw_cursor *cursor, const struct tw_move *move,
				       struct tw_stop *out);

/**
 * Stop the move or search that is under way, if one is. This may be called from any thread, and
 * from a signal handler.
 */
TW_API void tw_cursor_stop(struct tw_cursor *cursor);

/**
 * Have @p progress called every few milliseconds of a move or search, on the thread that makes it,
 * with the position reached and the thread's length. False stops it as tw_cursor_stop() does.
 * @p progress may be NULL. It may use other cursors, and only read this one's point and
 * breakpoints.
 */
TW_API void tw_cursor_watch(struct tw_cursor *cursor, tw_progress_fn *progress, void *context);

enum tw_frame_kind {
	TW_FRAME_FUNCTION,
	/** It was inlined into the next frame, and has that one's address. */
	TW_FRAME_INLINED,
	/** A signal, interrupt or system call broke in on the next frame. */
	TW_FRAME_TRAP,
	/** A gap hides any calls that lie here, and the frames after it are a guess. */
	TW_FRAME_GAP,
};

struct tw_frame {
	/** Where the frame goes on. TW_UNKNOWN for a trap or a gap. */
	uint64_t address;
	/** An address inside the instruction that it is at, which for a caller is the call. */
	uint64_t code_address;
	/** Its file is NULL without line information. Its function may still be known, by symbol.
	 */
	struct tw_location location;
	uint32_t space;
	/** The depth of its instructions. */
	uint32_t depth;
	enum tw_frame_kind kind;
};

/**
 * Read up to @p capacity frames of the call stack, from number @p first on. Frame 0 is the
 * innermost. Callers from before the trace began are there if the trace later returns to them.
 *
 * After a move by line that lands where an inlined call begins, frame 0 is the caller until a
 * further step enters the call.
 */
TW_API struct tw_error *tw_cursor_stack(struct tw_cursor *cursor, size_t first,
					struct tw_frame *frames, size_t capacity, size_t *filled);

/** Owned by the cursor until its breakpoints next change. Later versions may add fields. */
struct tw_breakpoint {
	/** From 1, and never used again. */
	uint32_t number;
	bool enabled;
	/** As it was given. */
	const char *location;
	const struct tw_sites *sites;
	/** How often a move has come to it, in either direction; and how many more it passes. */
	uint64_t hits, ignore_count;
};

/** Add an enabled breakpoint, for all threads. Fails as tw_sites_open() does. */
TW_API struct tw_error *tw_breakpoint_add(struct tw_cursor *cursor, const char *location,
					  uint32_t *number);

/** These fail with TW_ERR_NOT_FOUND if there is no breakpoint of that number. */
TW_API struct tw_error *tw_breakpoint_delete(struct tw_cursor *cursor, uint32_t number);
TW_API struct tw_error *tw_breakpoint_enable(struct tw_cursor *cursor, uint32_t number,
					     bool enabled);
TW_API struct tw_error *tw_breakpoint_ignore(struct tw_cursor *cursor, uint32_t number,
					     uint64_t count);

/** The breakpoint at @p index, from 0, or NULL past the last. */
TW_API const struct tw_breakpoint *tw_cursor_breakpoint(const struct tw_cursor *cursor,
							size_t index);

TW_END_DECLS

#endif
