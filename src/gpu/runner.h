// Running work-groups one after another, on one thread of the host.
#ifndef TW_GPU_RUNNER_H
#define TW_GPU_RUNNER_H

#include "gpu/kernel.h"

struct tw_gpu_runner {
	struct tw_gpu_group group;
	struct tw_gpu_settings settings;
	// The threads of a group as they start.
	const struct tw_gpu_thread *starts;
	uint64_t instructions, turns;
	// The thread at which it last failed.
	const struct tw_gpu_thread *blamed;
};

// Gives the group its threads and shared memory, once the rest has been filled in.
struct tw_error *tw_gpu_runner_init(struct tw_gpu_runner *runner);
void tw_gpu_runner_deinit(struct tw_gpu_runner *runner);
struct tw_error *tw_gpu_runner_run(struct tw_gpu_runner *runner, uint64_t first_group,
				   uint64_t end_group);

// Has the same outcome, and uses other processors too where it can.
struct tw_error *tw_gpu_runner_share(struct tw_gpu_runner *runner, uint64_t first_group,
				     uint64_t end_group);

#endif
