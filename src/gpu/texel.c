// Conversions are those of section 8.3 of the OpenCL 1.2 specification.
#include "gpu/texel.h"

#include <math.h>

const struct tw_gpu_format *tw_gpu_format_find(unsigned number)
{
	static const struct tw_gpu_format formats[] = {
		{ 0x000, TW_GPU_FLOAT, 4, "rgba" }, { 0x001, TW_GPU_SINT, 4, "rgba" },
		{ 0x002, TW_GPU_UINT, 4, "rgba" },  { 0x080, TW_GPU_UNORM, 2, "rgba" },
		{ 0x081, TW_GPU_SNORM, 2, "rgba" }, { 0x082, TW_GPU_SINT, 2, "rgba" },
		{ 0x083, TW_GPU_UINT, 2, "rgba" },  { 0x084, TW_GPU_FLOAT, 2, "rgba" },
		{ 0x085, TW_GPU_FLOAT, 4, "rg" },   { 0x086, TW_GPU_SINT, 4, "rg" },
		{ 0x087, TW_GPU_UINT, 4, "rg" },    { 0x0c0, TW_GPU_UNORM, 1, "bgra" },
		{ 0x0c1, TW_GPU_SRGB, 1, "bgra" },  { 0x0c7, TW_GPU_UNORM, 1, "rgba" },
		{ 0x0c8, TW_GPU_SRGB, 1, "rgba" },  { 0x0c9, TW_GPU_SNORM, 1, "rgba" },
		{ 0x0ca, TW_GPU_SINT, 1, "rgba" },  { 0x0cb, TW_GPU_UINT, 1, "rgba" },
		{ 0x0cc, TW_GPU_UNORM, 2, "rg" },   { 0x0cd, TW_GPU_SNORM, 2, "rg" },
		{ 0x0ce, TW_GPU_SINT, 2, "rg" },    { 0x0cf, TW_GPU_UINT, 2, "rg" },
		{ 0x0d0, TW_GPU_FLOAT, 2, "rg" },   { 0x0d6, TW_GPU_SINT, 4, "r" },
		{ 0x0d7, TW_GPU_UINT, 4, "r" },     { 0x0d8, TW_GPU_FLOAT, 4, "r" },
		{ 0x0e3, TW_GPU_FLOAT, 4, "i" },    { 0x0e4, TW_GPU_FLOAT, 4, "l" },
		{ 0x0e5, TW_GPU_FLOAT, 4, "a" },    { 0x106, TW_GPU_UNORM, 1, "rg" },
		{ 0x107, TW_GPU_SNORM, 1, "rg" },   { 0x108, TW_GPU_SINT, 1, "rg" },
		{ 0x109, TW_GPU_UINT, 1, "rg" },    { 0x10a, TW_GPU_UNORM, 2, "r" },
		{ 0x10b, TW_GPU_SNORM, 2, "r" },    { 0x10c, TW_GPU_SINT, 2, "r" },
		{ 0x10d, TW_GPU_UINT, 2, "r" },     { 0x10e, TW_GPU_FLOAT, 2, "r" },
		{ 0x111, TW_GPU_UNORM, 2, "i" },    { 0x112, TW_GPU_UNORM, 2, "l" },
		{ 0x113, TW_GPU_UNORM, 2, "a" },    { 0x115, TW_GPU_FLOAT, 2, "i" },
		{ 0x116, TW_GPU_FLOAT, 2, "l" },    { 0x117, TW_GPU_FLOAT, 2, "a" },
		{ 0x140, TW_GPU_UNORM, 1, "r" },    { 0x141, TW_GPU_SNORM, 1, "r" },
		{ 0x142, TW_GPU_SINT, 1, "r" },     { 0x143, TW_GPU_UINT, 1, "r" },
		{ 0x144, TW_GPU_UNORM, 1, "a" },    { 0x145, TW_GPU_UNORM, 1, "i" },
		{ 0x146, TW_GPU_UNORM, 1, "l" },
	};
	for (size_t i = 0; i < TW_COUNT(formats); i++)
		if (formats[i].number == number)
			return &formats[i];
	return NULL;
}

