// Kernels for run_kernel.c, with ITEMS work-items in groups of GROUP, and buffers of ITEMS words.
// A name starts with the checker that must report the kernel, or with `clean`.
#define KERNEL(name) kernel void name(global uint *out, global const uint *in)
#define ID ((int)get_global_id(0))
#define LOCAL ((int)get_local_id(0))
#define ITEMS (SIDE * SIDE)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

KERNEL(bounds_write) {
	out[ID + 3] = in[ID];
}

KERNEL(bounds_atomic) {
	atomic_add(&out[ID + ID / 250 * 9], 1);
}

KERNEL(bounds_vector) {
	uint4 four = vload4(0, in + ID);
	out[ID] = four.x * four.y + four.z * four.w;
}

KERNEL(bounds_byte) {
	((global uchar *)out)[4 * ID + 4] = in[ID];
}

KERNEL(bounds_uniform) {
	uint last = in[get_group_id(0) + ITEMS - 3];
	out[ID] = last;
}

// The hardware gives a group a whole KiB.
KERNEL(bounds_shared) {
	local uint words[GROUP];
	words[LOCAL] = in[ID];
	SYNC;
	uint next = words[LOCAL + 1];
	out[ID] = next;
}

KERNEL(races_no_barrier) {
	local uint words[GROUP];
	words[LOCAL] = 0;
	SYNC;
	words[LOCAL ^ 32] = in[ID];
	uint other = words[(LOCAL + 7) % GROUP];
	out[ID] = other;
}

// The two work-items are always lanes of one hardware thread.
KERNEL(races_neighbours) {
	local uint words[GROUP];
	words[LOCAL] = in[ID];
	uint other = words[LOCAL ^ 1];
	out[ID] = other;
}

KERNEL(races_write_after_read) {
	local uint words[GROUP];
	words[LOCAL] = in[ID];
	SYNC;
	uint other = words[GROUP - 1 - LOCAL];
	words[LOCAL] = other + 1;
	SYNC;
	out[ID] = words[LOCAL ^ 5];
}

// The writer is also the first to read the word, and the other reader is its neighbour.
KERNEL(races_second_reader) {
	uint pair = out[ID / 2 * 2];
	out[ID] = pair + in[ID];
}

KERNEL(races_groups) {
	barrier(CLK_GLOBAL_MEM_FENCE);
	out[LOCAL] = in[ID];
}

KERNEL(races_one_instruction) {
	out[ID / 2] = in[ID];
}

KERNEL(races_reset_counter) {
	if (ID == 5)
		out[in[ID] % 2] = 7;
	barrier(CLK_GLOBAL_MEM_FENCE);
	atomic_add(&out[LOCAL], 1);
}

KERNEL(races_byte_of_word) {
	if (ID < GROUP)
		out[ID] = in[ID] | 0x100;
	if (ID == 200)
		((global uchar *)out)[ID + 1] = 0;
}

KERNEL(uninit_half) {
	local uint words[GROUP];
	if (LOCAL < 40)
		words[LOCAL] = in[ID];
	SYNC;
	out[ID] = words[GROUP - 1 - LOCAL];
}

KERNEL(uninit_later_group) {
	local uint words[GROUP];
	if (ID != 130)
		words[LOCAL] = in[ID];
	SYNC;
	out[ID] = words[LOCAL ^ 1];
}

KERNEL(uninit_byte) {
	local uint words[GROUP];
	((local ushort *)words)[2 * LOCAL] = in[ID];
	((local uchar *)words)[4 * LOCAL + 2] = in[ID] >> 16;
	SYNC;
	out[ID] = words[LOCAL ^ 1];
}

KERNEL(uninit_atomic) {
	local uint bins[GROUP];
	out[ID] = atomic_inc(&bins[LOCAL]);
}

KERNEL(clean_same_value) {
	out[ID % 3] = in[ID % 3];
}

KERNEL(clean_bytes) {
	local uchar bytes[GROUP];
	bytes[LOCAL] = in[ID];
	SYNC;
	((global uchar *)out)[ID] = bytes[LOCAL ^ 3];
	((global ushort *)out)[ITEMS + ID] = in[ID];
}

KERNEL(clean_global_barrier) {
	out[ID] = in[ID];
	barrier(CLK_GLOBAL_MEM_FENCE);
	uint other = out[ID ^ 33];
	barrier(CLK_GLOBAL_MEM_FENCE);
	out[ID] = other;
}

// In the next four, the compiler joins loads into one that reads more than they do.
KERNEL(clean_unwritten_gap) {
	local uchar bytes[4 * GROUP];
	volatile local uchar *own = bytes + 4 * LOCAL;
	own[0] = in[ID];
	own[3] = in[ID ^ 1];
	SYNC;
	local uchar *other = bytes + 4 * (LOCAL ^ 9);
	out[ID] = other[0] * other[3];
}

KERNEL(clean_uniform_gap) {
	local uint words[4 * GROUP];
	volatile local uint *own = words + 4 * LOCAL;
	own[0] = in[ID];
	own[2] = in[ID ^ 1];
	SYNC;
	local uint *same = words + 4 * get_group_id(0);
	out[ID] = same[0] * same[2];
}

KERNEL(clean_contested_gap) {
	global uint *four = out + ID / 4 * 4;
	if (ID % 4 == 1)
		four[1] = four[0] * four[3] + 1;
	if (ID % 4 == 2)
		four[2] = four[0] - four[3];
}

kernel void clean_block(global uint *out, constant uint *in) {
	constant uint *last = in + ITEMS - 3 - get_group_id(0);
	out[ID] = last[0] * last[1] + last[2];
}

kernel void bounds_block(global uint *out, constant uint *in) {
	constant uint *last = in + ITEMS - 2 - get_group_id(0);
	out[ID] = last[0] * last[1] + last[2];
}

// Through a pointer, this ends the launch, so it comes last.
KERNEL(bounds_read_before) {
	uint before = in[ID - 2];
	out[ID] = before;
}
