/** @file Running OpenCL programs, and captures of them, on an emulated Intel GPU. */
#ifndef TRACEWALK_GPU_H
#define TRACEWALK_GPU_H

#include <tracewalk/error.h>

TW_BEGIN_DECLS

/** A checker, or a tool that is written against include/gtreplay. */
struct tw_gpu_tool {
	/** A shared library if it has a slash or ends with ".so", and else a tool that ships. */
	const char *name;
	/** Its knobs, such as "--limit" and "5". */
	const char *const *words;
	size_t word_count;
};

/** Launches are numbered from 1. Both ends are included. */
struct tw_gpu_range {
	uint64_t first, last;
};

/** Later versions may add fields. */
struct tw_gpu_launch_info {
	uint64_t number;
	/** Safe to print. It lives until the function that is told of it returns. */
	const char *kernel;
	uint32_t groups[3];
	/** The hardware threads of a group, and the lanes of each. */
	uint32_t threads, lanes;
	/** Whether the options choose it. A replay does not run the others. */
	bool is_chosen;
	/** Its replay ran other instructions or left other bytes than its capture did. */
	bool differs;
	uint64_t instructions;
	/** The addresses and sizes of its buffers are known, as the checkers need for pointers. */
	bool has_buffers;
};

/** One access of a finding. Later versions may add fields. */
struct tw_gpu_site {
	/** "read", "write" or "atomic". */
	const char *kind;
	/** The work-item's global id, or UINT64_MAX. */
	uint64_t item[3];
	/**
	 * Its hardware thread and instruction, as a trace numbers them: that of the file that is
	 * replayed, or else that of a capture of the chosen launches.
	 */
	uint64_t thread, position;
	uint32_t lane;
	/** The instruction's offset in the kernel, and its text. */
	uint64_t offset;
	const char *instruction;
	/** NULL and 0 without debug information. `source` is the line's text, or NULL. */
	const char *file, *source;
	uint32_t line;
};

/** What a checker has found at one instruction, or pair, in a launch. Later versions may add
 * fields. */
struct tw_gpu_finding {
	/** "bounds", "races" or "uninit". */
	const char *checker;
	uint64_t launch;
	const char *kernel;
	/** The first wrong byte: whether it is of shared memory, and its address there. */
	bool is_shared;
	uint64_t address;
	/** That in words, such as "out[17]" or "shared+0x10". */
	const char *place;
	/** The argument that it is in or has run out of, or NULL. */
	const char *buffer;
	/** The size of that memory, or UINT64_MAX; and how far the byte is from its start. */
	uint64_t buffer_bytes;
	int64_t offset;
	/** The first wrong access; and the one that it races with, or NULL. */
	const struct tw_gpu_site *access, *earlier;
	/** How many accesses were wrong in that way, with the first. */
	uint64_t count;
	/** An earlier launch of the kernel had a finding at the same instructions. */
	bool is_repeat;
};

enum tw_gpu_flags {
	/** Have programs built with -g, so that reports and captures have source lines. */
	TW_GPU_DEBUG_INFO = 1 << 0,
};

/** Zero means the default everywhere. */
struct tw_gpu_options {
	/** sizeof(struct tw_gpu_options) */
	size_t size;
	/** "tgllp", which is also the default, "skl" or "acm-g10". */
	const char *device;
	/** The most that the threads of one launch may execute. By default there is no limit. */
	uint64_t max_instructions;
	/** Threads to share work-groups among; by default one a processor. Results do not change.
	 */
	uint64_t jobs;
	/** They see the chosen launches, on the calling thread. */
	const struct tw_gpu_tool *tools;
	size_t tool_count;
	/** A .tw file for the chosen launches, even one that fails. It is not made for none. */
	const char *output;
	/** If there are any, only kernels that match one of these shell patterns are chosen. */
	const char *const *kernels;
	size_t kernel_count;
	/** If there are any, only launches in one of these are chosen. */
	const struct tw_gpu_range *launches;
	size_t launch_count;
	/** Told the program's process id before it runs, for passing signals on. */
	void (*started)(void *context, int pid);
	/** Told of each launch once it has ended. */
	void (*on_launch)(void *context, const struct tw_gpu_launch_info *launch);
	/** Asked often, from any thread. True kills the program, or cancels the replay. */
	bool (*should_stop)(void *context);
	void *context;
	/** Any of enum tw_gpu_flags. */
	uint64_t flags;
	/** Told of a launch's findings before `on_launch` is. They live until it returns. */
	void (*on_finding)(void *context, const struct tw_gpu_finding *finding);
};

struct tw_gpu_result {
	/** The program's exit status, or 128 plus the signal that ended it. */
	int status;
	/** These include the driver's own kernels, which copy and fill buffers. */
	uint64_t launches, instructions;
	/** The time that the emulator spent in launches. */
	uint64_t running_ns;
};

/** Whether the tool of that name is built in, and reports to `on_finding` rather than printing. */
TW_API bool tw_gpu_is_checker(const char *name);

/**
 * Run @p argv, found through PATH, with Intel's OpenCL driver as its only one, and emulate the GPU
 * until that process ends. It is killed if the calling thread ends first.
 *
 * @p options may be NULL. Fails with TW_ERR_NOT_FOUND if there is no such program,
 * TW_ERR_CANNOT_RUN if it cannot be run, TW_ERR_USAGE for an unknown device or a tool that fails,
 * TW_ERR_UNSUPPORTED if a package is missing or a kernel needs what the emulator lacks or passes
 * the limit, TW_ERR_NO_MEMORY if a checker cannot remember a launch, and TW_ERR_FORMAT if a kernel
 * goes wrong. The program is then killed, since its driver would wait for ever.
 */
TW_API struct tw_error *tw_gpu_run(char *const argv[], const struct tw_gpu_options *options,
				   struct tw_gpu_result *out);

/**
 * Run the launches of a capture again. That needs neither the program nor the driver.
 *
 * Fails as tw_gpu_run() did at a launch that failed there, and with TW_ERR_FORMAT if @p path is no
 * capture. A damaged capture gives that too, after its whole launches have run.
 */
TW_API struct tw_error *tw_gpu_replay(const char *path, const struct tw_gpu_options *options,
				      struct tw_gpu_result *out);

TW_END_DECLS

#endif
