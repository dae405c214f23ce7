// Tools that are written against the GTReplay interface: loading them, and calling them safely.
#ifndef TW_GPU_GTREPLAY_TOOLS_H
#define TW_GPU_GTREPLAY_TOOLS_H

#include "base/buffer.h"
#include "gpu/kernel.h"
#include <gtreplay/gtreplay_client.h>
#include <tracewalk/gpu.h>

struct tw_tool_hook {
	GTReplayKernelCallback *call;
	uint32_t tool;
};

typedef TW_VEC(struct tw_tool_hook) tw_tool_hooks;

// A zeroed set is empty.
struct tw_tools {
	// What dlopen() gave.
	TW_VEC(void *) loaded;
	tw_tool_hooks builds, completions;
	struct tw_arena arena;
};

struct tw_error *tw_tools_load(struct tw_tools *tools, const struct tw_gpu_tool *tool);
void tw_tools_deinit(struct tw_tools *tools);

// Calls something that calls a tool. If the tool fails, the rest of that call is left out.
struct tw_error *tw_tools_guard(void (*call)(void *context), void *context);
// For the interface's functions, which cannot return an error. Takes it over; NULL does nothing.
void tw_tools_raise(struct tw_error *error);

// As tw_gpu_launch_run(), with the tools' callbacks.
struct tw_error *tw_tools_run(const struct tw_tools *tools, const struct tw_gpu_launch *launch,
			      const struct tw_gpu_settings *settings, struct tw_gpu_memory *memory,
			      uint64_t *instructions);

#endif
