#include "gpu/surface.h"

static struct tw_error *read_state(const struct tw_gpu_group *group, uint32_t offset,
				   struct tw_gpu_surface_state *out)
{
	uint32_t words[10];
	TW_TRY(tw_gpu_read(group->memory, TW_GPU_PROCESS,
			   group->launch->surface_base + (offset & ~63u), words, sizeof words));
	uint64_t width = words[2] & 0x3fff, height = words[2] >> 16 & 0x3fff,
		 depth = words[3] >> 21;
	*out = (struct tw_gpu_surface_state){
		.base = tw_load(words + 8, 8),
		.sizes = { width + 1, height + 1, depth + 1 },
		.pitch_bytes = (words[3] & 0x3ffff) + 1,
		.layer_rows = (words[1] & 0x7fff) * 4,
		.format = words[0] >> 18 & 511,
		.kind = words[0] >> 29,
		.tiling = words[0] >> 12 & 3,
		.is_array = words[0] >> 28 & 1,
		.has_levels = words[5] & 255,
		.selects = { words[7] >> 25 & 7, words[7] >> 22 & 7, words[7] >> 19 & 7,
			     words[7] >> 16 & 7 },
	};
	if (out->kind >= TW_GPU_BUFFER) {
		out->sizes[0] = out->kind == TW_GPU_NULL_SURFACE
					? 0
					: (depth << 21 | height << 7 | (width & 127)) + 1;
		out->sizes[1] = out->sizes[2] = 1;
	}
	return NULL;
}

struct tw_error *tw_gpu_read_surface(const struct tw_gpu_group *group,
				     const struct tw_gpu_message *message,
				     struct tw_gpu_surface_state *out)
{
	const struct tw_gpu_launch *launch = group->launch;
	uint32_t offset = message->offset;
	if (message->surface < TW_GPU_SURFACES)
		TW_TRY(tw_gpu_read(group->memory, TW_GPU_PROCESS,
				   launch->surface_base + launch->binding_table +
					   sizeof offset * message->surface,
				   &offset, sizeof offset));
	else if (message->surface != TW_GPU_BY_STATE)
		return tw_gpu_refuse_message();
	return read_state(group, offset, out);
}

// Scratch space has an element for each thread.
static struct tw_error *open_surface(const struct tw_gpu_thread *thread,
				     const struct tw_gpu_surface_state *state,
				     struct tw_gpu_window *out)
{
	uint64_t slot = tw_gpu_slot(thread);
	if (state->kind == TW_GPU_SCRATCH)
		*out = (struct tw_gpu_window){ state->base + slot * state->pitch_bytes,
					       state->pitch_bytes, TW_GPU_IN_SCRATCH };
	else if (state->kind == TW_GPU_BUFFER || state->kind == TW_GPU_NULL_SURFACE)
		*out = (struct tw_gpu_window){ state->base, state->sizes[0], TW_GPU_IN_BUFFER };
	else
		return tw_error_new(TW_ERR_FORMAT,
				    "the message is for a buffer, and names an image");
	return NULL;
}

// 32-bit stateless addresses are for the thread's own memory. The header says where that is.
static struct tw_error *find_own(const struct tw_gpu_thread *thread,
				 const struct tw_gpu_message *message, const uint8_t *payload,
				 struct tw_gpu_window *out)
{
	const struct tw_gpu_launch *launch = thread->group->launch;
	uint32_t own = message->has_header ? (uint32_t)tw_load(payload + 20, 4) & ~1023u : 0;
	struct tw_gpu_surface_state state;
	if (message->is_scratch && launch->model->has_scratch_surface) {
		TW_TRY(read_state(thread->group, own >> 4, &state));
		return open_surface(thread, &state, out);
	}
	*out = (struct tw_gpu_window){ launch->general_base + own, UINT64_MAX,
				       launch->model->loads_payload ? TW_GPU_IN_PAYLOAD
								    : TW_GPU_IN_SCRATCH };
	return NULL;
}

struct tw_error *tw_gpu_find_window(const struct tw_gpu_thread *thread,
				    const struct tw_gpu_message *message, const uint8_t *payload,
				    struct tw_gpu_window *out)
{
	struct tw_gpu_group *group = thread->group;
	bool is_bound = message->surface < TW_GPU_SURFACES;
	struct tw_gpu_surface *known = &group->surfaces[is_bound ? message->surface : 0];
	if (is_bound && known->is_known) {
		*out = (struct tw_gpu_window){ known->base, known->size, TW_GPU_IN_BUFFER };
	} else if (message->surface == TW_GPU_SHARED) {
		*out = (struct tw_gpu_window){ 0, group->launch->shared_bytes, TW_GPU_IN_SHARED };
	} else if (message->address_bytes == 8) {
		*out = (struct tw_gpu_window){ 0, UINT64_MAX, TW_GPU_IN_FLAT };
	} else if (message->surface == TW_GPU_STATELESS) {
		return find_own(thread, message, payload, out);
	} else {
		struct tw_gpu_surface_state state = { 0 };
		TW_TRY(tw_gpu_read_surface(group, message, &state));
		TW_TRY(open_surface(thread, &state, out));
		if (is_bound && out->region == TW_GPU_IN_BUFFER)
			*known = (struct tw_gpu_surface){ out->base, out->size, true };
	}
	return NULL;
}
