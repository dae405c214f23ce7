// Searching a capture for an access, or for a result that is no finite number.
#ifndef TW_GPU_PROBE_H
#define TW_GPU_PROBE_H

#include "gpu/rerun.h"
#include <tracewalk/cursor.h>

enum tw_gpu_sought {
	TW_GPU_ANY_WRITE,
	TW_GPU_CHANGE,
	TW_GPU_ANY_READ,
	TW_GPU_ANY_ACCESS,
	// Arithmetic that gives a NaN or an infinity. Of the span, only the slot counts, which may
	// be TW_GPU_ANY_SLOT.
	TW_GPU_NOT_FINITE,
};

struct tw_gpu_probe {
	enum tw_gpu_sought sought;
	struct tw_gpu_span span;
};

struct tw_gpu_hit {
	// `in` is NULL if nothing was found.
	struct tw_gpu_seat seat;
	uint64_t clock, position;
	// The channel, or TW_GPU_NO_LANE.
	uint8_t lane;
	// Its size is 0 unless a message did it.
	struct tw_gpu_touch touch;
	// If arithmetic did it: what it wrote, in which of its own lanes.
	struct tw_gpu_element element;
	uint8_t own_lane;
	bool has_element;
};

// True to go on.
typedef bool tw_gpu_hit_fn(void *context, const struct tw_gpu_hit *hit);

// The nearest instruction from one clock of the group up to another, or down from it.
struct tw_error *tw_gpu_find_in_group(struct tw_gpu_rerun *rerun, const struct tw_gpu_probe *probe,
				      uint64_t from, uint64_t to, enum tw_direction direction,
				      struct tw_gpu_hit *out);
// All of them in some groups of a launch, in order.
struct tw_error *tw_gpu_find_in_groups(struct tw_gpu_rerun *rerun, const struct tw_gpu_probe *probe,
				       struct tw_gpu_seat first, uint64_t end_group,
				       tw_gpu_hit_fn *receive, void *context);
// The write that left what the span holds at that clock of the group. It may be an earlier
// group's, or if nothing has changed it since, an earlier launch's.
struct tw_error *tw_gpu_find_last_write(struct tw_gpu_rerun *rerun,
					const struct tw_gpu_survey *survey, struct tw_gpu_span span,
					uint64_t clock, struct tw_gpu_hit *out);

// For an element of a float type.
bool tw_gpu_is_finite(const uint8_t *bytes, enum tw_gen_type type);
// It moves one of its sources, and does no arithmetic on it.
bool tw_gpu_only_moves(const struct tw_gpu_op *op);

#endif
