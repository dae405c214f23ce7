// What a send instruction's descriptor asks for.
#ifndef TW_GPU_MESSAGE_H
#define TW_GPU_MESSAGE_H

#include "base/util.h"

// Binding table indices that are no surfaces.
#define TW_GPU_SHARED 254
#define TW_GPU_STATELESS 255

enum tw_gpu_unit {
	TW_GPU_DATA_0,
	TW_GPU_DATA_1,
	TW_GPU_GATEWAY,
	TW_GPU_SPAWNER,
};

enum tw_gpu_request {
	TW_GPU_UNKNOWN,
	// An address for each lane.
	TW_GPU_SCATTERED,
	TW_GPU_ATOMIC,
	// One address, in the header.
	TW_GPU_BLOCK,
	TW_GPU_FENCE,
	TW_GPU_BARRIER,
	TW_GPU_END,
};

// The first 16 have the hardware's numbers, and the float ones follow in theirs.
enum tw_gpu_atomic {
	TW_GPU_AND = 1,
	TW_GPU_OR,
	TW_GPU_XOR,
	TW_GPU_EXCHANGE,
	TW_GPU_INCREMENT,
	TW_GPU_DECREMENT,
	TW_GPU_ADD,
	TW_GPU_SUBTRACT,
	TW_GPU_SUBTRACT_FROM,
	TW_GPU_SIGNED_MAX,
	TW_GPU_SIGNED_MIN,
	TW_GPU_MAX,
	TW_GPU_MIN,
	TW_GPU_COMPARE_EXCHANGE,
	TW_GPU_PREDECREMENT,
	TW_GPU_FLOAT_ATOMICS,
	TW_GPU_FLOAT_MAX,
	TW_GPU_FLOAT_MIN,
	TW_GPU_FLOAT_COMPARE_EXCHANGE,
};

struct tw_gpu_message {
	uint8_t request, atomic, surface;
	bool writes, has_header, is_scratch;
	// Of the payload's first part, and of the reply.
	uint8_t sent_registers, reply_registers;
	uint8_t lanes, address_bytes;
	// An address is multiplied by this.
	uint8_t scale;
	// A bit for each element that a lane moves. Element n is n * bytes past its address.
	uint8_t elements, element_count;
	// Of an element or a block.
	uint16_t bytes;
	// Where a block lies in its register, or in scratch space.
	uint16_t register_offset;
	uint32_t scratch_offset;
};

static inline bool tw_gpu_is_access(const struct tw_gpu_message *message)
{
	return message->request >= TW_GPU_SCATTERED && message->request <= TW_GPU_BLOCK;
}

struct tw_gpu_message tw_gpu_message_decode(enum tw_gpu_unit unit, uint32_t descriptor);

#endif
