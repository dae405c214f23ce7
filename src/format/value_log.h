// The value channel: every access to a register or to memory, in the order of their making.
//
// The log is cut into chunks that can be read by themselves. Each has a filter of the addresses in
// it, so that a search unpacks only those that may matter.
#ifndef TW_FORMAT_VALUE_LOG_H
#define TW_FORMAT_VALUE_LOG_H

#include "base/buffer.h"
#include "base/vec.h"
#include <tracewalk/values.h>

#define TW_VALUE_CHUNK_BYTES (128 * TW_KIB)
#define TW_VALUE_FILTER_BYTES (4 * TW_KIB)

enum tw_access_kind {
	// A thread begins an instruction.
	TW_ACCESS_STEP,
	TW_ACCESS_REGISTER,
	TW_ACCESS_READ,
	TW_ACCESS_WRITE,
};

struct tw_access {
	// For a register, that of tw_register_address().
	uint64_t address;
	// NULL if the value is not known.
	const uint8_t *bytes;
	// Of the instruction, or 0 before the thread's first.
	uint64_t position;
	// An index in the recording.
	uint32_t thread;
	uint16_t size_bytes;
	uint8_t kind;
};

typedef TW_VEC(struct tw_access) tw_accesses;

// Registers are bytes too, in a space of their own, where those that overlap do so.
static inline uint64_t tw_register_address(uint32_t thread, uint32_t offset)
{
	return (uint64_t)thread << 16 | offset;
}

struct tw_logged_register {
	struct tw_register_info info;
	uint32_t offset;
};

struct tw_value_chunk {
	// A zstd frame.
	struct tw_bytes stored;
	uint64_t size_bytes;
	const uint8_t *filter;
};

// A chunk holds steps of a thread, of which this is the first.
struct tw_value_mark {
	uint64_t position;
	size_t chunk;
};

typedef TW_VEC(struct tw_value_mark) tw_value_marks;

// A zeroed one is empty. The bytes are not owned.
struct tw_value_log {
	TW_VEC(struct tw_logged_register) registers;
	TW_VEC(struct tw_value_chunk) chunks;
	// By thread.
	TW_VEC(tw_value_marks) marks;
};

void tw_value_log_deinit(struct tw_value_log *log);

// Whether the chunk may have an access of a register, or else of memory, within that range.
bool tw_value_chunk_may_touch(const struct tw_value_chunk *chunk, bool is_register,
			      uint64_t address, uint64_t size_bytes);
// Replaces what both held. The accesses point into `bytes`.
struct tw_error *tw_value_chunk_unpack(const struct tw_value_chunk *chunk, struct tw_buffer *bytes,
				       tw_accesses *out);

// A chunk being made. A zeroed one is empty.
struct tw_value_writer {
	struct tw_buffer bytes;
	uint32_t thread;
	uint64_t position;
	uint8_t filter[TW_VALUE_FILTER_BYTES];
};

// `size_bytes` is from 1 to TW_VALUE_MAX_BYTES, but for a step.
void tw_value_write(struct tw_value_writer *writer, const struct tw_access *access);

#endif
