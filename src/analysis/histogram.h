// Samples summed by address, so that each address is looked up once and not for every sample.
//
// A sample costs one access to memory, in a table that lies on huge pages.
#ifndef TW_ANALYSIS_HISTOGRAM_H
#define TW_ANALYSIS_HISTOGRAM_H

#include "source/sample_cursor.h"
#include <tracewalk/profile.h>

// One that has no samples is free.
struct tw_bin {
	uint64_t address;
	uint32_t view, event;
	struct tw_cost cost;
};

// A zeroed one is closed.
struct tw_histogram {
	struct tw_bin *bins;
	size_t capacity;
	// Those in use, in the order of their first samples.
	TW_VEC(struct tw_bin *) used;
};

struct tw_error *tw_histogram_init(struct tw_histogram *histogram, uint64_t sample_count);

// Whether it must be cleared before that many more are added.
static inline bool tw_histogram_is_full(const struct tw_histogram *histogram, size_t more)
{
	return histogram->used.count + more > histogram->capacity / 2;
}

// At most a batch.
void tw_histogram_add(struct tw_histogram *histogram, const struct tw_sample *samples,
		      size_t count);
void tw_histogram_clear(struct tw_histogram *histogram);
void tw_histogram_deinit(struct tw_histogram *histogram);

#endif
