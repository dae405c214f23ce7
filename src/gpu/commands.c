// The command streamer: a context's ring, and the batches that it starts.
#include "gpu/device.h"

// The first word's upper half, without the flags that commands of the first kind have there.
enum command {
	NOOP = 0x0000,
	ARBITRATION_CHECK = 0x0280,
	ARBITRATION_SWITCH = 0x0400,
	BATCH_END = 0x0500,
	SEMAPHORE_WAIT = 0x0e00,
	STORE_DATA = 0x1000,
	LOAD_REGISTERS = 0x1100,
	STORE_REGISTER = 0x1200,
	BATCH_START = 0x1880,
	STATE_BASE_ADDRESS = 0x6101,
	STATE_SIP = 0x6102,
	CSR_BASE_ADDRESS = 0x6104,
	STATE_COMPUTE_MODE = 0x6105,
	PIPELINE_SELECT = 0x6904,
	VFE_STATE = 0x7000,
	DESCRIPTOR_LOAD = 0x7002,
	MEDIA_STATE_FLUSH = 0x7004,
	GPGPU_WALKER = 0x7105,
	CFE_STATE = 0x7200,
	COMPUTE_WALKER = 0x7208,
	BINDING_TABLE_POOL = 0x7919,
	PIPE_CONTROL = 0x7a00,
};

// Within an engine's page of registers.
enum {
	RING_TAIL = 0x30,
	RING_HEAD = 0x34,
	RING_START = 0x38,
	RING_CONTROL = 0x3c,
	ROOT = 0x270
};

#define MAX_WORDS 257
#define MAX_DEPTH 3
#define MAX_COMMANDS 100000000
#define COMMANDS_PER_ASKING 4096
#define NESTED_BATCH (1u << 22)
#define STORES_QWORD (1u << 21)
#define PAGE_WORDS (TW_PAGE_BYTES / 4)

struct streamer {
	struct tw_gpu_device *device;
	// Where the ring goes on, and then each batch that has been entered.
	uint64_t addresses[MAX_DEPTH + 1];
	unsigned depth;
};

static enum command kind_of(uint32_t first)
{
	return first >> 16 & (first >> 29 ? 0xffff : 0xff80);
}

static size_t words_of(uint32_t first)
{
	return kind_of(first) < 0x0800 || kind_of(first) == PIPELINE_SELECT ? 1 : (first & 255) + 2;
}

static void set_bases(struct tw_gpu_pipeline *pipeline, const uint32_t *command)
{
	uint64_t *const bases[] = { [1] = &pipeline->general_base,
				    [4] = &pipeline->surface_base,
				    [6] = &pipeline->dynamic_base,
				    [8] = &pipeline->payload_base,
				    [10] = &pipeline->instruction_base };
	for (size_t i = 0; i < TW_COUNT(bases); i++)
		if (bases[i] && (command[i] & 1))
			*bases[i] = tw_load(command + i, 8) & ~(TW_PAGE_BYTES - 1);
}

static struct tw_error *store(struct tw_gpu_device *device, const uint32_t *address,
			      const void *bytes, size_t size)
{
	return tw_gpu_write(&device->memory, TW_GPU_PROCESS, tw_load(address, 8) & ~UINT64_C(3),
			    bytes, size);
}

// The clock counts instructions, so that it is the same in every run. The driver takes a time of
// 1 for one that has not been written.
static uint64_t clock_of(const struct tw_gpu_device *device)
{
	return device->dispatcher->totals->instructions / 64 + 2;
}

static struct tw_error *run_pipe_control(struct tw_gpu_device *device, const uint32_t *command)
{
	unsigned operation = command[1] >> 14 & 3;
	uint64_t value = operation == 1 ? tw_load(command + 4, 8) : clock_of(device);
	return operation ? store(device, command + 2, &value, sizeof value) : NULL;
}

// It ends by storing a value, or else the clocks of the context and the device at its start and
// end.
static struct tw_error *run_compute_walker(struct tw_gpu_device *device, const uint32_t *command)
{
	const uint32_t *after = command + 26;
	uint32_t start = (uint32_t)clock_of(device);
	TW_TRY(tw_gpu_walk_compute(device, command));
	uint32_t end = (uint32_t)clock_of(device), times[] = { start, start, end, end };
	if ((after[0] & 3) == 1)
		return store(device, after + 1, after + 3, 8);
	return after[0] & 3 ? store(device, after + 1, times, sizeof times) : NULL;
}

static struct tw_error *store_register(struct tw_gpu_device *device, const uint32_t *command)
{
	uint32_t offset = command[1] % TW_PAGE_BYTES;
	uint32_t value = offset == 0x358 || offset == 0x3a8 ? (uint32_t)clock_of(device)
							    : tw_gpu_device_get(device, command[1]);
	return store(device, command + 2, &value, sizeof value);
}

// Work runs in the order that it is submitted, so what is waited for has happened or never will.
static struct tw_error *check_semaphore(struct tw_gpu_device *device, const uint32_t *command)
{
	uint32_t found, wanted = command[1];
	TW_TRY(tw_gpu_read(&device->memory, TW_GPU_PROCESS, tw_load(command + 2, 8), &found,
			   sizeof found));
	const bool outcomes[8] = { found > wanted,  found >= wanted, found < wanted,
				   found <= wanted, found == wanted, found != wanted };
	return outcomes[command[0] >> 12 & 7]
		       ? NULL
		       : tw_error_new(TW_ERR_UNSUPPORTED,
				      "the driver waits for work that it has not submitted");
}

