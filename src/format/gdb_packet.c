#include "format/gdb_packet.h"

#include "base/number.h"

#define ESCAPE '}'
#define ESCAPE_MASK 0x20
#define REPEAT '*'
#define REPEAT_BIAS 29

static void add(struct tw_gdb_parser *parser, uint8_t byte, size_t count)
{
	parser->state = TW_GDB_BODY;
	parser->is_too_long |= parser->body.size + count > TW_GDB_MAX_PACKET_BYTES;
	if (!parser->is_too_long)
		tw_buffer_fill(&parser->body, byte, count);
}

static void take_body(struct tw_gdb_parser *parser, uint8_t byte)
{
	struct tw_buffer *body = &parser->body;
	parser->sum += byte;
	if (parser->state == TW_GDB_ESCAPE)
		add(parser, byte ^ ESCAPE_MASK, 1);
	else if (parser->state == TW_GDB_REPEAT)
		add(parser, body->data[body->size - 1], TW_MAX(byte, REPEAT_BIAS) - REPEAT_BIAS);
	else if (byte == ESCAPE)
		parser->state = TW_GDB_ESCAPE;
	else if (byte == REPEAT && parser->has_repeats && body->size)
		parser->state = TW_GDB_REPEAT;
	else
		add(parser, byte, 1);
}

static enum tw_gdb_event finish(struct tw_gdb_parser *parser)
{
	uint8_t sum;
	parser->state = TW_GDB_BETWEEN;
	tw_buffer_string(&parser->body, "");
	if (parser->body.failed || parser->is_too_long || !tw_hex_parse(parser->digits, 1, &sum) ||
	    sum != parser->sum)
		return TW_GDB_DAMAGED;
	parser->body.size--;
	return TW_GDB_PACKET;
}

enum tw_gdb_event tw_gdb_parse(struct tw_gdb_parser *parser, struct tw_reader *in)
{
	while (tw_reader_left(in)) {
		uint8_t byte = *in->at++;
		if (byte == '$') {
			parser->state = TW_GDB_BODY;
			parser->body.size = parser->sum = parser->is_too_long = 0;
		} else if (parser->state == TW_GDB_BETWEEN) {
			if (byte == '-' || byte == TW_GDB_INTERRUPT)
				return byte == '-' ? TW_GDB_REFUSED : TW_GDB_INTERRUPTED;
		} else if (parser->state >= TW_GDB_SUM) {
			parser->digits[parser->state - TW_GDB_SUM] = (char)byte;
			if (parser->state++ == TW_GDB_SUM_END)
				return finish(parser);
		} else if (byte == '#') {
			parser->state = TW_GDB_SUM;
		} else {
			take_body(parser, byte);
		}
	}
	return TW_GDB_MORE;
}

void tw_gdb_write(struct tw_buffer *out, struct tw_bytes body)
{
	uint8_t *room = tw_buffer_reserve(out, 2 * body.size + 1), *at = room, sum = 0;
	if (!room)
		return;
	*at++ = '$';
	for (size_t i = 0; i < body.size; i++) {
		uint8_t byte = body.data[i];
		if (byte == '$' || byte == '#' || byte == ESCAPE || byte == REPEAT) {
			sum += *at++ = ESCAPE;
			byte ^= ESCAPE_MASK;
		}
		sum += *at++ = byte;
	}
	out->size += (size_t)(at - room);
	tw_buffer_format(out, "#%02x", sum);
}
