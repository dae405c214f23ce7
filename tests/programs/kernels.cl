// Kernels for run_kernel.c, with SIDE * SIDE work-items in groups of GROUP. The input is random
// bits. WIDTH is the SIMD width to ask Intel's compiler for.
#ifdef WIDTH
#define KERNEL(name, type) \
	__attribute__((intel_reqd_sub_group_size(WIDTH))) \
	kernel void name(global type *out, global const uint *in)
#else
#define KERNEL(name, type) kernel void name(global type *out, global const uint *in)
#endif
#define ID ((int)get_global_id(0))
#define LOCAL ((int)get_local_id(0))
#define ITEMS (SIDE * SIDE)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

// From 1 to 2.
float real(uint bits) { return as_float(bits >> 9 | 0x3f800000); }

KERNEL(product, float) {
	float sum = 0;
	for (int k = 0; k < SIDE; k++)
		sum += real(in[ID / SIDE * SIDE + k]) * real(in[k * SIDE + ID % SIDE]);
	out[ID] = sum;
}

KERNEL(stencil, float) {
	float sum = 0;
	for (int y = -1; y <= 1; y++)
		for (int x = -1; x <= 1; x++)
			sum += real(in[clamp(ID / SIDE + y, 0, SIDE - 1) * SIDE +
				       clamp(ID % SIDE + x, 0, SIDE - 1)]);
	out[ID] = sum / 9;
}

KERNEL(functions, float) {
	float x = real(in[ID]);
	out[ID] = sqrt(x) + exp(x) + log(x) + sin(x) + pow(x, 1.7f) + rsqrt(x) + rint(9 * x) +
		  floor(5 * x) + ceil(3 * x) + trunc(7 * x) + fmin(x, 1.5f) + 1 / x;
}

KERNEL(reduction, uint) {
	local uint sums[GROUP];
	sums[LOCAL] = in[ID];
	for (int step = GROUP / 2; step; step /= 2) {
		SYNC;
		if (LOCAL < step)
			sums[LOCAL] += sums[LOCAL + step];
	}
	if (!LOCAL)
		out[get_group_id(0)] = sums[0];
}

KERNEL(scan, uint) {
	local uint sums[GROUP];
	sums[LOCAL] = in[ID];
	for (int step = 1; step < GROUP; step *= 2) {
		SYNC;
		uint before = LOCAL >= step ? sums[LOCAL - step] : 0;
		SYNC;
		sums[LOCAL] += before;
	}
	out[ID] = sums[LOCAL];
}

KERNEL(sort, int) {
	local int keys[GROUP];
	keys[LOCAL] = in[ID];
	for (int size = 2; size <= GROUP; size *= 2)
		for (int step = size / 2; step; step /= 2) {
			SYNC;
			int own = keys[LOCAL], other = keys[LOCAL ^ step];
			SYNC;
			keys[LOCAL] = !(LOCAL & size) == !(LOCAL & step) ? min(own, other)
									 : max(own, other);
		}
	out[ID] = keys[LOCAL];
}

KERNEL(histogram, uint) {
	local uint bins[GROUP];
	bins[LOCAL] = 0;
	SYNC;
	atomic_inc(&bins[in[ID] % GROUP]);
	SYNC;
	atomic_add(&out[LOCAL], bins[LOCAL]);
	atomic_max(&out[GROUP], in[ID]);
	atomic_min((global int *)&out[GROUP + 1], (int)in[ID]);
	atomic_xor(&out[GROUP + 2], in[ID]);
}

KERNEL(divergent, uint) {
	uint n = in[ID] % 1000, count = 0;
	for (int round = 0; round < 200; round++) {
		if (n < 2)
			break;
		if (n % 2 == 0) {
			n /= 2;
			continue;
		}
		for (uint bits = n; bits & 2; bits >>= 1)
			count += in[bits % ITEMS] & 7;
		n = 3 * n + 1;
		if (count > 60)
			goto done;
	}
	count += 1000;
done:
	out[ID] = count;
}

KERNEL(integers, uint) {
	uint a = in[ID], b = in[ID ^ 1];
	long wide = upsample((int)a, b) * (long)b / (b >> 7 | 1) - ((ulong)a << (b & 63));
	out[ID] = mul_hi(a, b) + mul_hi((int)a, (int)b) + add_sat((int)a, (int)b) + sub_sat(a, b) +
		  rotate(a, b) + clz(a >> (b & 31)) + popcount(b) + abs_diff((short)a, (short)b) +
		  rhadd((uchar)a, (uchar)b) + (int)a / (int)(b >> 9 | 1) + a % (b >> 20 | 1) +
		  convert_char_sat((int)a >> 23) + (uint)wide + (uint)(wide >> 32);
}

KERNEL(rounding, uint) {
	float x = as_float(in[ID] & 0xc7ffffff);
	ushort halves[2];
	vstore_half_rte(x, 0, (private half *)halves);
	vstore_half_rtz(x, 1, (private half *)halves);
	out[ID] = as_uint(convert_float_rtp(in[ID])) + 3 * as_uint(convert_float_rtn(in[ID])) +
		  5 * as_uint(convert_float_rtz((int)in[ID])) + 7 * convert_short_sat_rte(x) +
		  11 * halves[0] + 13 * halves[1];
}

