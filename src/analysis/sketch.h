// The spread of any number of calls' costs, to within 1%.
#ifndef TW_ANALYSIS_SKETCH_H
#define TW_ANALYSIS_SKETCH_H

#include "base/util.h"
#include <tracewalk/calls.h>

// A bucket holds the costs that share their first eight binary digits.
#define TW_SKETCH_BITS 7
#define TW_SKETCH_BUCKETS ((65 - TW_SKETCH_BITS) << TW_SKETCH_BITS)

// A zeroed one is empty.
struct tw_sketch {
	uint64_t count, counts[TW_SKETCH_BUCKETS];
	// The first in each bucket.
	struct tw_call_row least, most, examples[TW_SKETCH_BUCKETS];
};

static inline size_t tw_sketch_bucket(uint64_t cost)
{
	unsigned shift =
		63 - TW_SKETCH_BITS - (unsigned)__builtin_clzll(cost | 1 << TW_SKETCH_BITS);
	return ((size_t)shift << TW_SKETCH_BITS) + (cost >> shift);
}

static inline void tw_sketch_add(struct tw_sketch *sketch, const struct tw_call_row *call,
				 enum tw_measure measure)
{
	uint64_t cost = call->costs[measure];
	size_t bucket = tw_sketch_bucket(cost);
	if (!sketch->counts[bucket]++)
		sketch->examples[bucket] = *call;
	if (!sketch->count || cost < sketch->least.costs[measure])
		sketch->least = *call;
	if (!sketch->count++ || cost > sketch->most.costs[measure])
		sketch->most = *call;
}

static inline const struct tw_call_row *tw_sketch_quantile(const struct tw_sketch *sketch,
							   double share)
{
	uint64_t seen = 0;
	for (size_t i = 0; sketch->count && share > 0 && share < 1; i++) {
		seen += sketch->counts[i];
		if ((double)seen >= share * (double)sketch->count)
			return &sketch->examples[i];
	}
	return !sketch->count ? NULL : share > 0 ? &sketch->most : &sketch->least;
}

static inline uint64_t tw_sketch_count_below(const struct tw_sketch *sketch, uint64_t limit)
{
	uint64_t count = 0;
	for (size_t i = tw_sketch_bucket(limit); i--;)
		count += sketch->counts[i];
	return count;
}

#endif
