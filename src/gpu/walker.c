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

// What both kinds of walker say alike. `sizes` is the descriptor's word that has the shared memory.
static struct tw_gpu_launch begin_launch(const struct tw_gpu_device *device,
					 const uint32_t *command, const uint32_t *descriptor,
					 uint32_t sizes)
{
	const struct tw_gpu_pipeline *pipeline = &device->pipeline;
	unsigned shared_order = sizes >> 16 & 7;
	return (struct tw_gpu_launch){
		.number = device->dispatcher->totals->launches + 1,
		.model = device->model,
		.start = descriptor[0] & ~63u,
		.lanes = 8u << TW_MIN(command[4] >> 30, 2),
		.shared_bytes = shared_order ? 512u << shared_order : 0,
		.general_base = pipeline->general_base,
		.surface_base = pipeline->surface_base,
		.dynamic_base = pipeline->dynamic_base,
		.samplers = descriptor[3] & ~31u,
		.scratch = pipeline->scratch & ~1023u,
		// Denormals are flushed until the kernel asks otherwise.
		.float_mode = (sizes >> 22 & 3) << TW_GPU_ROUNDING_SHIFT,
	};
}

static struct tw_error *run_launch(struct tw_gpu_device *device, struct tw_gpu_launch *launch)
{
	TW_AUTO_BUFFER struct tw_buffer code = { 0 };
	TW_TRY(read_code(&device->memory, device->pipeline.instruction_base + launch->start,
			 &code));
	TW_TRY(tw_gpu_names_find(device->names, tw_buffer_bytes(&code), &device->memory, launch));
	return tw_gpu_dispatch(device->dispatcher, launch, tw_buffer_bytes(&code), &device->memory,
			       NULL);
}

struct tw_error *tw_gpu_walk(struct tw_gpu_device *device, const uint32_t *command)
{
	const struct tw_gpu_pipeline *pipeline = &device->pipeline;
	uint32_t descriptor[DESCRIPTOR_WORDS];
	TW_TRY(tw_gpu_read(&device->memory, TW_GPU_PROCESS,
			   pipeline->dynamic_base + pipeline->descriptors +
				   (command[1] & 63) * sizeof descriptor,
			   descriptor, sizeof descriptor));
	struct tw_gpu_launch launch = begin_launch(device, command, descriptor, descriptor[6]);
	memcpy(launch.first_group, (uint32_t[]){ command[5], command[8], command[11] },
	       sizeof launch.first_group);
	memcpy(launch.end_group, (uint32_t[]){ command[7], command[10], command[12] },
	       sizeof launch.end_group);
	launch.threads = (command[4] & 63) + 1;
	launch.last_mask = command[13];
	launch.payload = pipeline->payload_base + (command[3] & ~63u);
	launch.common_registers = descriptor[7] & 255;
	launch.own_registers = descriptor[5] >> 16;
	launch.binding_table = descriptor[4] & 0xffe0;
	launch.scratch_order = pipeline->scratch & 15;
	return run_launch(device, &launch);
}

struct tw_error *tw_gpu_walk_compute(struct tw_gpu_device *device, const uint32_t *command)
{
	const struct tw_gpu_pipeline *pipeline = &device->pipeline;
	const uint32_t *descriptor = command + 18;
	struct tw_gpu_launch launch = begin_launch(device, command, descriptor, descriptor[5]);
	// The driver starts each kernel on a page, and skips the code that loads the ids if the
	// hardware gives them.
	launch.entry = launch.start % TW_PAGE_BYTES;
	launch.start -= launch.entry;
	memcpy(launch.first_group, command + 10, sizeof launch.first_group);
	memcpy(launch.end_group, command + 7, sizeof launch.end_group);
	launch.threads = descriptor[5] & 1023;
	launch.last_mask = command[5];
	launch.payload = pipeline->general_base + (command[3] & ~63u);
	launch.numbering =
		(struct tw_gpu_numbering){ command[6], command[4] >> 26 & 7, command[4] >> 22 & 7 };
	launch.inline_registers = command[4] >> 25 & 1;
	memcpy(launch.inline_data, command + 31, sizeof launch.inline_data);
	launch.binding_table = descriptor[4] & 0x1fffe0;
	if (pipeline->table_base && pipeline->table_base != pipeline->surface_base)
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"the driver keeps binding tables apart from surfaces, which the "
			"emulator does not support");
	return run_launch(device, &launch);
}
