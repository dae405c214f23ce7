// The state that describes a buffer, an image or scratch space.
#ifndef TW_GPU_SURFACE_H
#define TW_GPU_SURFACE_H

#include "gpu/send.h"

enum tw_gpu_surface_kind {
	TW_GPU_1D,
	TW_GPU_2D,
	TW_GPU_3D,
	TW_GPU_BUFFER = 4,
	TW_GPU_SCRATCH = 6,
	TW_GPU_NULL_SURFACE,
};

struct tw_gpu_surface_state {
	uint64_t base;
	// Width, height and depth. A buffer has just a width, which is in its elements.
	uint64_t sizes[3];
	// From one row or element to the next, and from one layer to the next.
	uint32_t pitch_bytes, layer_rows;
	uint16_t format;
	uint8_t kind, tiling;
	bool is_array, has_levels;
	// For red, green, blue and alpha: 0 or 1 for that value, or from 4 for one of those.
	uint8_t selects[4];
};

// That of the surface which the message names.
struct tw_error *tw_gpu_read_surface(const struct tw_gpu_group *group,
				     const struct tw_gpu_message *message,
				     struct tw_gpu_surface_state *out);

#endif
