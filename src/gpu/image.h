// An image that a message uses.
#ifndef TW_GPU_IMAGE_H
#define TW_GPU_IMAGE_H

#include "gpu/surface.h"
#include "gpu/texel.h"

// Which bits of an offset in a tile are those of the byte's column, row and layer. A linear image
// has tiles of one byte.
struct tw_gpu_tile {
	uint16_t columns, rows, layers;
};

struct tw_gpu_image {
	const struct tw_gpu_exchange *exchange;
	struct tw_gpu_surface_state state;
	const struct tw_gpu_format *format;
	size_t texel_bytes;
	struct tw_gpu_tile tile;
	// How many coordinates are within a layer. The next, if it is an array, is the layer.
	unsigned dimensions;
	// By coordinate. One that means nothing has the size 1.
	int64_t sizes[3];
	// A bit for each colour that is in the payload or the reply.
	unsigned colours;
};

// The lane's coordinate in the payload, or NULL if it is left out, which makes it 0.
const uint8_t *tw_gpu_coordinate(const struct tw_gpu_image *image, size_t lane, unsigned index);
// The texel must be inside the image.
struct tw_error *tw_gpu_read_texel(const struct tw_gpu_image *image, size_t lane,
				   const int64_t at[3], tw_gpu_lane colours[4]);
// Puts a lane's colours in the reply.
void tw_gpu_give_colours(const struct tw_gpu_image *image, size_t lane,
			 const tw_gpu_lane colours[4]);

// Carries out a message of the kind TW_GPU_SAMPLES.
struct tw_error *tw_gpu_sample(const struct tw_gpu_image *image);

#endif
