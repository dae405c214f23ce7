// The functions at which a recording starts and stops, found in each file as it is mapped.
#ifndef TW_RECORD_BOUNDS_H
#define TW_RECORD_BOUNDS_H

#include "image/names.h"
#include "record/mirror.h"

enum tw_bound {
	TW_BOUND_START = 1,
	TW_BOUND_STOP = 2,
};

// A zeroed one, given its names, is ready.
struct tw_bounds {
	// By enum tw_bound, less one. Either may be NULL.
	const char *names[2];
	// Those that some file has had.
	unsigned found;
	// By the log's number of an image: one more than the first of its entries.
	struct tw_map searched;
	// Each image's end with one that is no bound.
	TW_VEC(struct tw_bound_entry {
		uint64_t offset;
		unsigned bound;
	}) entries;
};

// Adds to `addresses` the bounds in a region, each with any of enum tw_bound.
struct tw_error *tw_bounds_find(struct tw_bounds *bounds, const char *path,
				const struct tw_mirrored_region *region, struct tw_map *addresses);
void tw_bounds_deinit(struct tw_bounds *bounds);

#endif
