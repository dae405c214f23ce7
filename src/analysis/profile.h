// What a profile holds: costs by place, by pair of places, and by stack.
#ifndef TW_ANALYSIS_PROFILE_H
#define TW_ANALYSIS_PROFILE_H

#include "analysis/binaries.h"
#include "analysis/groups.h"
#include "base/texts.h"
#include "image/source_text.h"

// An address, as a basis counts it. Places are numbered from 0.
struct tw_place {
	uint64_t value;
	uint32_t basis;
	// One more than the index of what its file said of it, or 0.
	uint32_t label;
};

// As tw_code_locations() gives them. The last one's function is the procedure.
struct tw_label {
	const struct tw_location *levels;
	size_t count;
};

struct tw_profile_event {
	struct tw_event_info info;
	tw_costs by_place;
	// The part of that whose callers are known, by the node of its innermost frame.
	tw_costs by_node;
	// By group: what was spent beneath its calls, and not in its own code.
	tw_costs inherited;
	// The inputs that had it, and the number of the last.
	uint32_t input_count, last_input;
};

enum tw_link_kind {
	// A branch at `from` went to `to`.
	TW_LINK_TAKEN,
	// The instructions from `from` to `to` ran in a row.
	TW_LINK_SPAN,
	// The same, and the weight is their cycles.
	TW_LINK_TIMED_SPAN,
	TW_LINK_KIND_COUNT,
};

struct tw_link {
	uint32_t from, to, event, kind;
	struct tw_cost cost;
};

// A frame of a stack. Nodes are numbered from 1, and an outermost frame's parent is 0.
struct tw_stack_node {
	uint32_t parent, place;
};

struct tw_profile {
	uint32_t flags;
	struct tw_open_options reading;
	struct tw_binaries binaries;
	struct tw_source_texts sources;
	TW_VEC(struct tw_profile_event) events;
	TW_VEC(struct tw_place) places;
	TW_VEC(struct tw_label) labels;
	TW_VEC(struct tw_link) links;
	TW_VEC(struct tw_stack_node) nodes;
	struct tw_map place_numbers, link_numbers, node_numbers;
	struct tw_groups groups;
	TW_VEC(struct tw_profile_row) rows;
	struct tw_arena row_arena;

	// The input being read, and how many there have been.
	const char *input;
	uint32_t input_count;
	TW_VEC(const char *) warnings;
	struct tw_map warned;
	struct tw_texts texts;
	bool is_incomplete;
	struct tw_arena arena;
};

TW_DEFINE_AUTO(tw_profile);

static inline void tw_cost_add(struct tw_cost *sum, struct tw_cost more)
{
	sum->count += more.count;
	sum->weight += more.weight;
}

static inline struct tw_cost tw_costs_get(const tw_costs *costs, size_t index)
{
	return index < costs->count ? costs->items[index] : (struct tw_cost){ 0 };
}

static inline struct tw_error *tw_costs_add(tw_costs *costs, size_t index, struct tw_cost more)
{
	TW_NEED(TW_EXTEND(costs, (index | 255) + 1) && costs->items);
	tw_cost_add(&costs->items[index], more);
	return NULL;
}

static inline struct tw_error *tw_profile_add(struct tw_profile *profile, uint32_t event,
					      uint32_t place, struct tw_cost cost)
{
	tw_cost_add(&profile->events.items[event].info.total, cost);
	return tw_costs_add(&profile->events.items[event].by_place, place, cost);
}

static inline bool tw_profile_wants_stacks(const struct tw_profile *profile)
{
	return profile->flags & (TW_PROFILE_INCLUSIVE | TW_PROFILE_KEEP_STACKS);
}

// Each of these finds the one that there is, or adds it.
struct tw_error *tw_profile_find_event(struct tw_profile *profile, const char *name,
				       const char *unit, bool is_sampled, uint32_t *out);
struct tw_error *tw_profile_find_place(struct tw_profile *profile, uint32_t basis, uint64_t value,
				       uint32_t *out);
// `node` starts as the parent.
struct tw_error *tw_profile_find_node(struct tw_profile *profile, uint32_t place, uint32_t *node);

struct tw_error *tw_profile_link(struct tw_profile *profile, struct tw_link link);
// Does nothing if the place has a label.
struct tw_error *tw_profile_label(struct tw_profile *profile, uint32_t place,
				  struct tw_label label);
// Adds the cost to the first of `places`, which the others called, innermost first.
struct tw_error *tw_profile_add_stack(struct tw_profile *profile, uint32_t event,
				      const uint32_t *places, size_t count, struct tw_cost cost);

// The same text is given only once. `is_loss` makes the profile incomplete.
TW_PRINTF(3, 4)
struct tw_error *tw_profile_warn(struct tw_profile *profile, bool is_loss, const char *format, ...);

// Whether the event measures time.
bool tw_event_is_time(const struct tw_event_info *event);

#endif