KERNEL(private_arrays, uint) {
	uint few[6], many[300];
	for (int i = 0; i < 300; i++)
		many[i] = in[(ID + i) % ITEMS];
	for (int i = 0; i < 6; i++)
		few[i] = many[in[ID ^ i] % 300];
	out[ID] = few[in[ID] % 6];
}

// More values are live at once than there are registers.
KERNEL(spills, uint) {
	uint values[140], sum = 0;
	__attribute__((opencl_unroll_hint)) for (int i = 0; i < 140; i++)
		values[i] = in[(ID + i) % ITEMS];
	for (int round = in[ID] & 3; round >= 0; round--)
		__attribute__((opencl_unroll_hint)) for (int i = 0; i < 140; i++)
			sum += values[i] = values[i] * 3 + sum;
	out[ID] = sum;
}

// Each work-item has a word to itself, so the order does not matter.
#define ALL_ATOMICS(f, space, type, signed_type, p, a, b) ({ \
	type sum = f##add(p, a); \
	sum = sum * 3 + f##sub(p, b); \
	sum = sum * 3 + f##inc(p); \
	sum = sum * 3 + f##xor(p, b); \
	sum = sum * 3 + f##dec(p); \
	sum = sum * 3 + f##min(p, a); \
	sum = sum * 3 + f##or(p, a & b); \
	sum = sum * 3 + f##max(p, b); \
	sum = sum * 3 + f##and(p, a | b); \
	sum = sum * 3 + f##min((space signed_type *)p, (signed_type)(a * 5)); \
	sum = sum * 3 + f##max((space signed_type *)p, (signed_type)(b * 5)); \
	sum = sum * 3 + f##xchg(p, a & 1); \
	sum = sum * 3 + f##cmpxchg(p, b & 1, a); \
	sum * 3 + f##add(p, b); })

KERNEL(atomics, uint) {
	local uint words[GROUP];
	uint a = in[ID], b = in[ID ^ 1];
	words[LOCAL] = b;
	uint near = ALL_ATOMICS(atomic_, local, uint, int, (words + LOCAL), b, a);
	uint far = ALL_ATOMICS(atomic_, global, uint, int, (out + ID), a, b);
	atomic_xchg(out + ID, near * 7 + far);
}

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
KERNEL(wide_atomics, ulong) {
	if (ID >= ITEMS / 2)
		return;
	ulong a = upsample(in[ID], in[ID + 1]), b = upsample(in[ID + 2], in[ID + 3]);
	ulong sum = ALL_ATOMICS(atom_, global, ulong, long, (out + ID), a, b);
	out[atom_xchg(out + ID, 0) == 77 ? 0 : ID] = sum;
}

// The order of the tickets differs, and their sum does not.
KERNEL(tickets, uint) {
	volatile uint spare[9];
	for (int i = 0; i < 9; i++)
		spare[i] = 0;
	vstore4(vload4(0, in + ID / 2), 0, (uint *)spare + ID % 4);
	uint4 back = vload4(0, (uint *)spare + in[ID] % 4);
	atomic_add(out + 1, atomic_add(out, 3));
	atomic_add(out + 2, back.x + back.y * back.z + back.w + spare[4]);
}

// Loads and stores of each size, by lane and for a whole thread.
KERNEL(sizes, uint) {
	global const uchar *bytes = (global const uchar *)in;
	uint at = in[ID] % 100, same = in[get_group_id(0)] % 20;
	uint4 four = vload4(0, in + at);
	uint8 block = ((global const uint8 *)in)[same];
	ulong2 wide = ((global const ulong2 *)in)[at / 2] + ((global const ulong *)in)[at];
	uint sum = bytes[at] + 3 * ((global const ushort *)in)[at + 1] +
		   as_uint(vload4(0, bytes + at + 9)) + four.x + four.y * four.z + four.w +
		   block.s0 + block.s1 * block.s2 + block.s3 + block.s4 * block.s5 + block.s6 +
		   block.s7 + (wide.x >> 9) + (wide.y >> 7);
	global uint *own = out + ID / 16 * 16;
	switch (ID % 16) {
	case 0: ((global uchar *)own)[at % 4] = sum; break;
	case 1: ((global ushort *)own)[2 + at % 2] = sum; break;
	case 2: vstore4(as_uchar4(sum), 0, (global uchar *)(own + 2) + at % 4); break;
	case 3: ((global ulong *)own)[2] = wide.x + sum; break;
	case 4: vstore2((uint2)(sum, at), 3, own); break;
	case 5: vstore4(four + sum, 2, own); break;
	case 6: own[12] = sum; break;
	}
}

KERNEL(bits, uint) {
	uint a = in[ID], b = in[ID ^ 1], reversed = 0;
	for (int i = 0; i < 32; i++)
		reversed |= (a >> i & 1) << (31 - i);
	atomic_xchg(out + ID, ~a);
	out[ID] += reversed + 3 * bitselect(a, b, 0xff0u) + 5 * ((int)(a << 7) >> 20) +
		  7 * rhadd((short)a, (short)b) + 13 * clz((int)a ^ (int)a >> 31) +
		  17 * ((ushort)a / (ushort)(b | 1)) + 19 * ((short)a % (short)(b | 1));
}

KERNEL(natives, float) {
	float x = real(in[ID]), whole;
	out[ID] = 4000 + native_sin(x) + native_cos(x) + native_log2(x) + native_powr(x, x) +
		  native_divide(3, x) + fract(9 * x, &whole);
}
