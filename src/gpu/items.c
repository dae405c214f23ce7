#include "gpu/items.h"

// A thread's own payload is a row of words for each dimension. A kernel that needs no local ids has
// none, and its lanes are then taken to be in order.
static void read_ids(const struct tw_gpu_launch *launch, const struct tw_gpu_thread *starts,
		     struct tw_gpu_items *items)
{
	size_t row_bytes = TW_MAX(launch->lanes * sizeof(uint16_t), TW_GEN_REGISTER_BYTES);
	size_t rows = launch->own_registers * TW_GEN_REGISTER_BYTES / row_bytes;
	for (uint64_t i = 0; i < items->count; i++) {
		const uint8_t *own = starts[i / launch->lanes].registers + TW_GEN_REGISTER_BYTES +
				     i % launch->lanes * sizeof(uint16_t);
		for (uint64_t axis = 0, rest = i; axis < 3; axis++) {
			uint64_t side = launch->facts->group_size[axis];
			side = side ? side : axis ? 1 : items->count;
			items->ids[i][axis] =
				(uint16_t)(axis < rows ? tw_load(own + axis * row_bytes, 2)
						       : rest % side);
			items->size[axis] = TW_MAX(items->size[axis], items->ids[i][axis] + 1u);
			rest /= side;
		}
	}
}

struct tw_error *tw_gpu_items_read(const struct tw_gpu_launch *launch, struct tw_gpu_memory *memory,
				   struct tw_gpu_items **out)
{
	TW_AUTO_FREE struct tw_gpu_thread *starts = NULL;
	TW_TRY(tw_gpu_launch_prepare(launch, memory, &starts));
	uint64_t count = (uint64_t)(launch->threads - 1) * launch->lanes +
			 (uint64_t)__builtin_popcount(starts[launch->threads - 1].active);
	struct tw_gpu_items *items = *out = calloc(1, tw_gpu_items_bytes(count));
	TW_NEED(items);
	items->count = count;
	read_ids(launch, starts, items);
	for (size_t axis = 0; axis < 3; axis++) {
		items->stride[axis] =
			TW_MAX(TW_MAX(launch->facts->group_size[axis], items->size[axis]), 1);
		items->offset[axis] = launch->facts->offset[axis];
	}
	return NULL;
}

bool tw_gpu_item_of_lane(const struct tw_gpu_launch *launch, const struct tw_gpu_items *items,
			 uint64_t group, uint32_t slot, uint32_t lane, uint64_t id[3])
{
	uint64_t index = (uint64_t)slot * launch->lanes + lane;
	if (lane >= launch->lanes || index >= items->count)
		return false;
	for (size_t axis = 0; axis < 3; group /= launch->end_group[axis++])
		id[axis] = items->offset[axis] +
			   group % launch->end_group[axis] * items->stride[axis] +
			   items->ids[index][axis];
	return true;
}

bool tw_gpu_lane_of_item(const struct tw_gpu_launch *launch, const struct tw_gpu_items *items,
			 const uint64_t id[3], uint64_t *group, uint32_t *slot, uint32_t *lane)
{
	uint16_t local[3];
	*group = 0;
	for (size_t axis = 3; axis--;) {
		uint64_t within = id[axis] - items->offset[axis],
			 stride = TW_MAX(items->stride[axis], 1);
		if (within / stride >= launch->end_group[axis] ||
		    within / stride < launch->first_group[axis])
			return false;
		*group = *group * launch->end_group[axis] + within / stride;
		local[axis] = (uint16_t)(within % stride);
	}
	for (uint64_t i = 0; i < items->count; i++) {
		*slot = (uint32_t)(i / launch->lanes);
		*lane = (uint32_t)(i % launch->lanes);
		if (!memcmp(items->ids[i], local, sizeof local))
			return true;
	}
	return false;
}
