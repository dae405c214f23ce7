/** @file Running an OpenCL program on an emulated Intel GPU. */
#ifndef TRACEWALK_GPU_H
#define TRACEWALK_GPU_H

#include <tracewalk/error.h>

TW_BEGIN_DECLS

/** Zero means the default everywhere. */
struct tw_gpu_options {
	/** sizeof(struct tw_gpu_options) */
	size_t size;
	/** "tgllp", which is also the default. */
	const char *device;
	/** The most that the threads of one launch may execute. By default there is no limit. */
	uint64_t max_instructions;
};

struct tw_gpu_result {
	/** The program's exit status, or 128 plus the signal that ended it. */
	int status;
	/** These include the driver's own kernels, which copy and fill buffers. */
	uint64_t launches, instructions;
	/** The time that the emulator spent in launches. */
	uint64_t running_ns;
};

/**
 * Run @p argv, found through PATH, with Intel's OpenCL driver as its only one, and emulate the GPU
 * until that process ends. It is killed if the calling thread ends first.
 *
 * @p options may be NULL. Fails with TW_ERR_NOT_FOUND if there is no such program,
 * TW_ERR_CANNOT_RUN if it cannot be run, TW_ERR_USAGE for an unknown device, TW_ERR_UNSUPPORTED if
 * a package is missing or a kernel needs what the emulator lacks or passes the limit, and
 * TW_ERR_FORMAT if a kernel goes wrong. The program is then killed, since its driver would wait
 * for ever.
 */
TW_API struct tw_error *tw_gpu_run(char *const argv[], const struct tw_gpu_options *options,
				   struct tw_gpu_result *out);

TW_END_DECLS

#endif
