// Bytes being put together. A zeroed buffer is empty.
//
// Running out of memory is remembered, so that a writer adds many things and checks once.
#ifndef TW_BASE_BUFFER_H
#define TW_BASE_BUFFER_H

#include "base/reader.h"

struct tw_buffer {
	uint8_t *data;
	size_t size, capacity;
	bool failed;
};

#define TW_AUTO_BUFFER TW_CLEANUP(tw_buffer_deinit)

// Room for `size` more bytes, which the caller fills and then adds to the size. NULL on failure.
uint8_t *tw_buffer_reserve(struct tw_buffer *buffer, size_t size);

void tw_buffer_add(struct tw_buffer *buffer, const void *bytes, size_t size);
void tw_buffer_fill(struct tw_buffer *buffer, uint8_t byte, size_t count);
// The low `size` bytes of `value`, little-endian.
void tw_buffer_number(struct tw_buffer *buffer, uint64_t value, size_t size);
// Text without its terminator, and with it.
void tw_buffer_text(struct tw_buffer *buffer, const char *text);
void tw_buffer_string(struct tw_buffer *buffer, const char *text);
// A number, at the right of `width` columns; many times faster than tw_buffer_format().
void tw_buffer_decimal(struct tw_buffer *buffer, uint64_t value, size_t width);
// The same, after 0x.
void tw_buffer_hex(struct tw_buffer *buffer, uint64_t value, size_t width);
TW_PRINTF(2, 3) void tw_buffer_format(struct tw_buffer *buffer, const char *format, ...);

static inline struct tw_bytes tw_buffer_bytes(const struct tw_buffer *buffer)
{
	return (struct tw_bytes){ buffer->data, buffer->size };
}

static inline struct tw_error *tw_buffer_check(const struct tw_buffer *buffer)
{
	return buffer->failed ? tw_error_no_memory() : NULL;
}

void tw_buffer_deinit(struct tw_buffer *buffer);

#endif
