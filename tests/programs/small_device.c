// To preload. The device seems to have one compute unit, and to take buffers of only
// SMALL_DEVICE_BYTES and groups of 32, so that a benchmark which sizes its work by those is short.
#define _GNU_SOURCE 1
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
		       void *param_value, size_t *param_value_size_ret)
{
	__typeof__(clGetDeviceInfo) *real;
	*(void **)&real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
	cl_int status =
		real(device, param_name, param_value_size, param_value, param_value_size_ret);
	const char *bytes = getenv("SMALL_DEVICE_BYTES");
	if (status || !param_value || !bytes)
		return status;
	if (param_name == CL_DEVICE_MAX_MEM_ALLOC_SIZE)
		*(cl_ulong *)param_value = strtoul(bytes, NULL, 10);
	if (param_name == CL_DEVICE_MAX_WORK_ITEM_SIZES)
		*(size_t *)param_value = 32;
	if (param_name == CL_DEVICE_MAX_COMPUTE_UNITS)
		*(cl_uint *)param_value = 1;
	return status;
}
