// One run of a kernel over its work-groups.
#ifndef TW_GPU_LAUNCH_H
#define TW_GPU_LAUNCH_H

#include "gpu/memory.h"
#include "gpu/model.h"
#include "gpu/touch.h"

#define TW_GPU_MAX_THREADS 128
#define TW_GPU_INLINE_WORDS 8

// How launches are run, and what ends one early.
struct tw_gpu_settings {
	// 0 for no limit.
	uint64_t max_instructions;
	// 0 for one to a processor.
	unsigned jobs;
	// Asked now and then, if set. If it says so, the launch fails with TW_ERR_CANCELLED.
	bool (*is_abandoned)(void *context);
	void *context;
	// If set, it stands in for tw_gpu_thread_run().
	uint64_t (*run_turn)(struct tw_gpu_thread *thread, uint64_t limit);
	// If set, each group has them.
	tw_gpu_observer *observe;
	void *observer;
};

// The hardware's numbering of the work-items of a group, where the driver leaves that to it.
struct tw_gpu_numbering {
	// The last id of x, y and z, in ten bits each.
	uint32_t last_ids;
	// A bit for each of those that a thread gets, and one of the six orders in which they
	// change.
	uint8_t given, order;
};

// The local ids of a group's lane, counted through its threads.
void tw_gpu_number_item(const struct tw_gpu_numbering *numbering, uint32_t item, uint16_t ids[3]);

// Addresses are the process's.
struct tw_gpu_launch {
	uint64_t number;
	const char *name;
	// What the program said of it, which may be nothing.
	const struct tw_gpu_facts *facts;
	const struct tw_gpu_model *model;
	struct tw_gpu_kernel *kernel;
	// The instruction pointer at the kernel's start, and how far past that a thread enters.
	uint32_t start, entry;
	uint32_t first_group[3], end_group[3];
	// For each group: its threads, their width, and the lanes of the last that have work.
	uint32_t threads, lanes, last_mask;
	uint32_t shared_bytes;
	// The payload that all threads share is followed by that of each thread in a group. A
	// thread that loads them itself starts with just the numbering and the inline data.
	uint64_t payload;
	uint32_t common_registers, own_registers;
	struct tw_gpu_numbering numbering;
	uint32_t inline_registers, inline_data[TW_GPU_INLINE_WORDS];
	// What 32-bit stateless addresses, and the binding table and its entries, are offsets from.
	uint64_t general_base, surface_base;
	uint32_t binding_table;
	// The table of samplers, and their border colours, are at offsets from this.
	uint64_t dynamic_base;
	uint32_t samplers;
	// Scratch space starts at an offset from `general_base`, and a thread has 1 KiB <<
	// scratch_order. If it is a surface, this is 16 times the offset of its state.
	uint32_t scratch, scratch_order;
	// The first value of cr0.0.
	uint32_t float_mode;
};

// Fails if no hardware could run it. Groups are numbered from 0, with x the quickest to change.
struct tw_error *tw_gpu_launch_check(const struct tw_gpu_launch *launch, uint64_t *first_group,
				     uint64_t *end_group);

// The threads of a group as they start, but for the group's id. The caller frees them.
struct tw_error *tw_gpu_launch_prepare(const struct tw_gpu_launch *launch,
				       struct tw_gpu_memory *memory, struct tw_gpu_thread **out);

// Bytes of the payload that all threads share.
struct tw_error *tw_gpu_read_argument(const struct tw_gpu_launch *launch,
				      struct tw_gpu_memory *memory, uint32_t offset, void *bytes,
				      size_t size);

// Gives the `instructions` that it executed, even if it fails.
struct tw_error *tw_gpu_launch_run(const struct tw_gpu_launch *launch,
				   const struct tw_gpu_settings *settings,
				   struct tw_gpu_memory *memory, uint64_t *instructions);

#endif
