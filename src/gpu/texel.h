// The formats of images.
#ifndef TW_GPU_TEXEL_H
#define TW_GPU_TEXEL_H

#include "gpu/lanes.h"

#define TW_GPU_MAX_TEXEL_BYTES 16

enum tw_gpu_channel_kind {
	TW_GPU_UNORM,
	TW_GPU_SNORM,
	TW_GPU_SINT,
	TW_GPU_UINT,
	TW_GPU_FLOAT,
	TW_GPU_SRGB,
};

struct tw_gpu_format {
	// The hardware's.
	uint16_t number;
	uint8_t kind, channel_bytes;
	// The channels as they lie in memory: of rgba, or l for luminance, or i for intensity.
	char order[5];
};

// NULL if the emulator lacks it.
const struct tw_gpu_format *tw_gpu_format_find(unsigned number);

static inline bool tw_gpu_format_is_whole(const struct tw_gpu_format *format)
{
	return format->kind == TW_GPU_SINT || format->kind == TW_GPU_UINT;
}

// The first of red, green, blue and alpha that a stored channel gives.
unsigned tw_gpu_colour_of(const struct tw_gpu_format *format, unsigned channel);

// Colours are red, green, blue and alpha, as integers or else as floats.
void tw_gpu_texel_decode(const struct tw_gpu_format *format, const uint8_t *texel,
			 tw_gpu_lane colours[4]);
// What a texel that was stored with these colours would give, if nothing were rounded.
void tw_gpu_texel_restrict(const struct tw_gpu_format *format, tw_gpu_lane colours[4]);
// The bits of one channel.
uint32_t tw_gpu_channel_encode(const struct tw_gpu_format *format, tw_gpu_lane colour);

#endif
