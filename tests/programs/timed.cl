// The benchmark's kernels, for run_kernel.c.
#define SIDE 128
#define GROUP 256

kernel void product(global float *out, global const float *in) {
	int row = get_global_id(0) / SIDE, column = get_global_id(0) % SIDE;
	float sum = 0;
	for (int k = 0; k < SIDE; k++)
		sum += in[row * SIDE + k] * in[(SIDE + k) * SIDE + column];
	out[get_global_id(0)] = sum;
}

kernel void reduction(global int *out, global const int *in) {
	local int sums[GROUP];
	int id = get_local_id(0);
	sums[id] = in[get_global_id(0)] >> 8;
	for (int step = get_local_size(0) / 2; step; step /= 2) {
		barrier(CLK_LOCAL_MEM_FENCE);
		if (id < step)
			sums[id] += sums[id + step];
	}
	if (!id)
		out[get_group_id(0)] = sums[0];
}

kernel void mandelbrot(global int *out, global const int *in) {
	float a = get_global_id(0) % SIDE * (3.0f / SIDE) - 2;
	float b = get_global_id(0) / SIDE * (3.0f / SIDE) - 1.5f;
	float x = 0, y = 0;
	int round = 0;
	for (; round < 256 && x * x + y * y <= 4; round++) {
		float next = x * x - y * y + a;
		y = 2 * x * y + b;
		x = next;
	}
	out[get_global_id(0)] = round;
}
