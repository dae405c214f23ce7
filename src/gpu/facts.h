// What a program knows of a launch, and the hardware does not: its buffers, ids and source.
#ifndef TW_GPU_FACTS_H
#define TW_GPU_FACTS_H

#include "base/arena.h"
#include "format/gpu_program.h"
#include "format/notes.h"
#include "gpu/launch.h"
#include "image/gpu_image.h"

struct tw_gpu_buffer {
	// The size is TW_UNKNOWN if only the driver knows it.
	uint64_t address, size_bytes;
	// Those of its argument, or "". They are safe to print.
	const char *name, *type;
	enum tw_gpu_buffer_kind kind;
};

// A zeroed one knows nothing.
struct tw_gpu_facts {
	// The global id of the first work-item, and a whole group's size, which may be 0.
	uint64_t offset[3], group_size[3];
	// Whether `buffers` has all that the kernel was given.
	bool has_buffers;
	TW_VEC(struct tw_gpu_buffer) buffers;
	struct tw_gpu_debug debug;
};

static inline void tw_gpu_facts_deinit(struct tw_gpu_facts *facts)
{
	free(facts->buffers.items);
}

// The notes that a capture has for them.
size_t tw_gpu_facts_note_count(const struct tw_gpu_facts *facts);
struct tw_note tw_gpu_facts_note(const struct tw_gpu_facts *facts, size_t index);
// Takes any of those, with its texts and bytes copied to `arena`. Ignores other notes.
struct tw_error *tw_gpu_facts_take_note(struct tw_gpu_facts *facts, const struct tw_note *note,
					struct tw_arena *arena);

// The buffer that holds an address, or else the one that it has run out of; or NULL.
const struct tw_gpu_buffer *tw_gpu_buffer_near(const struct tw_gpu_facts *facts, bool is_shared,
					       uint64_t address);

static inline bool tw_gpu_buffer_holds(const struct tw_gpu_buffer *buffer, uint64_t address,
				       uint64_t size_bytes)
{
	uint64_t offset = address - buffer->address;
	return address >= buffer->address && offset < buffer->size_bytes &&
	       size_bytes <= buffer->size_bytes - offset;
}

// Of what it points to, or 0 if that is no type of OpenCL's own.
uint32_t tw_gpu_buffer_element_bytes(const struct tw_gpu_buffer *buffer);

// An address as people would name it: out[17], out+0x44, shared+0x10, or a number.
void tw_gpu_name_address(const struct tw_gpu_facts *facts, bool is_shared, uint64_t address,
			 char *text, size_t text_size);

// A copy that can be printed as it is: what could act on a terminal becomes a question mark.
const char *tw_gpu_name_copy(struct tw_arena *arena, const char *name);

#endif
