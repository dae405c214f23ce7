// A layer for the OpenCL loader. Names, the sizes of buffers and debug information do not cross
// TBX, so before each launch this tells them to the emulator. If it cannot, the launch goes on.
#include "gpu/name_message.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <netinet/in.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
// Intel's query for a kernel's machine code.
#define KERNEL_CODE 0x407d
#define HEADER_WORDS 3
#define BODY_WORDS 3
// What a note is about, if that is no argument.
#define ALLOCATION UINT64_MAX
#define BUILD (UINT64_MAX - 1)

// A number that is remembered for a kernel, a program or an allocation.
struct note {
	uintptr_t handle;
	uint64_t about, value;
};

struct part {
	char *data;
	size_t size;
};

static cl_icd_dispatch below, ours;
// It guards the rest.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int emulator = -1;
// A child of fork() needs a connection of its own.
static pid_t owner;
static void *notes, *allocations;
static uint32_t builds_told, sources_named;

static int compare_notes(const void *left, const void *right)
{
	const struct note *a = left, *b = right;
	return a->handle != b->handle ? (a->handle > b->handle) - (a->handle < b->handle)
				      : (a->about > b->about) - (a->about < b->about);
}

// 0 if there is none.
static uint64_t recall(const void *handle, uint64_t about)
{
	struct note **found =
		tfind(&(struct note){ (uintptr_t)handle, about, 0 }, &notes, compare_notes);
	return found ? (*found)->value : 0;
}

// A value of 0 forgets.
static void put_note(struct note note)
{
	void **tree = note.about == ALLOCATION ? &allocations : &notes;
	struct note **found = tfind(&note, tree, compare_notes), *kept = found ? *found : NULL;
	tdelete(&note, tree, compare_notes);
	free(kept);
	if (note.value && (kept = malloc(sizeof note)) &&
	    !tsearch(memcpy(kept, &note, sizeof note), tree, compare_notes))
		free(kept);
}

static void remember(const void *handle, uint64_t about, uint64_t value)
{
	pthread_mutex_lock(&lock);
	put_note((struct note){ (uintptr_t)handle, about, value });
	pthread_mutex_unlock(&lock);
}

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

// The answer shows that the emulator has the message before the driver can submit the launch.
static void tell(const struct part *parts)
{
	uint32_t head[HEADER_WORDS + BODY_WORDS] = { TW_TBX_KERNEL_NAME, 0, 4 * BODY_WORDS };
	size_t size = sizeof head;
	for (size_t i = 0; i < TW_PART_COUNT; i++)
		size += sizeof(uint64_t) + parts[i].size;
	head[HEADER_WORDS + 2] = (uint32_t)(size - sizeof head);
	char *message = malloc(size);
	if (!message)
		return;
	char *end = mempcpy(message, head, sizeof head);
	for (size_t i = 0; i < TW_PART_COUNT; i++) {
		end = mempcpy(end, &(uint64_t){ parts[i].size }, sizeof(uint64_t));
		end = parts[i].size ? mempcpy(end, parts[i].data, parts[i].size) : end;
	}
	ssize_t done = 1;
	connect_once();
	for (size_t sent = 0; sent < size && done > 0; sent += (size_t)done)
		done = TEMP_FAILURE_RETRY(
			send(emulator, message + sent, size - sent, MSG_NOSIGNAL));
	if (done > 0)
		TEMP_FAILURE_RETRY(recv(emulator, head, HEADER_WORDS * sizeof *head, MSG_WAITALL));
	free(message);
}

// Leaves the part empty if the driver does not say.
#define ASK(part, function, handle, what)                                                          \
	(void)(!below.function(handle, what, 0, NULL, &(part)->size) &&                            \
			       ((part)->data = malloc((part)->size + 1)) &&                        \
			       !below.function(handle, what, (part)->size, (part)->data, NULL)     \
		       ? 0                                                                         \
		       : ((part)->size = 0))

static bool holds_source(const char *path, struct part source)
{
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode) ||
	    (size_t)status.st_size != source.size)
		return false;
	FILE *file = fopen(path, "re");
	size_t same = 0;
	while (file && same < source.size && getc(file) == (unsigned char)source.data[same])
		same++;
	if (file)
		fclose(file);
	return same == source.size;
}

