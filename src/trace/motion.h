// A move under way.
#ifndef TW_TRACE_MOTION_H
#define TW_TRACE_MOTION_H

#include "trace/cursor.h"

struct tw_journey {
	struct tw_cursor *cursor;
	struct tw_move move;
	// NULL if none may stop it.
	const struct tw_net *breakpoints;
	// The furthest position that watchpoints have been checked up to, or 0 if none may stop it.
	uint64_t watched;
	struct tw_place place;
	// The reason stays TW_STOP_DONE for as long as it may go on.
	struct tw_stop stop;
	// Of tw_journey_advance(), to look now and then whether it should stop.
	uint64_t advances;
};

// Goes to the nearest instruction that is less deep than `below` or lies in `net`, which may be
// NULL. A breakpoint, the thread's end or a request may stop it.
struct tw_error *tw_journey_advance(struct tw_journey *journey, uint32_t below,
				    const struct tw_net *net);

// Does `move` from `place`, within the tape's thread. The cursor stays where it is.
struct tw_error *tw_journey_make(struct tw_cursor *cursor, const struct tw_move *move,
				 struct tw_place *place, struct tw_stop *stop);

#endif
