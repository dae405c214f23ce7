#include "gpu/items.h"

#include "gpu/kernel.h"

// Where the driver has put the ids: each thread has a row of words for each dimension.
struct table {
	uint64_t address, thread_bytes;
};

// A thread that loads its own ids begins by working out where they are, as `payload + common +
// slot * own`. Nothing else gives those two sizes.
static struct table find_table(const struct tw_gpu_launch *launch)
{
	struct table table = { launch->payload +
				       (uint64_t)launch->common_registers * TW_GEN_REGISTER_BYTES,
			       (uint64_t)launch->own_registers * TW_GEN_REGISTER_BYTES };
	if (!launch->model->loads_payload)
		return table;
	TW_EACH (insn, &launch->kernel->code.insns) {
		if (tw_starts_with(insn->mnemonic, "send"))
			break;
		if (!strcmp(insn->mnemonic, "add") && insn->operands[2].form == TW_GEN_IMMEDIATE)
			table.address += (uint64_t)insn->operands[2].value;
		if (!strcmp(insn->mnemonic, "mad") && insn->operands[3].form == TW_GEN_IMMEDIATE)
			table.thread_bytes = (uint64_t)insn->operands[3].value;
	}
	return table;
}

// A kernel that needs no local ids has none, and a capture lacks those of threads that never
// began. Such lanes are taken to be in order.
static void read_ids(const struct tw_gpu_launch *launch, struct tw_gpu_memory *memory,
		     struct tw_gpu_items *items)
{
	struct table table = find_table(launch);
	size_t row_bytes = TW_MAX(launch->lanes * sizeof(uint16_t), TW_GEN_REGISTER_BYTES);
	for (uint64_t i = 0; i < items->count; i++) {
		uint64_t own = table.address + i / launch->lanes * table.thread_bytes +
			       i % launch->lanes * sizeof(uint16_t);
		for (uint64_t axis = 0, rest = i; axis < 3; axis++) {
			uint64_t side = launch->facts->group_size[axis];
			uint16_t *id = &items->ids[i][axis];
			side = side ? side : axis ? 1 : items->count;
			if (axis >= table.thread_bytes / row_bytes ||
			    !tw_succeeded(tw_gpu_read(memory, TW_GPU_PROCESS,
						      own + axis * row_bytes, id, sizeof *id)))
				*id = (uint16_t)(rest % side);
			rest /= side;
		}
	}
}

struct tw_error *tw_gpu_items_read(const struct tw_gpu_launch *launch, struct tw_gpu_memory *memory,
				   struct tw_gpu_items **out)
{
	uint64_t count =
		(uint64_t)(launch->threads - 1) * launch->lanes +
		(uint64_t)__builtin_popcountll(launch->last_mask & tw_low_bits(launch->lanes));
	struct tw_gpu_items *items = *out = calloc(1, tw_gpu_items_bytes(count));
	TW_NEED(items);
	items->count = count;
	for (uint32_t i = 0; launch->numbering.given && i < count; i++)
		tw_gpu_number_item(&launch->numbering, i, items->ids[i]);
	if (!launch->numbering.given)
		read_ids(launch, memory, items);
	for (size_t axis = 0; axis < 3; axis++) {
		for (uint64_t i = 0; i < count; i++)
			items->size[axis] = TW_MAX(items->size[axis], items->ids[i][axis] + 1u);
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