unsigned tw_gpu_colour_of(const struct tw_gpu_format *format, unsigned channel)
{
	char name = format->order[channel];
	return name == 'g' ? 1 : name == 'b' ? 2 : name == 'a' ? 3 : 0;
}

void tw_gpu_texel_restrict(const struct tw_gpu_format *format, tw_gpu_lane colours[4])
{
	tw_gpu_lane given[4];
	memcpy(given, colours, sizeof given);
	memset(colours, 0, sizeof given);
	colours[3] =
		tw_gpu_format_is_whole(format) ? (tw_gpu_lane){ 1 } : (tw_gpu_lane){ .real = 1 };
	for (unsigned channel = 0; format->order[channel]; channel++) {
		unsigned first = tw_gpu_colour_of(format, channel);
		char name = format->order[channel];
		for (unsigned i = first; i < (name == 'i' ? 4 : name == 'l' ? 3 : first + 1); i++)
			colours[i] = given[first];
	}
}

static tw_gpu_lane decode_channel(const struct tw_gpu_format *format, uint32_t bits, bool is_alpha)
{
	uint32_t most = (uint32_t)tw_low_bits(8u * format->channel_bytes), sign = most / 2 + 1;
	tw_gpu_lane extended = { (bits ^ sign) - sign };
	double part = (double)bits / most;
	switch (format->kind) {
	case TW_GPU_SRGB:
		if (!is_alpha)
			part = part <= 0.04045 ? part / 12.92 : pow((part + 0.055) / 1.055, 2.4);
		return (tw_gpu_lane){ .real = (float)part };
	case TW_GPU_UNORM:
		return (tw_gpu_lane){ .real = (float)part };
	case TW_GPU_SNORM:
		return (tw_gpu_lane){ .real = fmaxf((float)extended.number / (float)(sign - 1),
						    -1) };
	case TW_GPU_SINT:
		return extended;
	default:
		return format->kind == TW_GPU_FLOAT && format->channel_bytes == 2
			       ? (tw_gpu_lane){ .real = tw_gpu_from_half(bits) }
			       : (tw_gpu_lane){ bits };
	}
}

void tw_gpu_texel_decode(const struct tw_gpu_format *format, const uint8_t *texel,
			 tw_gpu_lane colours[4])
{
	size_t size = format->channel_bytes;
	memset(colours, 0, 4 * sizeof *colours);
	for (unsigned channel = 0; format->order[channel]; channel++) {
		unsigned colour = tw_gpu_colour_of(format, channel);
		colours[colour] = decode_channel(
			format, (uint32_t)tw_load(texel + channel * size, size), colour == 3);
	}
	tw_gpu_texel_restrict(format, colours);
}

static uint32_t normalise(float real, float least, uint32_t most)
{
	float clamped = isnan(real) ? 0 : TW_MIN(TW_MAX(real, least), 1);
	return (uint32_t)(int32_t)tw_gpu_nearest_even(clamped * (float)most);
}

uint32_t tw_gpu_channel_encode(const struct tw_gpu_format *format, tw_gpu_lane colour)
{
	uint32_t most = (uint32_t)tw_low_bits(8u * format->channel_bytes);
	int32_t most_signed = (int32_t)(most / 2);
	switch (format->kind) {
	case TW_GPU_SRGB:
	case TW_GPU_UNORM:
		return normalise(colour.real, 0, most);
	case TW_GPU_SNORM:
		return normalise(colour.real, -1, most / 2);
	case TW_GPU_SINT:
		return (uint32_t)TW_MIN(TW_MAX(colour.number, -most_signed - 1), most_signed);
	case TW_GPU_UINT:
		return TW_MIN(colour.bits, most);
	default:
		return format->channel_bytes == 2 ? tw_gpu_to_half(colour.real) : colour.bits;
	}
}
