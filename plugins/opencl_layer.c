// A layer for the OpenCL loader. Names do not cross TBX, so before each launch this tells the
// emulator the kernel's name and code. If it cannot, the launch goes on without a name.
#include "gpu/name_message.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
// Intel's query for a kernel's machine code.
#define KERNEL_CODE 0x407d
#define HEADER_WORDS 3
#define BODY_WORDS 3

static cl_icd_dispatch below, ours;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int emulator = -1;
// A child of fork() needs a connection of its own.
static pid_t owner;

static void connect_once(void)
{
	const char *port = getenv("TbxPort");
	if (owner == getpid() || !port)
		return;
	owner = getpid();
	struct sockaddr_in address = { AF_INET, htons((uint16_t)strtoul(port, NULL, 10)),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	emulator = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (emulator >= 0 && connect(emulator, (struct sockaddr *)&address, sizeof address)) {
		close(emulator);
		emulator = -1;
	}
}

// The answer shows that the emulator has the name before the driver can submit the launch.
static void tell(const char *message, size_t size)
{
	uint32_t answer[HEADER_WORDS];
	ssize_t part = 1;
	pthread_mutex_lock(&lock);
	connect_once();
	for (size_t sent = 0; sent < size && part > 0; sent += (size_t)part)
		part = TEMP_FAILURE_RETRY(
			send(emulator, message + sent, size - sent, MSG_NOSIGNAL));
	if (part > 0)
		TEMP_FAILURE_RETRY(recv(emulator, answer, sizeof answer, MSG_WAITALL));
	pthread_mutex_unlock(&lock);
}

static void announce(cl_kernel kernel, bool is_taken_back)
{
	size_t name_size = 1, code_size;
	if ((!is_taken_back &&
	     below.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &name_size)) ||
	    below.clGetKernelInfo(kernel, KERNEL_CODE, 0, NULL, &code_size))
		return;
	const uint32_t head[HEADER_WORDS + BODY_WORDS] = {
		TW_TBX_KERNEL_NAME, 0, 4 * BODY_WORDS, 0, 0, (uint32_t)(name_size + code_size)
	};
	char *message = calloc(1, sizeof head + name_size + code_size);
	if (!message)
		return;
	char *name = mempcpy(message, head, sizeof head);
	if ((is_taken_back ||
	     !below.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name_size, name, NULL)) &&
	    !below.clGetKernelInfo(kernel, KERNEL_CODE, code_size, name + name_size, NULL))
		tell(message, sizeof head + name_size + code_size);
	free(message);
}

static cl_int conclude(cl_kernel kernel, cl_int status)
{
	if (status != CL_SUCCESS)
		announce(kernel, true);
	return status;
}

static cl_int enqueue_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
			    const size_t *offsets, const size_t *items, const size_t *group,
			    cl_uint wait_count, const cl_event *waits, cl_event *event)
{
	announce(kernel, false);
	return conclude(kernel,
			below.clEnqueueNDRangeKernel(queue, kernel, dimensions, offsets, items,
						     group, wait_count, waits, event));
}

static cl_int enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count,
			   const cl_event *waits, cl_event *event)
{
	announce(kernel, false);
	return conclude(kernel, below.clEnqueueTask(queue, kernel, wait_count, waits, event));
}

EXPORTED cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
			       size_t *param_value_size_ret)
{
	const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
	if (param_name != CL_LAYER_API_VERSION ||
	    (param_value && param_value_size < sizeof version))
		return CL_INVALID_VALUE;
	if (param_value)
		memcpy(param_value, &version, sizeof version);
	if (param_value_size_ret)
		*param_value_size_ret = sizeof version;
	return CL_SUCCESS;
}

EXPORTED cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
			    cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
	size_t size = num_entries * sizeof(void *);
	if (size <= offsetof(cl_icd_dispatch, clEnqueueTask) || ours.clEnqueueTask)
		return CL_INVALID_VALUE;
	size = size < sizeof below ? size : sizeof below;
	memcpy(&below, target_dispatch, size);
	ours = below;
	ours.clEnqueueNDRangeKernel = enqueue_range;
	ours.clEnqueueTask = enqueue_task;
	*layer_dispatch_ret = &ours;
	*num_entries_ret = (cl_uint)(size / sizeof(void *));
	return CL_SUCCESS;
}
