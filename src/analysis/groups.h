// What a profile's rows are of: its images, procedures or lines.
#ifndef TW_ANALYSIS_GROUPS_H
#define TW_ANALYSIS_GROUPS_H

#include "analysis/binaries.h"

struct tw_profile_event;

// Those past its end are zero.
typedef TW_VEC(struct tw_cost) tw_costs;

// Groups are numbered from 1.
struct tw_group {
	const struct tw_binary *binary;
	const struct tw_procedure *procedure;
	struct tw_location location;
	// For tw_groups_inherit().
	uint64_t stamp;
};

struct tw_groups {
	enum tw_grouping kind;
	TW_VEC(struct tw_group) all;
	// A *set* is an index here: of a place's own group, then those of the lines that it was
	// inlined at, and then 0.
	TW_VEC(uint32_t) members;
	// By place: one more than its set, or 0 until that is asked for.
	TW_VEC(uint32_t) sets;
	struct tw_map numbers, lone_sets;
	uint64_t stamp;
};

struct tw_error *tw_groups_find_set(struct tw_profile *profile, uint32_t place, uint32_t *set);

// Adds to `inherited`, for each of the event's stacks, its cost to each group that only callers
// are in.
struct tw_error *tw_groups_inherit(struct tw_profile *profile, const struct tw_profile_event *event,
				   tw_costs *inherited);

void tw_groups_deinit(struct tw_groups *groups);

#endif
