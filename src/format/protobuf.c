#include "format/protobuf.h"

#define MAX_VARINT_BYTES 10

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_LONG = 2,
	WIRE_32_BITS = 5,
};

uint64_t tw_proto_read_varint(struct tw_reader *in)
{
	uint64_t value = 0;
	for (unsigned i = 0; i < MAX_VARINT_BYTES; i++) {
		uint64_t byte = tw_reader_number(in, 1);
		value |= (byte & 0x7f) << 7 * i;
		if (byte < 0x80)
			return value;
	}
	in->overrun = true;
	return 0;
}

bool tw_proto_next(struct tw_reader *in, struct tw_proto_field *out)
{
	if (!tw_reader_left(in))
		return false;
	uint64_t tag = tw_proto_read_varint(in), type = tag & 7;
	out->number = (uint32_t)(tag >> 3);
	out->is_long = type == WIRE_LONG;
	out->value = 0;
	out->bytes = tw_reader_of((struct tw_bytes){ 0 });
	if (type == WIRE_VARINT)
		out->value = tw_proto_read_varint(in);
	else if (type == WIRE_LONG)
		out->bytes = tw_reader_part(in, tw_proto_read_varint(in));
	else if (type == WIRE_64_BITS || type == WIRE_32_BITS)
		out->value = tw_reader_number(in, type == WIRE_64_BITS ? 8 : 4);
	else
		in->overrun = true;
	in->overrun |= !out->number;
	return !in->overrun;
}

bool tw_proto_read_numbers(struct tw_reader in, uint64_t *values, size_t count)
{
	memset(values, 0, count * sizeof *values);
	for (struct tw_proto_field field; tw_proto_next(&in, &field);)
		if (field.number < count)
			values[field.number] = field.value;
	return !in.overrun;
}

void tw_proto_varint(struct tw_buffer *out, uint64_t value)
{
	uint8_t *at = tw_buffer_reserve(out, MAX_VARINT_BYTES);
	if (at)
		out->size = (size_t)(tw_proto_put_varint(at, value) - out->data);
}

void tw_proto_number(struct tw_buffer *out, uint32_t field, uint64_t value)
{
	if (!value)
		return;
	tw_proto_varint(out, field << 3 | WIRE_VARINT);
	tw_proto_varint(out, value);
}

void tw_proto_bytes(struct tw_buffer *out, uint32_t field, struct tw_bytes bytes)
{
	tw_proto_varint(out, field << 3 | WIRE_LONG);
	tw_proto_varint(out, bytes.size);
	tw_buffer_add(out, bytes.data, bytes.size);
}

void tw_proto_move(struct tw_buffer *out, uint32_t field, struct tw_buffer *message)
{
	tw_proto_bytes(out, field, tw_buffer_bytes(message));
	out->failed |= message->failed;
	message->size = 0;
}
