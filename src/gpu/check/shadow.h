// What has been done to each word of memory. A zeroed shadow is empty, and may not grow.
#ifndef TW_GPU_CHECK_SHADOW_H
#define TW_GPU_CHECK_SHADOW_H

#include "gpu/check/order.h"

#define TW_GPU_TOUCH_KINDS (TW_GPU_UPDATES + 1)
#define TW_GPU_RECENT_SHADOWS 256

struct tw_gpu_shadow_page {
	uint64_t number;
	bool is_shared;
	// It is the work-items' own, and later groups use it again.
	bool is_private;
	// A stamp is for 1 << shift bytes: a word, until a smaller part of one is touched.
	uint8_t shift;
	// Two layers of stamps for each kind of touch. Each is NULL until it is needed.
	struct tw_gpu_stamp *layers[TW_GPU_TOUCH_KINDS][2];
};

struct tw_gpu_shadow {
	uint64_t size_bytes, most_bytes;
	struct tw_map numbers;
	TW_VEC(struct tw_gpu_shadow_page *) pages;
	struct tw_gpu_shadow_page *recent[TW_GPU_RECENT_SHADOWS];
};

// NULL unless it was used lately.
static inline struct tw_gpu_shadow_page *tw_gpu_shadow_recent(const struct tw_gpu_shadow *shadow,
							      uint64_t number, bool is_shared)
{
	struct tw_gpu_shadow_page *page =
		shadow->recent[(number ^ -(uint64_t)is_shared) % TW_GPU_RECENT_SHADOWS];
	return page && page->number == number && page->is_shared == is_shared ? page : NULL;
}

// These three fail if the shadow would pass its limit, or memory runs out.
struct tw_error *tw_gpu_shadow_find(struct tw_gpu_shadow *shadow, uint64_t number, bool is_shared,
				    struct tw_gpu_shadow_page **out);
struct tw_error *tw_gpu_shadow_add_layer(struct tw_gpu_shadow *shadow, unsigned shift,
					 struct tw_gpu_stamp **out);
// Makes the page's shift smaller.
struct tw_error *tw_gpu_shadow_split(struct tw_gpu_shadow *shadow, struct tw_gpu_shadow_page *page,
				     unsigned shift);

void tw_gpu_shadow_deinit(struct tw_gpu_shadow *shadow);

#endif
