// Kernels for images.py. Each work-item has a coordinate, and gives or takes one colour.
#define ID get_global_id(0)
#define READ(name, type, f, coordinate, parts) \
	kernel void name(read_only type image, sampler_t sampler, global coordinate##4 *at, \
			 global uint4 *out) { \
		out[ID] = as_uint4(read_image##f(image, sampler, at[ID].parts)); }
#define LOAD(name, type, f, parts) \
	kernel void name(read_only type image, global int4 *at, global uint4 *out) { \
		out[ID] = as_uint4(read_image##f(image, at[ID].parts)); }
#define WRITE(name, type, f, colour, parts) \
	kernel void name(write_only type image, global int4 *at, global colour *in) { \
		write_image##f(image, at[ID].parts, in[ID]); }
#define UNSAMPLED(kind, parts) \
	LOAD(load_f_##kind, image##kind##_t, f, parts) \
	WRITE(write_f_##kind, image##kind##_t, f, float4, parts)
#define ALL(kind, parts) \
	UNSAMPLED(kind, parts) READ(sample_##kind, image##kind##_t, f, float, parts)

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
ALL(1d, x)
ALL(1d_array, xy)
ALL(2d, xy)
ALL(2d_array, xyzw)
ALL(3d, xyzw)
UNSAMPLED(1d_buffer, x)
READ(read_f, image2d_t, f, int, xy)
READ(read_i, image2d_t, i, int, xy)
READ(read_ui, image2d_t, ui, int, xy)
WRITE(write_i_2d, image2d_t, i, int4, xy)
WRITE(write_ui_2d, image2d_t, ui, uint4, xy)

// The sampler is the kernel's own, and only some colours are asked for.
kernel void green_and_alpha(read_only image2d_t image, global float4 *at, global float4 *out) {
	const sampler_t sampler =
		CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR;
	out[ID] = (float4)(read_imagef(image, sampler, at[ID].xy).yw, get_image_width(image),
			   get_image_height(image));
}

#ifdef cl_intel_subgroups
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void halves(read_only image2d_t image, global int4 *at, global float4 *out) {
	out[ID] = convert_float4(read_imageh(image, at[ID].xy));
}

// Each sub-group swaps two rows of eight words.
__attribute__((intel_reqd_sub_group_size(8)))
kernel void blocks(read_only image2d_t from, write_only image2d_t to) {
	int2 at = (int2)(ID / 8 % 2 * 32, ID / 16 * 2);
	intel_sub_group_block_write2(to, at, intel_sub_group_block_read2(from, at).yx);
}
#endif
