// Two queues on one context, which wait for each other and for the host. The two kernels have the
// same code. Prints the buffer's first element, ((5 * 3 + 1) * 3 + 2) * 3 + 3, and its last.
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define ITEMS 4096
#define CHECK(call) ((call) ? fprintf(stderr, "failed: %s\n", #call), exit(1) : (void)0)

static const char *source = "#define BODY (global int *a, int b) { a[get_global_id(0)] = "
			    "a[get_global_id(0)] * 3 + b; }\n"
			    "kernel void first BODY\n"
			    "kernel void second BODY\n";

static cl_kernel prepare(cl_program program, const char *name, cl_mem buffer, cl_int added)
{
	cl_kernel kernel = clCreateKernel(program, name, NULL);
	CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
	CHECK(clSetKernelArg(kernel, 1, sizeof added, &added));
	return kernel;
}

int main(void)
{
	static cl_int result[ITEMS];
	const size_t items = ITEMS, too_many = 1 << 20;
	cl_platform_id platform;
	cl_device_id device;
	CHECK(clGetPlatformIDs(1, &platform, NULL));
	CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
	cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	cl_command_queue one = clCreateCommandQueue(context, device, 0, NULL);
	cl_command_queue other = clCreateCommandQueue(context, device, 0, NULL);
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
	cl_mem buffer = clCreateBuffer(context, 0, sizeof result, NULL, NULL);
	cl_event gate = clCreateUserEvent(context, NULL), done[2];
	CHECK(clEnqueueFillBuffer(one, buffer, &(cl_int){ 5 }, 4, 0, sizeof result, 0, NULL, NULL));
	CHECK(!clEnqueueNDRangeKernel(one, prepare(program, "second", buffer, 9), 1, NULL,
				      &too_many, &too_many, 0, NULL, NULL));
	CHECK(clEnqueueNDRangeKernel(one, prepare(program, "first", buffer, 1), 1, NULL, &items,
				     NULL, 1, &gate, done));
	CHECK(clEnqueueNDRangeKernel(other, prepare(program, "second", buffer, 2), 1, NULL, &items,
				     NULL, 1, done, done + 1));
	CHECK(clEnqueueTask(one, prepare(program, "first", buffer, 3), 1, done + 1, NULL));
	CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
	CHECK(clEnqueueReadBuffer(one, buffer, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
	printf("%d %d\n", result[0], result[ITEMS - 1]);
	return 0;
}
