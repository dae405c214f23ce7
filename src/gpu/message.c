// The descriptors of the data ports and the sampler, which are alike from Gen9 to Arc.
#include "gpu/message.h"

#define BITS TW_GPU_BITS
#define REGISTER TW_GEN_REGISTER_BYTES

static void set_scattered(struct tw_gpu_message *message, bool is_wide, unsigned bytes,
			  unsigned elements)
{
	message->request = TW_GPU_SCATTERED;
	message->lanes = is_wide ? 16 : 8;
	message->bytes = (uint16_t)bytes;
	message->elements = (uint8_t)elements;
	message->element_count = (uint8_t)__builtin_popcount(elements);
	message->stride = (uint16_t)(message->lanes * tw_gpu_slot_bytes(message));
	message->address_offset = message->has_header ? REGISTER : 0;
	message->data_offset = message->address_offset + message->lanes * message->address_bytes;
}

static void set_owords(struct tw_gpu_message *message, unsigned size_code)
{
	message->request = size_code <= 5 ? TW_GPU_BLOCK : TW_GPU_UNKNOWN;
	message->bytes = (uint16_t)(size_code ? 8 << size_code : 16);
	message->reply_offset = size_code == 1 ? 16 : 0;
	message->address_offset = message->address_bytes == 8 ? 0 : 8;
	message->data_offset = REGISTER + message->reply_offset;
}

static void decode_data_0(uint32_t descriptor, struct tw_gpu_message *message)
{
	message->writes = BITS(17, 17);
	if (BITS(18, 18)) {
		message->request = TW_GPU_BLOCK;
		message->is_scratch = true;
		message->surface = TW_GPU_STATELESS;
		message->bytes = (uint16_t)(32 << BITS(13, 12));
		message->offset = (descriptor & 0xfff) * 32;
		message->data_offset = REGISTER;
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

// The coordinates are as many as leave room for the data.
static void set_texels(struct tw_gpu_message *message, unsigned channels)
{
	set_scattered(message, false, 4, channels);
	unsigned count = message->sent_registers + message->second_registers;
	unsigned data = message->writes ? message->element_count : 0;
	message->request = count > message->has_header + data ? TW_GPU_TEXELS : TW_GPU_UNKNOWN;
	message->data_offset = (uint16_t)((count - data) * REGISTER);
}

static void decode_data_1(uint32_t descriptor, struct tw_gpu_message *message)
{
	unsigned type = BITS(18, 14), count = 1u << BITS(11, 10);
	message->writes = type == 0x09 || type == 0x0a || type == 0x0d || type == 0x15 ||
			  type == 0x19 || type == 0x1a;
	message->address_bytes = type >= 0x10 && type != 0x1b ? 8 : 4;
	switch (type) {
	case 0x01:
	case 0x09:
	case 0x11:
	case 0x19:
		if (BITS(13, 12) == 1 || BITS(13, 12) == 2)
			set_scattered(message, BITS(13, 12) == 1, 4, BITS(11, 8) ^ 15u);
		break;
	case 0x04:
	case 0x0a:
		message->request = BITS(10, 8) ? TW_GPU_UNKNOWN : TW_GPU_RECTANGLE;
		message->data_offset = REGISTER;
		break;
	case 0x05:
	case 0x0d:
		set_texels(message, BITS(11, 8) ^ 15u);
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

// An image has one level of detail, so the parameter that chooses one is passed over.
static void decode_sampler(uint32_t descriptor, struct tw_gpu_message *message)
{
	static const struct {
		uint8_t type, request, coordinates[3];
	} rows[] = { { 0x00, TW_GPU_SAMPLES, { 0, 1, 2 } },
		     { 0x02, TW_GPU_SAMPLES, { 1, 2, 3 } },
		     { 0x07, TW_GPU_TEXELS, { 0, 1, 3 } },
		     { 0x18, TW_GPU_SAMPLES, { 0, 1, 2 } },
		     { 0x1a, TW_GPU_TEXELS, { 0, 1, 2 } } };
	if (BITS(29, 29) || (BITS(18, 17) != 1 && BITS(18, 17) != 2))
		return;
	set_scattered(message, BITS(18, 17) == 2, BITS(30, 30) ? 2 : 4, 15);
	message->request = TW_GPU_UNKNOWN;
	message->stride = (uint16_t)TW_MAX(message->lanes * message->bytes, (int)REGISTER);
	message->data_offset = (message->sent_registers + message->second_registers) * REGISTER;
	message->sampler = BITS(11, 8);
	message->is_sampler = true;
	for (size_t i = 0; i < TW_COUNT(rows); i++) {
		if (rows[i].type != BITS(16, 12))
			continue;
		message->request = rows[i].request;
		memcpy(message->coordinates, rows[i].coordinates, sizeof message->coordinates);
	}
}

struct tw_gpu_message tw_gpu_message_decode(const struct tw_gpu_envelope *envelope)
{
	uint32_t descriptor = envelope->descriptor;
	struct tw_gpu_message message = { .surface = BITS(7, 0),
					  .has_header = BITS(19, 19),
					  .sent_registers = BITS(28, 25),
					  .second_registers = envelope->second_registers,
					  .reply_registers = BITS(24, 20),
					  .address_bytes = 4,
					  .scale = 1,
					  .coordinates = { 0, 1, 2 } };
	if (message.surface == TW_GPU_BY_STATE)
		message.offset = envelope->extra >> 12 << 6;
	if (envelope->unit == TW_GPU_DATA_0)
		decode_data_0(descriptor, &message);
	else if (envelope->unit == TW_GPU_DATA_1)
		decode_data_1(descriptor, &message);
	else if (envelope->unit == TW_GPU_SAMPLER)
		decode_sampler(descriptor, &message);
	else if (envelope->unit >= TW_GPU_LSC_GLOBAL)
		tw_gpu_message_decode_lsc(envelope, &message);
	else if (envelope->unit == TW_GPU_GATEWAY && BITS(2, 0) == 4)
		message.request = TW_GPU_BARRIER;
	else if (envelope->unit == TW_GPU_SPAWNER || (envelope->unit && !BITS(2, 0)))
		message.request = TW_GPU_END;
	// 253 differs only in how caches treat it.
	if (message.surface == 253 ||
	    (message.address_bytes == 8 && message.surface != TW_GPU_SHARED))
		message.surface = TW_GPU_STATELESS;
	return message;
}
