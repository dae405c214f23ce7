// The bounds-checked reader of untrusted, little-endian bytes.
//
// Reading past the end gives zeros and is remembered, so that a parser reads a whole record and
// then asks tw_reader_check() once.
#ifndef TW_BASE_READER_H
#define TW_BASE_READER_H

#include "base/error.h"

struct tw_bytes {
	const uint8_t *data;
	size_t size;
};

struct tw_reader {
	const uint8_t *at, *end;
	// Where `end` lies in the file, for messages.
	uint64_t end_offset;
	bool overrun;
};

static inline struct tw_reader tw_reader_of(struct tw_bytes bytes)
{
	const uint8_t *data = bytes.data ? bytes.data : (const uint8_t *)"";
	return (struct tw_reader){ data, data + bytes.size, bytes.size, false };
}

static inline size_t tw_reader_left(const struct tw_reader *in)
{
	return (size_t)(in->end - in->at);
}

static inline uint64_t tw_reader_offset(const struct tw_reader *in)
{
	return in->end_offset - tw_reader_left(in);
}

// The next `size` bytes, or NULL.
static inline const uint8_t *tw_reader_take(struct tw_reader *in, uint64_t size)
{
	if (in->overrun || size > tw_reader_left(in)) {
		in->overrun = true;
		return NULL;
	}
	in->at += size;
	return in->at - size;
}

static inline uint64_t tw_reader_number(struct tw_reader *in, size_t size)
{
	const uint8_t *bytes = tw_reader_take(in, size);
	return bytes ? tw_load(bytes, size) : 0;
}

static inline uint16_t tw_reader_u16(struct tw_reader *in)
{
	return (uint16_t)tw_reader_number(in, 2);
}

static inline uint32_t tw_reader_u32(struct tw_reader *in)
{
	return (uint32_t)tw_reader_number(in, 4);
}

static inline uint64_t tw_reader_u64(struct tw_reader *in)
{
	return tw_reader_number(in, 8);
}

// A reader of the next `size` bytes. Both are overrun if there are fewer.
static inline struct tw_reader tw_reader_part(struct tw_reader *in, uint64_t size)
{
	const uint8_t *start = in->at;
	tw_reader_take(in, size);
	return (struct tw_reader){ start, in->at, tw_reader_offset(in), in->overrun };
}

// A reader of `size` bytes at `offset` in `bytes`, overrun if they are not all there.
struct tw_reader tw_reader_at(struct tw_bytes bytes, uint64_t offset, uint64_t size);

// A terminated string, in place. "" if it does not end.
const char *tw_reader_string(struct tw_reader *in);

// The next line of text without its ending (LF, CR LF or CR). False at the end.
bool tw_reader_line(struct tw_reader *in, struct tw_bytes *line);

// A TW_ERR_FORMAT that names `what` and the offset, if anything was read past the end.
struct tw_error *tw_reader_check(const struct tw_reader *in, const char *what);

// From `offset` to the end.
static inline struct tw_reader tw_reader_from(struct tw_bytes bytes, uint64_t offset)
{
	return tw_reader_at(bytes, offset, bytes.size - TW_MIN(offset, bytes.size));
}

static inline struct tw_bytes tw_reader_rest(struct tw_reader in)
{
	return (struct tw_bytes){ in.at, tw_reader_left(&in) };
}

static inline bool tw_bytes_start_with(struct tw_bytes file, const char *mark)
{
	return file.size >= strlen(mark) && !memcmp(file.data, mark, strlen(mark));
}

static inline uint64_t tw_field(struct tw_bytes file, uint64_t offset, size_t size)
{
	struct tw_reader in = tw_reader_at(file, offset, size);
	return tw_reader_number(&in, size);
}

#endif