// A program is built from a string. It takes the name of a file with the same text, if there is one
// on the command line, or at most one folder below the current one.
static char *name_source(struct part source)
{
	char *path = NULL, *word = NULL;
	size_t room = 0;
	FILE *words = fopen("/proc/self/cmdline", "re");
	while (words && !path && getdelim(&word, &room, '\0', words) > 0)
		path = holds_source(word, source) ? realpath(word, NULL) : NULL;
	if (words)
		fclose(words);
	free(word);
	glob_t found = { 0 };
	if (!path && !glob("{.,*}/*.cl", GLOB_BRACE, NULL, &found))
		for (size_t i = 0; i < found.gl_pathc && !path; i++)
			path = holds_source(found.gl_pathv[i], source)
				       ? realpath(found.gl_pathv[i], NULL)
				       : NULL;
	globfree(&found);
	char folder[PATH_MAX];
	return path || asprintf(&path, "%s/program-%u.cl",
				getcwd(folder, sizeof folder) ? folder : "", ++sources_named) > 0
		       ? path
		       : NULL;
}

static void describe_program(cl_program program, struct part *parts)
{
	struct part *binary = &parts[TW_PART_BINARY], *source = &parts[TW_PART_SOURCE];
	if (below.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof binary->size,
				   &binary->size, NULL) ||
	    !(binary->data = malloc(binary->size + 1)) ||
	    below.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary->data, &binary->data,
				   NULL))
		binary->size = 0;
	// Only a program with debug information needs its source.
	static const char mark[] = "OpenCL Device Debug";
	if (binary->size && memmem(binary->data, binary->size, mark, strlen(mark)))
		ASK(source, clGetProgramInfo, program, CL_PROGRAM_SOURCE);
	source->size = source->size ? strnlen(source->data, source->size) : 0;
	char *path = source->size ? name_source(*source) : NULL;
	parts[TW_PART_PATH] = (struct part){ path, path ? strlen(path) + 1 : 0 };
}

static void add_allocation(const void *node, VISIT visit, void *sizes)
{
	const struct note *note = *(struct note *const *)node;
	if (visit == postorder || visit == leaf)
		fwrite(&(struct tw_told_size){ 0, note->handle, note->value },
		       sizeof(struct tw_told_size), 1, sizes);
}

static cl_uint count_arguments(cl_kernel kernel)
{
	cl_uint count = 0;
	below.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
	return count;
}

static void describe_launch(cl_kernel kernel, struct part *parts)
{
	cl_program program = NULL;
	ASK(&parts[TW_PART_NAME], clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
	below.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL);
	uint64_t build = recall(program, BUILD);
	if (!build) {
		put_note((struct note){ (uintptr_t)program, BUILD,
					build = (uint64_t)getpid() << 32 | ++builds_told });
		describe_program(program, parts);
	}
	uint64_t *copy = malloc(sizeof *copy);
	if (copy) {
		*copy = build;
		parts[TW_PART_BUILD] = (struct part){ (char *)copy, sizeof *copy };
	}
	FILE *sizes = open_memstream(&parts[TW_PART_SIZES].data, &parts[TW_PART_SIZES].size);
	if (!sizes)
		return;
	for (cl_uint i = count_arguments(kernel); i--;) {
		struct tw_told_size told = { i, 0, recall(kernel, i) };
		fwrite(&told, sizeof told, !!told.size_bytes, sizes);
	}
	twalk_r(allocations, add_allocation, sizes);
	fclose(sizes);
}

