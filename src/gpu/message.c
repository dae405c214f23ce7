// The descriptors of Gen9 to Gen12.
#include "gpu/message.h"

#define BITS(high, low) ((uint8_t)(descriptor >> (low)&tw_low_bits((high) - (low) + 1)))

static void set_scattered(struct tw_gpu_message *message, bool is_wide, unsigned bytes,
			  unsigned elements)
{
	message->request = TW_GPU_SCATTERED;
	message->lanes = is_wide ? 16 : 8;
	message->bytes = (uint16_t)bytes;
	message->elements = (uint8_t)elements;
	message->element_count = (uint8_t)__builtin_popcount(elements);
}

static void set_owords(struct tw_gpu_message *message, unsigned size_code)
{
	message->request = size_code <= 5 ? TW_GPU_BLOCK : TW_GPU_UNKNOWN;
	message->bytes = (uint16_t)(size_code ? 8 << size_code : 16);
	message->register_offset = size_code == 1 ? 16 : 0;
}

static void decode_data_0(uint32_t descriptor, struct tw_gpu_message *message)
{
	message->writes = BITS(17, 17);
	if (BITS(18, 18)) {
		message->request = TW_GPU_BLOCK;
		message->is_scratch = true;
		message->surface = TW_GPU_STATELESS;
		message->bytes = (uint16_t)(32 << BITS(13, 12));
		message->scratch_offset = (descriptor & 0xfff) * 32;
		return;
	}
	switch (BITS(17, 14)) {
	case 0x0:
	case 0x8:
		message->scale = 16;
		set_owords(message, BITS(10, 8));
		break;
	case 0x1:
		set_owords(message, BITS(10, 8));
		break;
	case 0x3:
	case 0xb:
		message->scale = 4;
		set_scattered(message, BITS(8, 8), 4, 1);
		break;
	case 0x4:
	case 0xc:
		if (BITS(11, 10) < 3)
			set_scattered(message, BITS(8, 8), 1u << BITS(11, 10), 1);
		break;
	case 0x7:
		message->request = TW_GPU_FENCE;
		break;
	default:
		break;
	}
}

static void set_atomic(struct tw_gpu_message *message, bool is_wide, unsigned bytes,
		       unsigned atomic)
{
	set_scattered(message, is_wide, bytes, 1);
	message->atomic = (uint8_t)atomic;
	message->request = atomic % TW_GPU_FLOAT_ATOMICS ? TW_GPU_ATOMIC : TW_GPU_UNKNOWN;
}

static void decode_data_1(uint32_t descriptor, struct tw_gpu_message *message)
{
	unsigned type = BITS(18, 14), count = 1u << BITS(11, 10);
	message->writes = type == 0x09 || type == 0x15 || type == 0x19 || type == 0x1a;
	message->address_bytes = type >= 0x10 && type != 0x1b ? 8 : 4;
	switch (type) {
	case 0x01:
	case 0x09:
	case 0x11:
	case 0x19:
		if (BITS(13, 12) == 1 || BITS(13, 12) == 2)
			set_scattered(message, BITS(13, 12) == 1, 4, BITS(11, 8) ^ 15u);
		break;
	case 0x02:
		set_atomic(message, !BITS(12, 12), 4, BITS(11, 8));
		break;
	case 0x12:
		set_atomic(message, false, BITS(12, 12) ? 8 : 4, BITS(11, 8));
		break;
	case 0x1b:
	case 0x1d:
		set_atomic(message, type == 0x1b && !BITS(12, 12), 4,
			   TW_GPU_FLOAT_ATOMICS + BITS(9, 8));
		break;
	case 0x10:
	case 0x1a:
		if (BITS(9, 8) == 0 && count <= 4)
			set_scattered(message, BITS(12, 12), count, 1);
		else if (BITS(9, 8) == 1 || BITS(9, 8) == 2)
			set_scattered(message, BITS(12, 12), 4u * BITS(9, 8),
				      (unsigned)tw_low_bits(count));
		break;
	case 0x14:
	case 0x15:
		if (BITS(12, 11) < 2)
			set_owords(message, BITS(10, 8));
		else if (BITS(12, 11) == 3 && BITS(10, 8))
			set_owords(message, BITS(10, 8) + 1u);
		break;
	default:
		break;
	}
}

struct tw_gpu_message tw_gpu_message_decode(enum tw_gpu_unit unit, uint32_t descriptor)
{
	struct tw_gpu_message message = { .surface = BITS(7, 0),
					  .has_header = BITS(19, 19),
					  .sent_registers = BITS(28, 25),
					  .reply_registers = BITS(24, 20),
					  .address_bytes = 4,
					  .scale = 1 };
	// 253 differs only in how caches treat it.
	if (message.surface == 253)
		message.surface = TW_GPU_STATELESS;
	if (unit == TW_GPU_DATA_0)
		decode_data_0(descriptor, &message);
	else if (unit == TW_GPU_DATA_1)
		decode_data_1(descriptor, &message);
	else if (unit == TW_GPU_SPAWNER)
		message.request = TW_GPU_END;
	else if (BITS(2, 0) == 4)
		message.request = TW_GPU_BARRIER;
	return message;
}
