// The one message that tracewalk adds to TBX. Its OpenCL layer sends it before each launch.
#ifndef TW_GPU_NAME_MESSAGE_H
#define TW_GPU_NAME_MESSAGE_H

#include <stdint.h>

// It is laid out as a memory write, and the answer has no body. The data is these parts, each
// after its size in 64 bits. An empty name takes back the latest launch of that code.
#define TW_TBX_KERNEL_NAME 0x7477

enum tw_name_part {
	// With its zero, as is the path.
	TW_PART_NAME,
	TW_PART_CODE,
	// 64 bits that stand for one build of a program.
	TW_PART_BUILD,
	// These three are empty if they have been sent for that build.
	TW_PART_BINARY,
	TW_PART_PATH,
	TW_PART_SOURCE,
	// Any number of struct tw_told_size.
	TW_PART_SIZES,
	TW_PART_COUNT,
};

// The size of a buffer or a local argument; or, with an address, of shared virtual memory.
struct tw_told_size {
	uint64_t argument, address, size_bytes;
};

// If it is set, the layer has programs built with -g.
#define TW_GPU_DEBUG_VARIABLE "TRACEWALK_GPU_DEBUG"

#endif
