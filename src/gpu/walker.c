// From a walker command and its interface descriptor to a launch.
#include "base/buffer.h"
#include "gpu/device.h"

#define DESCRIPTOR_WORDS 8

static struct tw_error *read_code(struct tw_gpu_memory *memory, uint64_t address,
				  struct tw_buffer *code)
{
	for (;;) {
		uint32_t words[4];
		TW_TRY(tw_gpu_read(memory, TW_GPU_PROCESS, address + code->size, words,
				   sizeof words));
		if (tw_gen_is_padding(words[0]))
			return code->size ? NULL
					  : tw_error_new(TW_ERR_FORMAT,
							 "there is no code at %#" PRIx64, address);
		tw_buffer_add(code, words, tw_gen_insn_bytes(words[0]));
		TW_TRY(tw_buffer_check(code));
	}
}

struct tw_error *tw_gpu_walk(struct tw_gpu_device *device, const uint32_t *command)
{
	const struct tw_gpu_pipeline *pipeline = &device->pipeline;
	uint32_t descriptor[DESCRIPTOR_WORDS];
	TW_AUTO_BUFFER struct tw_buffer code = { 0 };
	TW_TRY(tw_gpu_read(&device->memory, TW_GPU_PROCESS,
			   pipeline->dynamic_base + pipeline->descriptors +
				   (command[1] & 63) * sizeof descriptor,
			   descriptor, sizeof descriptor));
	uint32_t start = descriptor[0] & ~63u;
	TW_TRY(read_code(&device->memory, pipeline->instruction_base + start, &code));
	unsigned shared_order = descriptor[6] >> 16 & 7;
	struct tw_gpu_launch launch = {
		.number = device->dispatcher->totals->launches + 1,
		.model = device->model,
		.start = start,
		.first_group = { command[5], command[8], command[11] },
		.end_group = { command[7], command[10], command[12] },
		.threads = (command[4] & 63) + 1,
		.lanes = 8u << TW_MIN(command[4] >> 30, 2),
		.last_mask = command[13],
		.shared_bytes = shared_order ? 512u << shared_order : 0,
		.payload = pipeline->payload_base + (command[3] & ~63u),
		.common_registers = descriptor[7] & 255,
		.own_registers = descriptor[5] >> 16,
		.general_base = pipeline->general_base,
		.surface_base = pipeline->surface_base,
		.binding_table = descriptor[4] & 0xffe0,
		.scratch = pipeline->scratch & ~1023u,
		.scratch_order = pipeline->scratch & 15,
		// Denormals are flushed until the kernel asks otherwise.
		.float_mode = (descriptor[6] >> 22 & 3) << TW_GPU_ROUNDING_SHIFT,
	};
	TW_TRY(tw_gpu_names_find(device->names, tw_buffer_bytes(&code), &launch));
	return tw_gpu_dispatch(device->dispatcher, &launch, tw_buffer_bytes(&code), &device->memory,
			       NULL);
}
