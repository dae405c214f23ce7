// What the hardware gives each thread as it starts.
#include "gpu/kernel.h"

#define MAX_SHARED_BYTES (64 * TW_KIB)
#define MAX_SCRATCH_ORDER 15

// The dimensions, from the one whose id changes most often.
static const uint8_t orders[][3] = { { 0, 1, 2 }, { 0, 2, 1 }, { 1, 0, 2 },
				     { 2, 0, 1 }, { 1, 2, 0 }, { 2, 1, 0 } };

struct tw_error *tw_gpu_launch_check(const struct tw_gpu_launch *launch, uint64_t *first_group,
				     uint64_t *end_group)
{
	bool is_impossible =
		!launch->threads || launch->threads > launch->model->group_threads ||
		launch->inline_registers > 1 || launch->numbering.order >= TW_COUNT(orders) ||
		launch->lanes > TW_GEN_LANES || launch->shared_bytes > MAX_SHARED_BYTES ||
		launch->scratch_order > MAX_SCRATCH_ORDER ||
		(uint64_t)launch->own_registers + launch->common_registers >=
			TW_GEN_ACCUMULATOR / TW_GEN_REGISTER_BYTES;
	*first_group = 0;
	*end_group = 1;
	for (size_t i = TW_COUNT(launch->end_group); i--;) {
		*first_group = *first_group * launch->end_group[i] + launch->first_group[i];
		is_impossible |=
			__builtin_mul_overflow(*end_group, launch->end_group[i], end_group);
	}
	*first_group = TW_MIN(*first_group, *end_group);
	return is_impossible ? tw_error_new(TW_ERR_FORMAT,
					    "it has more groups, threads, payload or local memory "
					    "than the device can take")
			     : NULL;
}

static struct tw_error *push_payload(const struct tw_gpu_launch *launch,
				     struct tw_gpu_memory *memory, uint32_t slot, uint8_t *payload)
{
	uint32_t own = launch->own_registers * TW_GEN_REGISTER_BYTES;
	uint32_t common = launch->common_registers * TW_GEN_REGISTER_BYTES;
	TW_TRY(tw_gpu_read(memory, TW_GPU_PROCESS, launch->payload + common + (uint64_t)slot * own,
			   payload, own));
	return tw_gpu_read(memory, TW_GPU_PROCESS, launch->payload, payload + own, common);
}

// The inline data is its beginning, and memory has just the rest.
struct tw_error *tw_gpu_read_argument(const struct tw_gpu_launch *launch,
				      struct tw_gpu_memory *memory, uint32_t offset, void *bytes,
				      size_t size)
{
	size_t held = launch->inline_registers ? sizeof launch->inline_data : 0;
	size_t start = TW_MIN(offset, held), taken = TW_MIN(held - start, size);
	memcpy(bytes, (const uint8_t *)launch->inline_data + start, taken);
	return tw_gpu_read(memory, TW_GPU_PROCESS, launch->payload + offset + taken - held,
			   (uint8_t *)bytes + taken, size - taken);
}

void tw_gpu_number_item(const struct tw_gpu_numbering *numbering, uint32_t item, uint16_t ids[3])
{
	for (size_t i = 0; i < TW_COUNT(*orders); i++) {
		size_t dimension = orders[numbering->order][i];
		uint32_t size = (numbering->last_ids >> 10 * dimension & 1023) + 1;
		ids[dimension] = (uint16_t)(item % size);
		item /= size;
	}
}

// Each dimension's ids are words in registers of their own. Gives the end of them.
static uint8_t *push_ids(const struct tw_gpu_launch *launch, uint32_t slot, uint8_t *payload)
{
	const struct tw_gpu_numbering *numbering = &launch->numbering;
	size_t stride = (launch->lanes > 16 ? 2 : 1) * TW_GEN_REGISTER_BYTES;
	size_t count = numbering->given & 4 ? 3 : numbering->given & 2 ? 2 : numbering->given & 1;
	for (size_t lane = 0; lane < launch->lanes; lane++) {
		uint16_t ids[3];
		tw_gpu_number_item(numbering, slot * launch->lanes + (uint32_t)lane, ids);
		for (size_t i = 0; i < count; i++)
			memcpy(payload + i * stride + lane * sizeof *ids, &ids[i], sizeof *ids);
	}
	return payload + count * stride;
}

static struct tw_error *prepare_thread(const struct tw_gpu_launch *launch,
				       struct tw_gpu_memory *memory, uint32_t slot,
				       struct tw_gpu_thread *thread)
{
	const struct tw_gpu_model *model = launch->model;
	uint32_t mask = (uint32_t)tw_low_bits(launch->lanes), unit = slot / model->threads;
	uint32_t scratch = model->has_scratch_surface ? 0 : slot << 10 << launch->scratch_order;
	mask &= slot + 1 == launch->threads ? launch->last_mask : UINT32_MAX;
	*thread =
		(struct tw_gpu_thread){ .active = mask,
					.called = mask,
					.next = tw_gpu_kernel_find(launch->kernel, launch->entry) };
	if (!thread->next)
		return tw_error_new(TW_ERR_FORMAT, "no instruction is where its threads start");
	tw_gpu_set_word(thread, 3 * 4, launch->samplers | launch->scratch_order);
	tw_gpu_set_word(thread, 4 * 4, launch->binding_table);
	tw_gpu_set_word(thread, 5 * 4, (launch->scratch + scratch) | slot);
	tw_gpu_set_word(thread, TW_GEN_CONTROL, launch->float_mode);
	tw_gpu_set_word(thread, TW_GEN_STATE,
			slot % model->threads | (unit & 3) << 4 | unit >> 2 << 7);
	tw_gpu_set_word(thread, TW_GEN_STATE + 2 * 4, mask);
	uint8_t *payload = thread->registers + TW_GEN_REGISTER_BYTES;
	if (!model->loads_payload)
		return push_payload(launch, memory, slot, payload);
	tw_gpu_set_word(thread, 0, (uint32_t)(launch->payload - launch->general_base));
	tw_gpu_set_word(thread, 2 * 4, launch->threads << 24 | launch->threads << 16 | slot);
	memcpy(push_ids(launch, slot, payload), launch->inline_data,
	       launch->inline_registers * sizeof launch->inline_data);
	return NULL;
}

struct tw_error *tw_gpu_launch_prepare(const struct tw_gpu_launch *launch,
				       struct tw_gpu_memory *memory, struct tw_gpu_thread **out)
{
	TW_NEED(*out = aligned_alloc(_Alignof(struct tw_gpu_thread),
				     sizeof **out * launch->threads));
	for (uint32_t slot = 0; slot < launch->threads; slot++)
		TW_TRY(prepare_thread(launch, memory, slot, *out + slot));
	return NULL;
}
