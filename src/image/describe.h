// Symbols and lines for an address in a view. Each image's are read on first use. Not thread-safe.
#ifndef TW_IMAGE_DESCRIBE_H
#define TW_IMAGE_DESCRIBE_H

#include "image/memory.h"
#include <tracewalk/code.h>

// As tw_code_symbol() and tw_code_locations().
struct tw_error *tw_describe_symbol(struct tw_memory *memory, uint32_t view, uint64_t address,
				    uint32_t flags, struct tw_symbol *out);
struct tw_error *tw_describe_locations(struct tw_memory *memory, uint32_t view, uint64_t address,
				       struct tw_location *locations, size_t capacity,
				       size_t *filled);

// Frees all that they have read.
void tw_describe_forget(struct tw_memory *memory);

#endif
