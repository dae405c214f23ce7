// An ordinary OpenCL program, which finds the longest Collatz sequence that starts below 10,000.
//
//   cc examples/opencl.c -lOpenCL -o opencl && tracewalk gpu run ./opencl
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 10000

static const char *source = "kernel void collatz(global uint *steps)\n"
			    "{\n"
			    "	uint count = 0;\n"
			    "	for (uint n = get_global_id(0); n > 1; count++)\n"
			    "		n = n % 2 ? 3 * n + 1 : n / 2;\n"
			    "	steps[get_global_id(0)] = count;\n"
			    "}\n";

static void check(cl_int status, const char *what)
{
	if (status == CL_SUCCESS)
		return;
	fprintf(stderr, "cannot %s: OpenCL error %d\n", what, status);
	exit(1);
}

int main(void)
{
	static cl_uint steps[COUNT];
	cl_platform_id platform;
	cl_device_id device;
	cl_int status;
	check(clGetPlatformIDs(1, &platform, NULL), "find a driver");
	check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find a device");
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
	check(status, "make a context");
	cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
	check(status, "make a queue");
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build the kernel");
	cl_kernel kernel = clCreateKernel(program, "collatz", NULL);
	cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof steps, NULL, NULL);
	check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer), "pass the buffer");
	check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ COUNT }, NULL, 0, NULL,
				     NULL),
	      "launch the kernel");
	check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof steps, steps, 0, NULL, NULL),
	      "read the results");
	int longest = 0;
	for (int i = 0; i < COUNT; i++)
		longest = steps[i] > steps[longest] ? i : longest;
	printf("%d takes %u steps\n", longest, steps[longest]);
	return 0;
}
