// One run of a kernel over its work-groups.
#ifndef TW_GPU_LAUNCH_H
#define TW_GPU_LAUNCH_H

#include "gpu/memory.h"

// What ends a launch early.
struct tw_gpu_limits {
	// 0 for no limit.
	uint64_t max_instructions;
	// Asked now and then. If it says so, the launch fails with TW_ERR_CANCELLED.
	bool (*is_abandoned)(const void *context);
	const void *context;
};

// Addresses are the process's.
struct tw_gpu_launch {
	uint32_t first_group[3], end_group[3];
	// For each group: its threads, their width, and the lanes of the last that have work.
	uint32_t threads, lanes, last_mask;
	uint32_t shared_bytes;
	// The payload that all threads share is followed by that of each thread in a group.
	uint64_t payload;
	uint32_t common_registers, own_registers;
	// What 32-bit stateless addresses, and the binding table and its entries, are offsets from.
	uint64_t general_base, surface_base;
	uint32_t binding_table;
	// Scratch space starts at an offset from `general_base`. A thread has 1 KiB <<
	// scratch_order.
	uint32_t scratch, scratch_order;
	// The first value of cr0.0.
	uint32_t float_mode;
	struct tw_gpu_limits limits;
};

struct tw_gpu_kernel;

// Adds to `instructions` those that it executed, even if it fails.
struct tw_error *tw_gpu_launch_run(const struct tw_gpu_launch *launch,
				   const struct tw_gpu_kernel *kernel, struct tw_gpu_memory *memory,
				   uint64_t *instructions);

#endif
