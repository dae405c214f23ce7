#include "base/buffer.h"

#include "base/vec.h"

#include <stdarg.h>
#include <stdio.h>

uint8_t *tw_buffer_reserve(struct tw_buffer *buffer, size_t size)
{
	if (!buffer->failed && (!buffer->data || buffer->capacity - buffer->size < size))
		buffer->failed = !tw_vec_grow(&buffer->data, &buffer->capacity,
					      tw_add_clamped(buffer->size, size), 1);
	return buffer->failed ? NULL : buffer->data + buffer->size;
}

void tw_buffer_add(struct tw_buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *room = tw_buffer_reserve(buffer, size);
	if (room && size) {
		memcpy(room, bytes, size);
		buffer->size += size;
	}
}

void tw_buffer_fill(struct tw_buffer *buffer, uint8_t byte, size_t count)
{
	uint8_t *room = tw_buffer_reserve(buffer, count);
	if (room) {
		memset(room, byte, count);
		buffer->size += count;
	}
}

void tw_buffer_number(struct tw_buffer *buffer, uint64_t value, size_t size)
{
	tw_buffer_add(buffer, &value, size);
}

void tw_buffer_text(struct tw_buffer *buffer, const char *text)
{
	if (*text)
		tw_buffer_add(buffer, text, strlen(text));
}

void tw_buffer_string(struct tw_buffer *buffer, const char *text)
{
	tw_buffer_add(buffer, text, strlen(text) + 1);
}

static inline void add_digits(struct tw_buffer *buffer, uint64_t value, unsigned base, size_t width)
{
	char text[24], *end = text + sizeof text, *start = end;
	do
		*--start = "0123456789abcdef"[value % base];
	while (value /= base);
	if (base == 16) {
		*--start = 'x';
		*--start = '0';
	}
	size_t size = (size_t)(end - start);
	tw_buffer_fill(buffer, ' ', width - TW_MIN(size, width));
	tw_buffer_add(buffer, start, size);
}

void tw_buffer_decimal(struct tw_buffer *buffer, uint64_t value, size_t width)
{
	add_digits(buffer, value, 10, width);
}

void tw_buffer_hex(struct tw_buffer *buffer, uint64_t value, size_t width)
{
	add_digits(buffer, value, 16, width);
}

void tw_buffer_format(struct tw_buffer *buffer, const char *format, ...)
{
	for (size_t wanted = 128;;) {
		char *room = (char *)tw_buffer_reserve(buffer, wanted);
		if (!room)
			return;
		va_list arguments;
		va_start(arguments, format);
		int size = vsnprintf(room, wanted, format, arguments);
		va_end(arguments);
		if (size < 0) {
			buffer->failed = true;
			return;
		}
		if ((size_t)size < wanted) {
			buffer->size += (size_t)size;
			return;
		}
		wanted = (size_t)size + 1;
	}
}

void tw_buffer_deinit(struct tw_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct tw_buffer){ 0 };
}
