// Watchpoints. Each is also in the list of breakpoints, with no sites.
#ifndef TW_TRACE_WATCH_H
#define TW_TRACE_WATCH_H

#include "trace/values.h"

// The kind of a breakpoint on results that are no finite number. It has no target.
#define TW_WATCH_NOT_FINITE 0

struct tw_watch {
	uint32_t number;
	enum tw_watch_kind kind;
	struct tw_target target;
};

// A zeroed list is empty.
struct tw_watches {
	TW_VEC(struct tw_watch) list;
	// Around the access that last stopped a move.
	struct tw_value before, after;
};

struct tw_error *tw_watches_add(struct tw_cursor *cursor, const char *text, struct tw_watch watch,
				uint32_t *number);
void tw_watches_remove(struct tw_watches *watches, uint32_t number);
// Gives whether the hit stops the move.
bool tw_watches_count_hit(struct tw_cursor *cursor, const struct tw_watch *watch);

// Counts the accesses between two positions of the tape's thread. If one stops the move, sets
// `number` to its watchpoint's, and `to` to where.
struct tw_error *tw_watches_meet(struct tw_cursor *cursor, uint64_t from, uint64_t *to,
				 uint32_t *number);

#endif
