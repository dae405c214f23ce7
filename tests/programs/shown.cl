// What the tests of the tool interface watch: two groups of two threads, for run_kernel.c.
uint __builtin_IB_eu_id(void), __builtin_IB_eu_thread_id(void);
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define KERNEL __attribute__((intel_reqd_sub_group_size(16))) kernel void

// Each kind of access has a place in `out` and `in` to itself.
KERNEL accesses(global uint *out, global const uint *in) {
	local uint turned[32];
	int id = get_global_id(0), own = get_local_id(0);
	uint value = in[id];
	turned[own] = value;
	barrier(CLK_LOCAL_MEM_FENCE);
	if (value & 1)
		out[id] = turned[31 - own];
	vstore2((uint2)(value, id), 32 + id, out);
	((global uchar *)out)[768 + id] = value >> 8;
	atomic_xchg(out + 208 + id % 32, value ^ 5);
	intel_sub_group_block_write(out + 240, ~value);
}

KERNEL arithmetic(global uint *out, global const uint *in) {
	uint id = get_global_id(0), value = in[id], few[6];
	for (int i = 0; i < 6; i++)
		few[i] = in[id + i] * 3;
	for (uint round = value % 4; round; round--)
		value = value * 5 + in[round];
	half small = (short)value;
	out[id] = few[value % 6] + (uchar)value / 3 + as_uint(convert_float_rtp(value)) +
		  (int)(small * 0.25h) + get_sub_group_local_id() + min(value, 77u) +
		  (value & 2 ? in[0] : id);
}

uint fib(uint n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

KERNEL calls(global uint *out, global const uint *in) {
	out[get_global_id(0)] = fib(in[get_global_id(0)] % 3);
}

// Each thread writes where it is, as the compiler reads that from sr0 and r0.
__attribute__((intel_reqd_sub_group_size(8)))
kernel void places(global uint *out, global const uint *in) {
	if (!get_sub_group_local_id())
		vstore4((uint4)(__builtin_IB_eu_id() << 8 | __builtin_IB_eu_thread_id(),
				get_group_id(0), get_group_id(1), get_group_id(2)), 0, out);
}
