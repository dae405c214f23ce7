// What differs from one GPU to another.
#ifndef TW_GPU_MODEL_H
#define TW_GPU_MODEL_H

#include "base/error.h"

struct tw_gpu_model {
	// Ours, and the driver's.
	const char *name, *family;
	// The numbers that the disassembler and the tool API have for it.
	uint32_t platform, tool_model;
	// How many of each are in the one before. Without dual subslices there is one to a slice.
	uint32_t slices, duals, subslices, units, threads;
	// The most threads of a work-group.
	uint32_t group_threads;
	// Whether a thread loads its own payload, and whether its scratch space is a surface.
	bool loads_payload, has_scratch_surface;
	// Whether images have the layouts Tile4 and Tile64 in place of Y tiles.
	bool has_tile_4;
	// What else the driver needs in its environment, ending with NULL.
	const char *settings[6];
};

// NULL gives the default.
struct tw_error *tw_gpu_model_find(const char *name, const struct tw_gpu_model **out);
// NULL if there is none.
const struct tw_gpu_model *tw_gpu_model_of_tool(uint32_t tool_model);

#endif
