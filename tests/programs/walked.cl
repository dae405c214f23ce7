// Kernels whose every value a test can work out. Tests find lines by their comments.

// Lanes part by their input.
__attribute__((intel_reqd_sub_group_size(16))) kernel void parting(global uint *out, global uint *in)
{
	uint id = get_global_id(0), value = in[id];
	if (value & 1)                                         // decides
		for (uint i = 0; i < (value >> 8 & 7) + 1; i++)
			atomic_add(&out[id], value >> 16);     // odd
	if (value == 0x12345)
		atomic_inc(&out[0]);                           // never
}

// Each value goes to another thread of its group through shared memory.
__attribute__((intel_reqd_sub_group_size(16))) kernel void mirror(global uint *out, global uint *in)
{
	local uint tile[GROUP];
	uint id = get_global_id(0), own = get_local_id(0);
	tile[own] = in[id] ^ 0x5a5a;                           // makes
	barrier(CLK_LOCAL_MEM_FENCE);
	out[id] = tile[GROUP - 1 - own];                       // stores
}

// Work-item 137 takes the root of a negative number.
__attribute__((intel_reqd_sub_group_size(16))) kernel void spoiled(global float *out, global uint *in)
{
	uint id = get_global_id(0);
	float sum = native_sqrt((float)abs((int)id - 137) - 0.5f); // root
	for (uint i = 0; i < (in[0] & 7) + 20; i++)
		sum = sum * 0.5f + (float)(in[i] & 15);        // carries
	out[id] = sum;                                         // keeps
}

// Neighbouring lanes read from different cache lines.
__attribute__((intel_reqd_sub_group_size(16))) kernel void strided(global uint *out, global uint *in)
{
	uint id = get_global_id(0);
	uint value = in[id * 16 % 256];                        // gathers
	out[id] = value;                                       // streams
}

// The ids, for launches of several dimensions.
kernel void places(global uint *out, global uint *in)
{
	size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
	out[(z * get_global_size(1) + y) * get_global_size(0) + x] = x | y << 8 | z << 16;
}

// Long enough for a group to have many checkpoints.
kernel void churn(global uint *out, global uint *in)
{
	local uint tile[GROUP];
	uint id = get_global_id(0), own = get_local_id(0), value = in[id];
	for (uint round = 0; round < 900; round++) {
		tile[own] = value;
		barrier(CLK_LOCAL_MEM_FENCE);
		value = value * 1664525 + tile[(own + value) % GROUP]; // mixes
		barrier(CLK_LOCAL_MEM_FENCE);
		if (value & 4)
			out[id] += value;
	}
}
