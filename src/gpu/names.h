// The names of kernels, by their code. A zeroed set is empty.
#ifndef TW_GPU_NAMES_H
#define TW_GPU_NAMES_H

#include "base/map.h"
#include "gpu/launch.h"
#include "isa/gen.h"

struct tw_gpu_names {
	// By their code's hash and size, and by their own text.
	struct tw_map by_code, by_text;
	TW_VEC(const char *) texts;
	// Launches that have been announced and have not come, oldest first.
	TW_VEC(struct tw_gpu_awaited {
		uint64_t hash;
		uint32_t size_bytes;
		uint32_t name;
	}) awaited;
	struct tw_arena arena;
};

// Takes the data of a TW_TBX_KERNEL_NAME.
struct tw_error *tw_gpu_names_add(struct tw_gpu_names *names, struct tw_bytes message);
// Code that has no name gets one from its hash.
struct tw_error *tw_gpu_names_find(struct tw_gpu_names *names, struct tw_bytes code,
				   struct tw_gpu_launch *launch);
void tw_gpu_names_deinit(struct tw_gpu_names *names);

// A copy that tools can print as it is: what could act on a terminal becomes a question mark.
const char *tw_gpu_name_copy(struct tw_arena *arena, const char *name);

#endif
