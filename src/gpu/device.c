#include "gpu/device.h"

// Within an engine's page of registers.
#define SUBMIT_PORT 0x230
#define STATUS 0x234
#define SUBMITTED_CONTEXT 0x510
#define SUBMIT 0x550
#define STATUS_IDLE 0x100

uint32_t tw_gpu_device_get(const struct tw_gpu_device *device, uint32_t offset)
{
	uint32_t number = tw_map_get(&device->register_numbers, offset, 0);
	if (offset % TW_PAGE_BYTES == STATUS)
		return STATUS_IDLE;
	return number ? device->register_values.items[number - 1] : 0;
}

struct tw_error *tw_gpu_device_set(struct tw_gpu_device *device, uint32_t offset, uint32_t value)
{
	uint32_t number = tw_map_get(&device->register_numbers, offset, 0);
	if (offset % TW_PAGE_BYTES == SUBMIT)
		return tw_gpu_context_run(
			device,
			tw_gpu_device_get(device, offset - SUBMIT + SUBMITTED_CONTEXT) & ~4095u);
	// It takes two descriptors, and the lower half of the one to run comes last.
	if (offset % TW_PAGE_BYTES == SUBMIT_PORT && ++device->port_writes % 4 == 0)
		return tw_gpu_context_run(device, value & ~4095u);
	if (!number) {
		TW_TRY(TW_PUSH(&device->register_values, 0));
		number = (uint32_t)device->register_values.count;
	}
	device->register_values.items[number - 1] = value;
	return tw_map_set(&device->register_numbers, offset, 0, number);
}

void tw_gpu_device_deinit(struct tw_gpu_device *device)
{
	free(device->register_values.items);
	tw_map_deinit(&device->register_numbers);
	tw_gpu_memory_deinit(&device->memory);
}
