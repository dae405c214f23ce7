// What a send instruction's descriptors ask for.
#ifndef TW_GPU_MESSAGE_H
#define TW_GPU_MESSAGE_H

#include "isa/gen.h"

// Binding table indices that are no surfaces.
#define TW_GPU_BY_STATE 251
#define TW_GPU_SHARED 254
#define TW_GPU_STATELESS 255

enum tw_gpu_unit {
	TW_GPU_NO_UNIT,
	TW_GPU_DATA_0,
	TW_GPU_DATA_1,
	TW_GPU_GATEWAY,
	TW_GPU_SPAWNER,
	TW_GPU_SAMPLER,
	// The load and store caches, for buffers, shared memory and images.
	TW_GPU_LSC_GLOBAL,
	TW_GPU_LSC_SHARED,
	TW_GPU_LSC_TYPED,
};

enum tw_gpu_request {
	TW_GPU_UNKNOWN,
	// An address for each lane.
	TW_GPU_SCATTERED,
	TW_GPU_ATOMIC,
	// One address.
	TW_GPU_BLOCK,
	// Whole coordinates in an image for each lane; or ones that a sampler takes.
	TW_GPU_TEXELS,
	TW_GPU_SAMPLES,
	// A rectangle of an image's bytes, which the header gives.
	TW_GPU_RECTANGLE,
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
	TW_GPU_FLOAT_ADD,
	TW_GPU_FLOAT_SUBTRACT,
	TW_GPU_LOAD,
};

// The payload is the first part followed by the second.
struct tw_gpu_message {
	uint8_t request, atomic, surface;
	bool writes, has_header, is_scratch, is_sampler;
	// Of the payload's two parts, and of the reply.
	uint8_t sent_registers, second_registers, reply_registers;
	uint8_t lanes, address_bytes;
	// An address is multiplied by this.
	uint8_t scale;
	// A bit for each element that a lane moves. Element n is n * bytes past its address, or is
	// channel n of its texel.
	uint8_t elements, element_count;
	// Of an element or a block.
	uint16_t bytes;
	// Where the addresses and the data are in the payload, and where a block is in the reply.
	uint16_t address_offset, data_offset, reply_offset;
	// From one element of a lane to its next, in the registers.
	uint16_t stride;
	// Of a block in scratch space; or for TW_GPU_BY_STATE, of the surface's state.
	uint32_t offset;
	// For an image: the sampler, and which of the payload's parameters are u, v and r.
	uint8_t sampler, coordinates[3];
};

static inline bool tw_gpu_is_access(const struct tw_gpu_message *message)
{
	return message->request >= TW_GPU_SCATTERED && message->request <= TW_GPU_BLOCK;
}

// What one lane's element takes in the registers.
static inline size_t tw_gpu_slot_bytes(const struct tw_gpu_message *message)
{
	return TW_MAX(message->bytes, 4u);
}

static inline unsigned tw_gpu_atomic_operands(enum tw_gpu_atomic atomic)
{
	if (atomic == TW_GPU_INCREMENT || atomic == TW_GPU_DECREMENT ||
	    atomic == TW_GPU_PREDECREMENT || atomic == TW_GPU_LOAD)
		return 0;
	return atomic == TW_GPU_COMPARE_EXCHANGE || atomic == TW_GPU_FLOAT_COMPARE_EXCHANGE ? 2 : 1;
}

// What an instruction says of its message.
struct tw_gpu_envelope {
	enum tw_gpu_unit unit;
	uint32_t descriptor, extra;
	uint8_t lanes, second_registers;
};

struct tw_gpu_message tw_gpu_message_decode(const struct tw_gpu_envelope *envelope);
// The part of that which is for the load and store caches.
void tw_gpu_message_decode_lsc(const struct tw_gpu_envelope *envelope,
			       struct tw_gpu_message *message);

// A field of the variable `descriptor`.
#define TW_GPU_BITS(high, low) ((uint8_t)(descriptor >> (low)&tw_low_bits((high) - (low) + 1)))

#endif
