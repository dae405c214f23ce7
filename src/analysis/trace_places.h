// The places of a trace's code.
#ifndef TW_ANALYSIS_TRACE_PLACES_H
#define TW_ANALYSIS_TRACE_PLACES_H

#include "analysis/profile.h"
#include "trace/census.h"

// Starts zeroed but for the first two.
struct tw_trace_places {
	struct tw_profile *profile;
	struct tw_trace *trace;
	// By the number of a mapping, one more than its basis.
	struct tw_map bases;
	// By block: one more than where the places of its instructions start in `places`, or 0.
	TW_VEC(uint32_t) starts, places;
};

// The places of that block's instructions, which last until the next call.
struct tw_error *tw_trace_places_of_block(struct tw_trace_places *known, uint32_t number,
					  const uint32_t **out);
// `mapping` may be NULL.
struct tw_error *tw_trace_places_find(struct tw_trace_places *known,
				      const struct tw_mapping *mapping, uint64_t address,
				      uint32_t *out);
void tw_trace_places_deinit(struct tw_trace_places *known);

// Adds what `event` spent beneath each call. Every block of the excerpt must have its places.
struct tw_error *tw_add_trace_stacks(struct tw_trace_places *known, struct tw_excerpt excerpt,
				     uint32_t event);

#endif
