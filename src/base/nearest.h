// The few known names that are most like an unknown one, for "did you mean".
#ifndef TW_BASE_NEAREST_H
#define TW_BASE_NEAREST_H

#include "base/error.h"

#define TW_NEAREST_COUNT 3

// Starts zeroed but for `wanted`. It keeps pointers to the names.
struct tw_nearest {
	const char *wanted;
	struct tw_near_name {
		const char *text;
		size_t size;
		unsigned distance;
	} names[TW_NEAREST_COUNT];
	size_t count;
};

void tw_nearest_offer(struct tw_nearest *nearest, const char *name, size_t size);

// "there is no `what` 'wanted'; ", and then the nearest names or, if none was offered, `remedy`.
TW_RETURNS_ERROR struct tw_error *tw_nearest_error(const struct tw_nearest *nearest,
						   enum tw_error_code code, const char *what,
						   const char *remedy);

#endif
