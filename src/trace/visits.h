// Where visits to source lines begin. That is a fact about a position, the same from either side.
//
// A visit begins where a frame comes to the start of a statement from another line. An inlined call
// is a frame too, a *level* of the instruction, so one position may begin a visit at several
// levels.
#ifndef TW_TRACE_VISITS_H
#define TW_TRACE_VISITS_H

#include "trace/tape.h"

// From `first` up to but not including `end`.
struct tw_levels {
	uint32_t first, end;
};

struct tw_error *tw_visits_find(struct tw_tape *tape, uint64_t position, struct tw_levels *out);

// For a position where a statement of `line` starts: whether it comes from another line.
struct tw_error *tw_visits_begin(struct tw_tape *tape, uint64_t position,
				 const struct tw_location *line, bool *out);

// How many levels, from the outermost, are the same copies of their functions.
uint32_t tw_origins_shared(const struct tw_origin *a, const struct tw_origin *b);

static inline bool tw_is_same_line(const struct tw_location *a, const struct tw_location *b)
{
	return a->line == b->line && (a->file == b->file || !strcmp(a->file, b->file));
}

#endif
