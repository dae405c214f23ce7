// A record is a byte for its kind, and then for an access its size less one, its address and any
// bytes. A step is that byte alone.
#include "format/value_log.h"

#include "base/unzstd.h"

#define IS_UNKNOWN 4
// The thread and position of what follows.
#define PLACE 8
#define PLACE_BYTES 13
#define MAX_FILTERED_GRAINS 256

// The filter knows addresses by grains of this many bits.
static unsigned grain_bits(bool is_register)
{
	return is_register ? 2 : 3;
}

static size_t address_bytes(unsigned kind)
{
	return kind == TW_ACCESS_REGISTER ? 2 : 8;
}

// Two numbers of bits, in its two halves.
static uint32_t bits_of(bool is_register, uint64_t grain)
{
	_Static_assert(TW_VALUE_FILTER_BYTES * 8 == 0x8000, "a bit's number has 15 bits");
	return (uint32_t)(((grain << 1 | is_register) * 0x9e3779b97f4a7c15) >> 32) & 0x7fff7fff;
}

static bool has_bit(const uint8_t *filter, uint16_t bit)
{
	return filter[bit / 8] >> bit % 8 & 1;
}

bool tw_value_chunk_may_touch(const struct tw_value_chunk *chunk, bool is_register,
			      uint64_t address, uint64_t size_bytes)
{
	unsigned shift = grain_bits(is_register);
	uint64_t first = address >> shift, last = tw_add_clamped(address, size_bytes - 1) >> shift;
	for (uint64_t grain = first; grain <= last; grain++) {
		uint32_t bits = bits_of(is_register, grain);
		if (grain - first == MAX_FILTERED_GRAINS ||
		    (has_bit(chunk->filter, (uint16_t)bits) && has_bit(chunk->filter, bits >> 16)))
			return true;
	}
	return false;
}

static void mark(struct tw_value_writer *writer, const struct tw_access *access)
{
	bool is_register = access->kind == TW_ACCESS_REGISTER;
	unsigned shift = grain_bits(is_register);
	uint64_t last = tw_add_clamped(access->address, access->size_bytes - 1u) >> shift;
	for (uint64_t grain = access->address >> shift; grain <= last; grain++) {
		uint32_t bits = bits_of(is_register, grain);
		writer->filter[(uint16_t)bits / 8] |= (uint8_t)(1 << bits % 8);
		writer->filter[bits >> 19] |= (uint8_t)(1 << (bits >> 16) % 8);
	}
}

void tw_value_write(struct tw_value_writer *writer, const struct tw_access *access)
{
	uint8_t *at = tw_buffer_reserve(&writer->bytes, PLACE_BYTES + 10 + TW_VALUE_MAX_BYTES);
	uint64_t before = access->position - (access->kind == TW_ACCESS_STEP);
	if (!at)
		return;
	if (!writer->bytes.size || access->thread != writer->thread || before != writer->position) {
		*at = PLACE;
		memcpy(at + 1, &access->thread, 4);
		memcpy(at + 5, &before, 8);
		at += PLACE_BYTES;
	}
	writer->thread = access->thread;
	writer->position = access->position;
	*at++ = access->kind | (access->kind && !access->bytes ? IS_UNKNOWN : 0);
	if (access->kind != TW_ACCESS_STEP) {
		*at++ = (uint8_t)(access->size_bytes - 1);
		memcpy(at, &access->address, 8);
		at += address_bytes(access->kind);
		if (access->bytes)
			at = mempcpy(at, access->bytes, access->size_bytes);
		mark(writer, access);
	}
	writer->bytes.size = (size_t)(at - writer->bytes.data);
}

static void read_access(struct tw_reader *in, unsigned tag, struct tw_access *access)
{
	access->kind = tag % IS_UNKNOWN;
	access->position += access->kind == TW_ACCESS_STEP;
	access->size_bytes = 0;
	if (access->kind == TW_ACCESS_STEP)
		return;
	access->size_bytes = (uint16_t)(tw_reader_number(in, 1) + 1);
	access->address = access->kind == TW_ACCESS_REGISTER
				  ? tw_register_address(access->thread, tw_reader_u16(in))
				  : tw_reader_u64(in);
	access->bytes = tag & IS_UNKNOWN ? NULL : tw_reader_take(in, access->size_bytes);
}

struct tw_error *tw_value_chunk_unpack(const struct tw_value_chunk *chunk, struct tw_buffer *bytes,
				       tw_accesses *out)
{
	struct tw_access access = { 0 };
	bytes->size = out->count = 0;
	TW_NEED(tw_buffer_reserve(bytes, chunk->size_bytes));
	struct tw_reader in = tw_reader_of((struct tw_bytes){ bytes->data, chunk->size_bytes });
	in.overrun = !tw_unzstd_frame(chunk->stored, bytes->data, chunk->size_bytes);
	while (tw_reader_left(&in) && !in.overrun) {
		unsigned tag = (unsigned)tw_reader_number(&in, 1);
		if (tag == PLACE) {
			access.thread = tw_reader_u32(&in);
			access.position = tw_reader_u64(&in);
		} else {
			read_access(&in, tag, &access);
			TW_TRY(TW_PUSH(out, access));
		}
	}
	return tw_reader_check(&in, "the log of values");
}

void tw_value_log_deinit(struct tw_value_log *log)
{
	TW_EACH (marks, &log->marks)
		free(marks->items);
	free(log->marks.items);
	free(log->chunks.items);
	free(log->registers.items);
}
