// A GPU as its driver sees it: memory, registers, and engines that run lists of commands.
#ifndef TW_GPU_DEVICE_H
#define TW_GPU_DEVICE_H

#include "gpu/kernel.h"
#include <tracewalk/gpu.h>

struct tw_gpu_model {
	// Also the driver's name for it.
	const char *name;
	// The disassembler's number for its instruction set.
	uint32_t platform;
};

// NULL gives the default.
struct tw_error *tw_gpu_model_find(const char *name, const struct tw_gpu_model **out);

// What the commands so far have set up for the next launch.
struct tw_gpu_pipeline {
	uint64_t general_base, surface_base, dynamic_base, payload_base, instruction_base;
	uint32_t scratch, descriptors;
};

// Zeroed but for the first three fields, it is a device just switched on.
struct tw_gpu_device {
	const struct tw_gpu_model *model;
	struct tw_gpu_limits limits;
	struct tw_gpu_result *totals;
	struct tw_gpu_memory memory;
	// A register's offset gives its number in `register_values`, from 1.
	struct tw_map register_numbers;
	TW_VEC(uint32_t) register_values;
	struct tw_gpu_pipeline pipeline;
	// By the hash of their code.
	struct tw_map kernel_numbers;
	TW_VEC(struct tw_gpu_kernel *) kernels;
};

uint32_t tw_gpu_device_get(const struct tw_gpu_device *device, uint32_t offset);
// Work that a write submits is done by the time that this returns.
struct tw_error *tw_gpu_device_set(struct tw_gpu_device *device, uint32_t offset, uint32_t value);
void tw_gpu_device_deinit(struct tw_gpu_device *device);

// Runs the commands of the context whose image is at that global address.
struct tw_error *tw_gpu_context_run(struct tw_gpu_device *device, uint32_t image);
// Runs the launch that a GPGPU_WALKER command describes.
struct tw_error *tw_gpu_walk(struct tw_gpu_device *device, const uint32_t *command);

#endif
