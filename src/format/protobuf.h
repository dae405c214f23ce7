// The wire format of Protocol Buffers, a field at a time, so that no message need be held whole.
#ifndef TW_FORMAT_PROTOBUF_H
#define TW_FORMAT_PROTOBUF_H

#include "base/buffer.h"

struct tw_proto_field {
	uint32_t number;
	// Whether it has bytes, rather than a value.
	bool is_long;
	uint64_t value;
	struct tw_reader bytes;
};

uint64_t tw_proto_read_varint(struct tw_reader *in);
// False at the end; and at a field that is cut short or impossible, which overruns the reader.
bool tw_proto_next(struct tw_reader *in, struct tw_proto_field *out);
// Sets values[N] for each field N below `count` that is a number. The others become 0.
bool tw_proto_read_numbers(struct tw_reader in, uint64_t *values, size_t count);

// These three write where there is room, and give the end.
static inline uint8_t *tw_proto_put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)value | 0x80;
	*at++ = (uint8_t)value;
	return at;
}

static inline uint8_t *tw_proto_put_number(uint8_t *at, uint32_t field, uint64_t value)
{
	return tw_proto_put_varint(tw_proto_put_varint(at, field << 3), value);
}

// Begins a field of under 128 bytes, which tw_proto_close() ends.
static inline uint8_t *tw_proto_open(uint8_t *at, uint32_t field)
{
	return tw_proto_put_varint(at, field << 3 | 2) + 1;
}

static inline void tw_proto_close(uint8_t *start, const uint8_t *end)
{
	start[-1] = (uint8_t)(end - start);
}

void tw_proto_varint(struct tw_buffer *out, uint64_t value);
// Adds nothing for 0, which is what an absent field means.
void tw_proto_number(struct tw_buffer *out, uint32_t field, uint64_t value);
void tw_proto_bytes(struct tw_buffer *out, uint32_t field, struct tw_bytes bytes);
// Adds `message` as a field, and empties it.
void tw_proto_move(struct tw_buffer *out, uint32_t field, struct tw_buffer *message);

#endif
