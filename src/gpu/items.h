// Which work-item each lane of a launch is.
#ifndef TW_GPU_ITEMS_H
#define TW_GPU_ITEMS_H

#include "gpu/facts.h"
#include "gpu/thread.h"

// The same in all groups. The index of a capture stores it as it is.
struct tw_gpu_items {
	// This launch's groups; those that the program asked for, which may be larger; and the
	// global id of the first work-item.
	uint64_t size[3], stride[3], offset[3];
	uint64_t count;
	// The local ids of `count` lanes, thread by thread.
	uint16_t ids[][3];
};

static inline size_t tw_gpu_items_bytes(uint64_t count)
{
	return sizeof(struct tw_gpu_items) + count * 3 * sizeof(uint16_t);
}

// The launch has been checked, and has its kernel. The caller frees them.
struct tw_error *tw_gpu_items_read(const struct tw_gpu_launch *launch, struct tw_gpu_memory *memory,
				   struct tw_gpu_items **out);

// False if that lane has no work.
bool tw_gpu_item_of_lane(const struct tw_gpu_launch *launch, const struct tw_gpu_items *items,
			 uint64_t group, uint32_t slot, uint32_t lane, uint64_t id[3]);
// False if the launch has no such work-item.
bool tw_gpu_lane_of_item(const struct tw_gpu_launch *launch, const struct tw_gpu_items *items,
			 const uint64_t id[3], uint64_t *group, uint32_t *slot, uint32_t *lane);

#endif