static struct tw_error *start_batch(struct streamer *streamer, const uint32_t *command)
{
	streamer->depth += !streamer->depth || (command[0] & NESTED_BATCH);
	if (streamer->depth > MAX_DEPTH)
		return tw_error_new(TW_ERR_FORMAT, "the driver's batches nest too deeply");
	streamer->addresses[streamer->depth] = tw_load(command + 1, 8);
	return NULL;
}

static struct tw_error *run_command(struct streamer *streamer, const uint32_t *command)
{
	struct tw_gpu_device *device = streamer->device;
	switch (kind_of(command[0])) {
	case BATCH_START:
		return start_batch(streamer, command);
	case BATCH_END:
		streamer->depth -= !!streamer->depth;
		return NULL;
	case SEMAPHORE_WAIT:
		return check_semaphore(device, command);
	case STORE_DATA:
		return store(device, command + 1, command + 3, command[0] & STORES_QWORD ? 8 : 4);
	case STORE_REGISTER:
		return store_register(device, command);
	case PIPE_CONTROL:
		return run_pipe_control(device, command);
	case STATE_BASE_ADDRESS:
		set_bases(&device->pipeline, command);
		return NULL;
	case BINDING_TABLE_POOL:
		device->pipeline.table_base = tw_load(command + 1, 8) & ~(TW_PAGE_BYTES - 1);
		return NULL;
	case VFE_STATE:
	case CFE_STATE:
		device->pipeline.scratch = command[1];
		return NULL;
	case DESCRIPTOR_LOAD:
		device->pipeline.descriptors = command[3];
		return NULL;
	case GPGPU_WALKER:
		return tw_gpu_walk(device, command);
	case COMPUTE_WALKER:
		return run_compute_walker(device, command);
	// These are about caches, scheduling and preemption.
	case NOOP:
	case ARBITRATION_CHECK:
	case ARBITRATION_SWITCH:
	case LOAD_REGISTERS:
	case STATE_SIP:
	case CSR_BASE_ADDRESS:
	case STATE_COMPUTE_MODE:
	case PIPELINE_SELECT:
	case MEDIA_STATE_FLUSH:
		return NULL;
	}
	return tw_error_new(TW_ERR_UNSUPPORTED,
			    "the emulator does not have the driver's command 0x%08" PRIx32,
			    command[0]);
}

static struct tw_error *step(struct streamer *streamer)
{
	struct tw_gpu_memory *memory = &streamer->device->memory;
	enum tw_gpu_space space = streamer->depth ? TW_GPU_PROCESS : TW_GPU_GLOBAL;
	uint64_t *address = &streamer->addresses[streamer->depth];
	uint32_t command[MAX_WORDS] = { 0 };
	TW_TRY(tw_gpu_read(memory, space, *address, command, sizeof *command));
	size_t size = words_of(command[0]) * sizeof *command;
	TW_TRY(tw_gpu_read(memory, space, *address, command, size));
	*address += size;
	return run_command(streamer, command);
}

// A context's image is commands that load its registers. Gives the index of one's value, or 0.
static size_t find_register(const uint32_t *image, uint32_t offset)
{
	for (size_t start = 0; start < PAGE_WORDS; start += words_of(image[start])) {
		size_t end = TW_MIN(start + words_of(image[start]), PAGE_WORDS);
		for (size_t i = start + 2; kind_of(image[start]) == LOAD_REGISTERS && i < end;
		     i += 2)
			if (image[i - 1] % TW_PAGE_BYTES == offset)
				return i;
	}
	return 0;
}

struct tw_error *tw_gpu_context_run(struct tw_gpu_device *device, uint32_t image)
{
	uint32_t words[PAGE_WORDS];
	uint64_t state = image + TW_PAGE_BYTES;
	TW_TRY(tw_gpu_read(&device->memory, TW_GPU_GLOBAL, state, words, sizeof words));
	size_t head = find_register(words, RING_HEAD);
	if (!head)
		return tw_error_new(TW_ERR_FORMAT, "the driver submitted a context with no ring");
	uint64_t ring = words[find_register(words, RING_START)];
	uint64_t size = (words[find_register(words, RING_CONTROL)] & 0x1ff000) + TW_PAGE_BYTES;
	uint32_t tail = words[find_register(words, RING_TAIL)];
	tw_gpu_memory_set_root(&device->memory,
			       (uint64_t)words[find_register(words, ROOT + 4)] << 32 |
				       words[find_register(words, ROOT)]);
	struct streamer streamer = { device, { ring + words[head] }, 0 };
	const struct tw_gpu_settings *settings = &device->dispatcher->settings;
	for (unsigned count = 1; streamer.depth || streamer.addresses[0] != ring + tail; count++) {
		if (count == MAX_COMMANDS)
			return tw_error_new(TW_ERR_FORMAT, "the driver's commands do not end");
		if (!(count % COMMANDS_PER_ASKING) && settings->is_abandoned &&
		    settings->is_abandoned(settings->context))
			return tw_error_new(TW_ERR_CANCELLED, "stopped");
		TW_TRY(step(&streamer));
		if (streamer.addresses[0] >= ring + size)
			streamer.addresses[0] = ring;
	}
	return tw_gpu_write(&device->memory, TW_GPU_GLOBAL, state + head * sizeof tail, &tail,
			    sizeof tail);
}
