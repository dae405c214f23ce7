// A GPU as its driver sees it: memory, registers, and engines that run lists of commands.
#ifndef TW_GPU_DEVICE_H
#define TW_GPU_DEVICE_H

#include "gpu/dispatcher.h"
#include "gpu/names.h"

// What the commands so far have set up for the next launch.
struct tw_gpu_pipeline {
	uint64_t general_base, surface_base, dynamic_base, payload_base, instruction_base;
	// Of the binding tables, if they have a pool of their own.
	uint64_t table_base;
	uint32_t scratch, descriptors;
};

// Zeroed but for the first three fields, it is a device just switched on.
struct tw_gpu_device {
	const struct tw_gpu_model *model;
	struct tw_gpu_dispatcher *dispatcher;
	struct tw_gpu_names *names;
	struct tw_gpu_memory memory;
	// A register's offset gives its number in `register_values`, from 1.
	struct tw_map register_numbers;
	TW_VEC(uint32_t) register_values;
	// How often Gen9's port for submissions has been written.
	uint32_t port_writes;
	struct tw_gpu_pipeline pipeline;
};

uint32_t tw_gpu_device_get(const struct tw_gpu_device *device, uint32_t offset);
// Work that a write submits is done by the time that this returns.
struct tw_error *tw_gpu_device_set(struct tw_gpu_device *device, uint32_t offset, uint32_t value);
void tw_gpu_device_deinit(struct tw_gpu_device *device);

// Runs the commands of the context whose image is at that global address.
struct tw_error *tw_gpu_context_run(struct tw_gpu_device *device, uint32_t image);
// These run the launch that a GPGPU_WALKER or a COMPUTE_WALKER command describes.
struct tw_error *tw_gpu_walk(struct tw_gpu_device *device, const uint32_t *command);
struct tw_error *tw_gpu_walk_compute(struct tw_gpu_device *device, const uint32_t *command);

#endif
