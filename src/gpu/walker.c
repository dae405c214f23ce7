// From a walker command and its interface descriptor to a launch.
#include "base/buffer.h"
#include "gpu/device.h"

#define DESCRIPTOR_WORDS 8

// Nothing gives a kernel's size, but the compiler pads it with zeros, which are no instruction.
static struct tw_error *read_code(struct tw_gpu_memory *memory, uint64_t address,
				  struct tw_buffer *code)
{
	for (;;) {
		uint32_t words[4];
		TW_TRY(tw_gpu_read(memory, TW_GPU_PROCESS, address + code->size, words,
				   sizeof words));
		if (!words[0])
			return NULL;
		tw_buffer_add(code, words, tw_gen_insn_bytes(words[0]));
		TW_TRY(tw_buffer_check(code));
	}
}

static struct tw_error *find_kernel(struct tw_gpu_device *device, uint64_t address,
				    struct tw_gpu_kernel **out)
{
	TW_AUTO_BUFFER struct tw_buffer code = { 0 };
	TW_TRY(read_code(&device->memory, address, &code));
	if (!code.size)
		return tw_error_new(TW_ERR_FORMAT, "there is no code at %#" PRIx64, address);
	uint64_t hash = tw_hash(0, code.data, code.size);
	uint32_t number = tw_map_get(&device->kernel_numbers, hash, (uint32_t)code.size);
	if (number) {
		*out = device->kernels.items[number - 1];
		return NULL;
	}
	TW_NEED(TW_RESERVE(&device->kernels, 1));
	TW_TRY(tw_gpu_kernel_open(device->model->platform, tw_buffer_bytes(&code), out));
	device->kernels.items[device->kernels.count++] = *out;
	return tw_map_set(&device->kernel_numbers, hash, (uint32_t)code.size,
			  (uint32_t)device->kernels.count);
}

static struct tw_error *walk(struct tw_gpu_device *device, const uint32_t *command)
{
	const struct tw_gpu_pipeline *pipeline = &device->pipeline;
	uint32_t descriptor[DESCRIPTOR_WORDS];
	struct tw_gpu_kernel *kernel = NULL;
	TW_TRY(tw_gpu_read(&device->memory, TW_GPU_PROCESS,
			   pipeline->dynamic_base + pipeline->descriptors +
				   (command[1] & 63) * sizeof descriptor,
			   descriptor, sizeof descriptor));
	TW_TRY(find_kernel(device, pipeline->instruction_base + (descriptor[0] & ~63u), &kernel));
	unsigned shared_order = descriptor[6] >> 16 & 7;
	struct tw_gpu_launch launch = {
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
		.limits = device->limits,
	};
	uint64_t start = tw_now_ns();
	struct tw_error *error =
		tw_gpu_launch_run(&launch, kernel, &device->memory, &device->totals->instructions);
	device->totals->running_ns += tw_now_ns() - start;
	return error;
}

struct tw_error *tw_gpu_walk(struct tw_gpu_device *device, const uint32_t *command)
{
	char subject[32];
	snprintf(subject, sizeof subject, "launch %" PRIu64, ++device->totals->launches);
	return tw_error_about(subject, walk(device, command));
}
