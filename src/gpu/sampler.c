// Addressing and filtering, by the formulas of section 8.2 of the OpenCL 1.2 specification.
#include "gpu/image.h"

#include <math.h>

#define BORDER (-1)

enum addressing {
	REPEAT,
	MIRROR,
	CLAMP_TO_EDGE,
	CLAMP_TO_BORDER = 4,
};

struct sampler {
	bool is_linear, is_normalised;
	uint8_t addressing[3];
	tw_gpu_lane border[4];
};

// The two texels that a coordinate lies between, and the weight of the second.
struct span {
	int64_t texels[2];
	float weight;
};

static struct tw_error *read_sampler(const struct tw_gpu_image *image, struct sampler *out)
{
	const struct tw_gpu_exchange *exchange = image->exchange;
	const struct tw_gpu_group *group = exchange->thread->group;
	uint64_t base = group->launch->dynamic_base;
	uint32_t words[4], table = group->launch->samplers;
	if (exchange->message->has_header)
		table = (uint32_t)tw_load(exchange->payload + 12, 4) & ~31u;
	TW_TRY(tw_gpu_read(group->memory, TW_GPU_PROCESS,
			   base + table + exchange->message->sampler * sizeof words, words,
			   sizeof words));
	*out = (struct sampler){
		.is_linear = (words[0] >> 17 & 7) && !tw_gpu_format_is_whole(image->format),
		.is_normalised = !(words[3] >> 10 & 1),
		.addressing = { words[3] >> 6 & 7, words[3] >> 3 & 7, words[3] & 7 },
	};
	bool has_border = false;
	for (unsigned i = 0; i < image->dimensions; i++) {
		has_border |= out->addressing[i] == CLAMP_TO_BORDER;
		if (out->addressing[i] > CLAMP_TO_EDGE && out->addressing[i] != CLAMP_TO_BORDER)
			return tw_error_new(TW_ERR_UNSUPPORTED,
					    "the sampler has an addressing mode that OpenCL lacks");
	}
	if (has_border)
		TW_TRY(tw_gpu_read(group->memory, TW_GPU_PROCESS, base + (words[2] & 0xffffc0),
				   out->border, sizeof out->border));
	tw_gpu_texel_restrict(image->format, out->border);
	return NULL;
}

// Far outside any image, if it is not exact.
static int64_t as_index(float whole)
{
	return isnan(whole) ? 0 : (int64_t)TW_MIN(TW_MAX(whole, -0x1p40f), 0x1p40f);
}

static struct span find_span(const struct sampler *sampler, enum addressing addressing,
			     float coordinate, int64_t size)
{
	if (sampler->is_normalised && addressing == REPEAT)
		coordinate -= floorf(coordinate);
	else if (sampler->is_normalised && addressing == MIRROR)
		coordinate = fabsf(coordinate - 2 * tw_gpu_nearest_even(coordinate / 2));
	coordinate *= sampler->is_normalised ? (float)size : 1;
	coordinate -= sampler->is_linear ? 0.5f : 0;
	float below = floorf(coordinate);
	struct span span = { .weight = sampler->is_linear && isfinite(below) ? coordinate - below
									     : 0 };
	for (int i = 0; i < 2; i++) {
		int64_t texel = as_index(below) + i;
		span.texels[i] = texel >= 0 && texel < size      ? texel
				 : addressing == REPEAT          ? (texel % size + size) % size
				 : addressing == CLAMP_TO_BORDER ? BORDER
				 : texel < 0                     ? 0
								 : size - 1;
	}
	return span;
}

// The texels are the corners of a box. One of no weight is not read, so a lone one keeps its bits.
static struct tw_error *filter(const struct tw_gpu_image *image, const struct sampler *sampler,
			       size_t lane, const struct span spans[3], tw_gpu_lane out[4])
{
	unsigned sides = 0;
	double sums[4] = { 0 };
	for (unsigned i = 0; i < 3; i++)
		sides |= (unsigned)(spans[i].weight != 0) << i;
	for (unsigned corner = 0; corner <= sides; corner++) {
		int64_t at[3];
		double weight = 1;
		for (unsigned i = 0; i < 3; i++) {
			at[i] = spans[i].texels[corner >> i & 1];
			weight *= corner >> i & 1 ? spans[i].weight : 1.0 - spans[i].weight;
		}
		if (corner & ~sides)
			continue;
		if (at[0] == BORDER || at[1] == BORDER || at[2] == BORDER)
			memcpy(out, sampler->border, sizeof sampler->border);
		else
			TW_TRY(tw_gpu_read_texel(image, lane, at, out));
		for (unsigned i = 0; i < 4; i++)
			sums[i] += weight * out[i].real;
	}
	for (unsigned i = 0; sides && i < 4; i++)
		out[i].real = (float)sums[i];
	return NULL;
}

struct tw_error *tw_gpu_sample(const struct tw_gpu_image *image)
{
	struct sampler sampler;
	TW_TRY(read_sampler(image, &sampler));
	for (uint32_t mask = image->exchange->mask; mask; mask &= mask - 1) {
		size_t lane = (size_t)__builtin_ctz(mask);
		struct span spans[3] = { 0 };
		tw_gpu_lane colours[4];
		for (unsigned i = 0; i < 3; i++) {
			const uint8_t *given = tw_gpu_coordinate(image, lane, i);
			float coordinate =
				(tw_gpu_lane){ given ? (uint32_t)tw_load(given, 4) : 0 }.real;
			int64_t layer = as_index(tw_gpu_nearest_even(coordinate));
			if (i < image->dimensions)
				spans[i] = find_span(&sampler, sampler.addressing[i], coordinate,
						     image->sizes[i]);
			else
				spans[i].texels[0] = TW_MIN(TW_MAX(layer, 0), image->sizes[i] - 1);
		}
		TW_TRY(filter(image, &sampler, lane, spans, colours));
		tw_gpu_give_colours(image, lane, colours);
	}
	return NULL;
}
