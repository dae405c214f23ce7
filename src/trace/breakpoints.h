// A cursor's breakpoints.
#ifndef TW_TRACE_BREAKPOINTS_H
#define TW_TRACE_BREAKPOINTS_H

#include "trace/sites.h"

// A zeroed list is empty.
struct tw_breakpoints {
	// It owns their locations and sites.
	TW_VEC(struct tw_breakpoint) list;
	uint32_t last_number;
	// Of those that are enabled, unless `has_changed`.
	struct tw_net net;
	bool has_changed;
};

void tw_breakpoints_deinit(struct tw_breakpoints *breakpoints);

// Takes the sites out of `sites`, unless it fails.
struct tw_error *tw_breakpoints_add(struct tw_breakpoints *all, const char *location,
				    struct tw_sites **sites, uint32_t *number);
// NULL if there is none.
struct tw_breakpoint *tw_breakpoints_find(const struct tw_breakpoints *all, uint32_t number);

// The net of those that are enabled, or NULL if none is.
struct tw_error *tw_breakpoints_net(struct tw_breakpoints *all, const struct tw_trace *trace,
				    const struct tw_net **out);

// Counts a move's coming to `position`, and gives the first that stops it there, or NULL.
struct tw_error *tw_breakpoints_meet(struct tw_breakpoints *all, struct tw_tape *tape,
				     uint64_t position, const struct tw_breakpoint **out);

#endif
