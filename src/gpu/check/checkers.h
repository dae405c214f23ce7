// The tools that are built in, and look for faults in a kernel's use of memory.
#ifndef TW_GPU_CHECK_CHECKERS_H
#define TW_GPU_CHECK_CHECKERS_H

#include "gpu/check/liveness.h"
#include "gpu/gtreplay/tools.h"

enum tw_gpu_checker {
	TW_GPU_BOUNDS,
	TW_GPU_RACES,
	TW_GPU_UNINIT,
	TW_GPU_CHECKER_COUNT,
};

// A zeroed set is empty.
struct tw_gpu_checkers {
	// A bit for each that is on.
	unsigned chosen;
	// The knobs of races. The limit is 0 by default.
	bool is_lockstep;
	uint64_t most_shadow_bytes;
	void (*on_finding)(void *context, const struct tw_gpu_finding *finding);
	void *context;
	// What is known of each kernel, by its address; and what has been found in it.
	struct tw_map kernel_numbers, reported;
	TW_VEC(const struct tw_gpu_live **) partial_reads;
	struct tw_arena arena;
};

// NULL past the last.
const char *tw_gpu_checker_name(size_t index);

// For a tool that tw_gpu_is_checker().
struct tw_error *tw_gpu_checkers_add(struct tw_gpu_checkers *checkers,
				     const struct tw_gpu_tool *tool);
void tw_gpu_checkers_deinit(struct tw_gpu_checkers *checkers);

// As tw_tools_run(), with the checkers too. They report even if the launch fails. `threads_before`
// is the count of hardware threads that a capture has before this launch.
struct tw_error *tw_gpu_checkers_run(struct tw_gpu_checkers *checkers, const struct tw_tools *tools,
				     const struct tw_gpu_launch *launch,
				     const struct tw_gpu_settings *settings,
				     struct tw_gpu_memory *memory, uint64_t threads_before,
				     uint64_t *instructions);

#endif
