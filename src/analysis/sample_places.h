// The places of the addresses in a perf.data's samples, and in their stacks.
#ifndef TW_ANALYSIS_SAMPLE_PLACES_H
#define TW_ANALYSIS_SAMPLE_PLACES_H

#include "analysis/unwinder.h"
#include "source/sample_cursor.h"

#define TW_MAX_SAMPLE_FRAMES 1024

// Starts zeroed but for the first two.
struct tw_sample_places {
	struct tw_profile *profile;
	const struct tw_perf_samples *samples;
	// The stack that was read last, innermost first.
	uint32_t frames[TW_MAX_SAMPLE_FRAMES];
	size_t frame_count;

	// By the index of one of the recording's images, one more than its basis.
	struct tw_map bases;
	struct tw_known_extent {
		struct tw_extent extent;
		uint32_t view;
	} extents[256];
	// By address and view, one more than the place.
	struct tw_map recent;
	struct tw_unwinder unwinder;
};

// For an address that is not likely to be asked for again.
struct tw_error *tw_sample_places_look_up(struct tw_sample_places *known, uint32_t view,
					  uint64_t address, uint32_t *out);
// These two are for a batch of one record. The first sets `frames`, with the callers only if the
// profile wants stacks.
struct tw_error *tw_sample_places_read_stack(struct tw_sample_places *known,
					     const struct tw_sample_batch *batch);
struct tw_error *tw_sample_places_add_branches(struct tw_sample_places *known,
					       const struct tw_sample_batch *batch, uint32_t event);
void tw_sample_places_deinit(struct tw_sample_places *known);

#endif