static void announce(cl_kernel kernel, bool is_taken_back)
{
	struct part parts[TW_PART_COUNT] = { 0 };
	pthread_mutex_lock(&lock);
	ASK(&parts[TW_PART_CODE], clGetKernelInfo, kernel, KERNEL_CODE);
	if (parts[TW_PART_CODE].size && !is_taken_back)
		describe_launch(kernel, parts);
	if (parts[TW_PART_CODE].size)
		tell(parts);
	pthread_mutex_unlock(&lock);
	for (size_t i = 0; i < TW_PART_COUNT; i++)
		free(parts[i].data);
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

// Once the driver has taken an argument for a pointer, its value is known to be a memory object.
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
	cl_kernel_arg_address_qualifier space = CL_KERNEL_ARG_ADDRESS_PRIVATE;
	cl_int status = below.clSetKernelArg(kernel, index, size, value);
	cl_mem buffer = NULL;
	if (status != CL_SUCCESS)
		return status;
	below.clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
				 &space, NULL);
	if (value && size == sizeof(cl_mem) &&
	    (space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT))
		memcpy(&buffer, value, size);
	if (space != CL_KERNEL_ARG_ADDRESS_LOCAL &&
	    (!buffer || below.clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL)))
		size = 0;
	remember(kernel, index, size);
	return status;
}

static cl_int set_pointer(cl_kernel kernel, cl_uint index, const void *pointer)
{
	remember(kernel, index, 0);
	return below.clSetKernelArgSVMPointer(kernel, index, pointer);
}

static cl_int release_kernel(cl_kernel kernel)
{
	cl_uint references = 0;
	below.clGetKernelInfo(kernel, CL_KERNEL_REFERENCE_COUNT, sizeof references, &references,
			      NULL);
	for (cl_uint i = references == 1 ? count_arguments(kernel) : 0; i--;)
		remember(kernel, i, 0);
	return below.clReleaseKernel(kernel);
}

static void *allocate(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment)
{
	void *pointer = below.clSVMAlloc(context, flags, size, alignment);
	remember(pointer, ALLOCATION, pointer ? size : 0);
	return pointer;
}

static void deallocate(cl_context context, void *pointer)
{
	remember(pointer, ALLOCATION, 0);
	below.clSVMFree(context, pointer);
}

// NULL if the options stay as they are.
static char *add_debug(const char *options)
{
	char *more;
	return getenv(TW_GPU_DEBUG_VARIABLE) && asprintf(&more, "%s -g", options ? options : "") > 0
		       ? more
		       : NULL;
}

static cl_int build(cl_program program, cl_uint device_count, const cl_device_id *devices,
		    const char *options, void (*notify)(cl_program, void *), void *context)
{
	char *more = add_debug(options);
	remember(program, BUILD, 0);
	cl_int status = below.clBuildProgram(program, device_count, devices, more ? more : options,
					     notify, context);
	free(more);
	return status;
}

static cl_int compile(cl_program program, cl_uint device_count, const cl_device_id *devices,
		      const char *options, cl_uint header_count, const cl_program *headers,
		      const char **header_names, void (*notify)(cl_program, void *), void *context)
{
	char *more = add_debug(options);
	cl_int status =
		below.clCompileProgram(program, device_count, devices, more ? more : options,
				       header_count, headers, header_names, notify, context);
	free(more);
	return status;
}

static cl_program link_parts(cl_context owning, cl_uint device_count, const cl_device_id *devices,
			     const char *options, cl_uint part_count, const cl_program *parts,
			     void (*notify)(cl_program, void *), void *context, cl_int *status)
{
	char *more = add_debug(options);
	cl_program program =
		below.clLinkProgram(owning, device_count, devices, more ? more : options,
				    part_count, parts, notify, context, status);
	remember(program, BUILD, 0);
	free(more);
	return program;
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
	if (size <= offsetof(cl_icd_dispatch, clSetKernelArgSVMPointer) || ours.clEnqueueTask)
		return CL_INVALID_VALUE;
	size = size < sizeof below ? size : sizeof below;
	memcpy(&below, target_dispatch, size);
	ours = below;
	ours.clEnqueueNDRangeKernel = enqueue_range;
	ours.clEnqueueTask = enqueue_task;
	ours.clSetKernelArg = set_argument;
	ours.clSetKernelArgSVMPointer = set_pointer;
	ours.clReleaseKernel = release_kernel;
	ours.clSVMAlloc = allocate;
	ours.clSVMFree = deallocate;
	ours.clBuildProgram = build;
	ours.clCompileProgram = compile;
	ours.clLinkProgram = link_parts;
	*layer_dispatch_ret = &ours;
	*num_entries_ret = (cl_uint)(size / sizeof(void *));
	return CL_SUCCESS;
}
