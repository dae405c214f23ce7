// An OpenCL program as Intel's driver saves it: an ELF file that holds "patch tokens".
#ifndef TW_FORMAT_GPU_PROGRAM_H
#define TW_FORMAT_GPU_PROGRAM_H

#include "base/reader.h"
#include "base/vec.h"

#define TW_NO_ARGUMENT UINT32_MAX

// Captures store these numbers.
enum tw_gpu_buffer_kind {
	TW_GPU_GLOBAL_BUFFER,
	TW_GPU_SHARED_BUFFER,
	// The work-items' private arrays.
	TW_GPU_PRIVATE_BUFFER,
	// The program's constants and variables, or the driver's own.
	TW_GPU_OTHER_BUFFER,
};

// A pointer among what all threads are given.
struct tw_gpu_pointer {
	uint32_t payload_offset, argument;
	enum tw_gpu_buffer_kind kind;
	// For an argument; or "". They point into the program.
	const char *name, *type;
};

// A zeroed one is empty. The caller frees `pointers`.
struct tw_gpu_kernel_layout {
	TW_VEC(struct tw_gpu_pointer) pointers;
	// Where the payload has each dimension's global offset and enqueued group size, plus one;
	// or 0.
	uint32_t offset_places[3], size_places[3];
	// Of the local variables, which come before the local arguments.
	uint32_t shared_bytes;
	// An ELF file, if the program was built with -g.
	struct tw_bytes debug;
	bool is_found;
};

// What cannot be read is left out.
struct tw_error *tw_gpu_program_find(struct tw_bytes program, const char *kernel,
				     struct tw_gpu_kernel_layout *out);

#endif
