// Runs launches as the options ask, whether a driver or a capture brings them.
#ifndef TW_GPU_DISPATCHER_H
#define TW_GPU_DISPATCHER_H

#include "gpu/capture.h"
#include "gpu/check/checkers.h"
#include <tracewalk/gpu.h>

// A zeroed one is closed.
struct tw_gpu_dispatcher {
	struct tw_gpu_options options;
	struct tw_gpu_settings settings;
	struct tw_gpu_result *totals;
	struct tw_gpu_kernels kernels;
	struct tw_tools tools;
	struct tw_gpu_checkers checkers;
	struct tw_capture_writer capture;
	// The hardware threads so far of the capture that is read, or else of the chosen launches.
	uint64_t threads;
};

// Loads the tools, and clears `totals`.
struct tw_error *tw_gpu_dispatcher_init(struct tw_gpu_dispatcher *dispatcher,
					const struct tw_gpu_options *options,
					struct tw_gpu_result *totals);
// Saves any capture. Takes over `error`, and returns it or else its own.
struct tw_error *tw_gpu_dispatcher_finish(struct tw_gpu_dispatcher *dispatcher,
					  struct tw_error *error);
void tw_gpu_dispatcher_deinit(struct tw_gpu_dispatcher *dispatcher);

// What is known of a captured launch before it has run. One that is not chosen is passed over.
struct tw_gpu_launch_info tw_gpu_describe(struct tw_gpu_dispatcher *dispatcher,
					  const struct tw_gpu_launch *launch);
// Gives `launch` its kernel. `captured` is how it ended before, or NULL.
struct tw_error *tw_gpu_dispatch(struct tw_gpu_dispatcher *dispatcher, struct tw_gpu_launch *launch,
				 struct tw_bytes code, struct tw_gpu_memory *memory,
				 const struct tw_gpu_outcome *captured);

#endif
