// run-kernel SOURCE OPTIONS INPUT ITEMS GROUP KERNEL...
//
// Runs each kernel(out, in), where `in` holds the file INPUT and `out` starts as that many zeros,
// and saves `out` as KERNEL.out. The kernels take turns between two contexts, and each has a
// queue of its own. Prints the nanoseconds that the driver gives for each. ITEMS and GROUP may
// be X,Y,Z.
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_BYTES (1 << 22)
#define CHECK(call) ((call) ? fprintf(stderr, "failed: %s\n", #call), exit(1) : (void)0)

static char source[MOST_BYTES], input[MOST_BYTES], output[MOST_BYTES], zeros[MOST_BYTES];
static cl_device_id device;
static size_t size, items[3], group[3];

static size_t read_file(const char *path, char *bytes)
{
	FILE *file = fopen(path, "rb");
	CHECK(!file);
	size_t got = fread(bytes, 1, MOST_BYTES - 1, file);
	fclose(file);
	return got;
}

static void read_sizes(char *text, size_t sizes[3])
{
	for (int i = 0; i < 3; i++, text += *text == ',')
		sizes[i] = *text ? strtoul(text, &text, 10) : 1;
}

static cl_program build(cl_context context, const char *options)
{
	cl_program program =
		clCreateProgramWithSource(context, 1, &(const char *){ source }, NULL, NULL);
	if (!clBuildProgram(program, 1, &device, options, NULL, NULL))
		return program;
	clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof output, output, NULL);
	fputs(output, stderr);
	exit(1);
}

static void run(cl_context context, cl_program program, const char *name)
{
	cl_command_queue queue =
		clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
	cl_kernel kernel = clCreateKernel(program, name, NULL);
	cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, zeros, NULL);
	cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, input, NULL);
	cl_event event;
	cl_ulong start, end;
	CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &out));
	CHECK(clSetKernelArg(kernel, 1, sizeof(cl_mem), &in));
	CHECK(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, items, group, 0, NULL, &event));
	CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, size, output, 0, NULL, NULL));
	CHECK(clFinish(queue));
	CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start,
				      NULL));
	CHECK(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
	printf("%s %llu\n", name, (unsigned long long)(end - start));
	char path[256];
	snprintf(path, sizeof path, "%s.out", name);
	FILE *file = fopen(path, "wb");
	CHECK(!file || fwrite(output, 1, size, file) != size || fclose(file));
}

int main(int argc, char **argv)
{
	cl_platform_id platform;
	cl_context contexts[2] = { 0 };
	cl_program programs[2];
	CHECK(argc < 7);
	read_file(argv[1], source);
	size = read_file(argv[3], input);
	read_sizes(argv[4], items);
	read_sizes(argv[5], group);
	CHECK(clGetPlatformIDs(1, &platform, NULL));
	CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	for (int i = 6; i < argc; i++) {
		if (!contexts[i % 2]) {
			contexts[i % 2] = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
			programs[i % 2] = build(contexts[i % 2], argv[2]);
		}
		run(contexts[i % 2], programs[i % 2], argv[i]);
	}
	return 0;
}
