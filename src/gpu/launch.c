// What the hardware gives each thread as it starts.
#include "gpu/kernel.h"

#define MAX_SHARED_BYTES (64 * TW_KIB)
#define MAX_SCRATCH_ORDER 15

struct tw_error *tw_gpu_launch_check(const struct tw_gpu_launch *launch, uint64_t *first_group,
				     uint64_t *end_group)
{
	bool is_impossible = !launch->threads || launch->threads > TW_GPU_MAX_THREADS ||
			     launch->lanes > TW_GEN_LANES ||
			     launch->shared_bytes > MAX_SHARED_BYTES ||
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

static struct tw_error *prepare_thread(const struct tw_gpu_launch *launch,
				       struct tw_gpu_memory *memory, uint32_t slot,
				       struct tw_gpu_thread *thread)
{
	uint32_t own = launch->own_registers * TW_GEN_REGISTER_BYTES;
	uint32_t common = launch->common_registers * TW_GEN_REGISTER_BYTES;
	uint32_t mask = (uint32_t)tw_low_bits(launch->lanes), unit = slot / launch->model->threads;
	mask &= slot + 1 == launch->threads ? launch->last_mask : UINT32_MAX;
	*thread = (struct tw_gpu_thread){ .active = mask,
					  .called = mask,
					  .next = launch->kernel->ops };
	tw_gpu_set_word(thread, 3 * 4, launch->scratch_order);
	tw_gpu_set_word(thread, 4 * 4, launch->binding_table);
	tw_gpu_set_word(thread, 5 * 4,
			(launch->scratch + (slot << 10 << launch->scratch_order)) | slot);
	tw_gpu_set_word(thread, TW_GEN_CONTROL, launch->float_mode);
	tw_gpu_set_word(thread, TW_GEN_STATE,
			slot % launch->model->threads | (unit & 3) << 4 | unit >> 2 << 7);
	tw_gpu_set_word(thread, TW_GEN_STATE + 2 * 4, mask);
	uint8_t *payload = thread->registers + TW_GEN_REGISTER_BYTES;
	TW_TRY(tw_gpu_read(memory, TW_GPU_PROCESS, launch->payload + common + (uint64_t)slot * own,
			   payload, own));
	return tw_gpu_read(memory, TW_GPU_PROCESS, launch->payload, payload + own, common);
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
