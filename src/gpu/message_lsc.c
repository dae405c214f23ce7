// The descriptors of Arc's load and store caches.
#include "gpu/message.h"

#define BITS TW_GPU_BITS
#define MAX_BLOCK_BYTES 256

enum operation {
	LOAD = 0x00,
	LOAD_CHANNELS = 0x02,
	STORE = 0x04,
	STORE_CHANNELS = 0x06,
	FIRST_ATOMIC = 0x08,
	FENCE = 0x1f,
};

static const uint8_t atomics[] = {
	TW_GPU_INCREMENT,
	TW_GPU_DECREMENT,
	TW_GPU_LOAD,
	TW_GPU_EXCHANGE,
	TW_GPU_ADD,
	TW_GPU_SUBTRACT,
	TW_GPU_SIGNED_MIN,
	TW_GPU_SIGNED_MAX,
	TW_GPU_MIN,
	TW_GPU_MAX,
	TW_GPU_COMPARE_EXCHANGE,
	TW_GPU_FLOAT_ADD,
	TW_GPU_FLOAT_SUBTRACT,
	TW_GPU_FLOAT_MIN,
	TW_GPU_FLOAT_MAX,
	TW_GPU_FLOAT_COMPARE_EXCHANGE,
	TW_GPU_AND,
	TW_GPU_OR,
	TW_GPU_XOR,
};

// False for one that the emulator lacks.
static bool set_surface(const struct tw_gpu_envelope *envelope, struct tw_gpu_message *message)
{
	enum {
		FLAT,
		BINDLESS,
		BY_STATE,
		BOUND
	};
	uint32_t descriptor = envelope->descriptor;
	message->address_bytes = BITS(8, 7) == 3 ? 8 : 4;
	message->offset = envelope->extra & ~63u;
	message->surface = envelope->unit == TW_GPU_LSC_SHARED ? TW_GPU_SHARED
			   : BITS(30, 29) == FLAT              ? TW_GPU_STATELESS
			   : BITS(30, 29) == BY_STATE          ? TW_GPU_BY_STATE
							       : (uint8_t)(envelope->extra >> 24);
	return envelope->unit != TW_GPU_LSC_TYPED && BITS(30, 29) != BINDLESS &&
	       (BITS(8, 7) == 2 || (BITS(8, 7) == 3 && message->surface == TW_GPU_STATELESS));
}

static enum tw_gpu_request set_shape(uint32_t descriptor, struct tw_gpu_message *message)
{
	static const uint8_t counts[] = { 1, 2, 3, 4, 8, 16, 32, 64 };
	unsigned operation = BITS(5, 0), count = counts[BITS(14, 12)];
	message->writes = operation == STORE || operation == STORE_CHANNELS;
	message->elements = (uint8_t)tw_low_bits(count);
	if (operation == LOAD_CHANNELS || operation == STORE_CHANNELS) {
		message->elements = BITS(15, 12);
		return TW_GPU_SCATTERED;
	}
	if (operation - FIRST_ATOMIC < TW_COUNT(atomics)) {
		message->atomic = atomics[operation - FIRST_ATOMIC];
		bool is_real =
			message->atomic > TW_GPU_FLOAT_ATOMICS && message->atomic != TW_GPU_LOAD;
		return BITS(15, 12) || (is_real && message->bytes != 4) ? TW_GPU_UNKNOWN
									: TW_GPU_ATOMIC;
	}
	if (operation != LOAD && operation != STORE)
		return TW_GPU_UNKNOWN;
	if (!BITS(15, 15))
		return count <= 8 ? TW_GPU_SCATTERED : TW_GPU_UNKNOWN;
	// Transposed, the elements of one lane lie side by side.
	bool is_legal = message->bytes >= 4 && message->bytes * count <= MAX_BLOCK_BYTES;
	message->bytes *= count;
	message->lanes = message->elements = 0;
	return is_legal ? TW_GPU_BLOCK : TW_GPU_UNKNOWN;
}

void tw_gpu_message_decode_lsc(const struct tw_gpu_envelope *envelope,
			       struct tw_gpu_message *message)
{
	// A byte or a word has 32 bits in the registers. The codes that pack them are not Arc's.
	static const uint8_t sizes[8] = { 0, 0, 4, 8, 1, 2 };
	uint32_t descriptor = envelope->descriptor;
	message->has_header = false;
	message->bytes = sizes[BITS(11, 9)];
	message->lanes = TW_MAX(envelope->lanes, 8);
	message->stride = (uint16_t)(message->lanes * tw_gpu_slot_bytes(message));
	message->data_offset = message->sent_registers * TW_GEN_REGISTER_BYTES;
	if (BITS(5, 0) == FENCE)
		message->request = TW_GPU_FENCE;
	else if (message->bytes && set_surface(envelope, message))
		message->request = (uint8_t)set_shape(descriptor, message);
	message->element_count = (uint8_t)__builtin_popcount(message->elements);
}
