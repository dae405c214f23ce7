// What the OpenCL layer has told of launches, found again by their code. A zeroed set is empty.
#ifndef TW_GPU_NAMES_H
#define TW_GPU_NAMES_H

#include "base/map.h"
#include "gpu/facts.h"
#include "isa/gen.h"

struct tw_gpu_names {
	// By a hash of the code, its latest launch; by their own text; and by their number.
	struct tw_map by_code, by_text, by_build;
	TW_VEC(const char *) texts;
	TW_VEC(struct tw_gpu_build {
		struct tw_bytes binary, source;
		const char *path;
	}) builds;
	// Launches that have been announced and have not come, oldest first; and those of by_code.
	TW_VEC(struct tw_gpu_awaited {
		uint64_t hash;
		uint32_t size_bytes;
		// Numbers from 1. There may be no build.
		uint32_t name, build;
		struct tw_buffer sizes;
	}) awaited,
		latest;
	struct tw_gpu_facts facts;
	struct tw_arena arena;
};

// Takes the data of a TW_TBX_KERNEL_NAME.
struct tw_error *tw_gpu_names_add(struct tw_gpu_names *names, struct tw_bytes message);
// Gives the launch its name, and its facts, which last until the next call. Code that has no name
// gets one from its hash.
struct tw_error *tw_gpu_names_find(struct tw_gpu_names *names, struct tw_bytes code,
				   struct tw_gpu_memory *memory, struct tw_gpu_launch *launch);
void tw_gpu_names_deinit(struct tw_gpu_names *names);

#endif
