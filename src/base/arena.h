// Memory for objects that die together. A zeroed arena is empty. Not thread-safe.
#ifndef TW_BASE_ARENA_H
#define TW_BASE_ARENA_H

#include "base/util.h"

struct tw_arena {
	struct tw_arena_slab *slab;
	size_t used, size;
	// All that was handed out.
	size_t total_bytes;
};

// These give NULL when memory runs out. New memory is zeroed.
void *tw_arena_alloc(struct tw_arena *arena, size_t size);
void *tw_arena_copy(struct tw_arena *arena, const void *bytes, size_t size);
char *tw_arena_text(struct tw_arena *arena, const char *text, size_t size);
char *tw_arena_string(struct tw_arena *arena, const char *text);
TW_PRINTF(2, 3) char *tw_arena_format(struct tw_arena *arena, const char *format, ...);

void tw_arena_deinit(struct tw_arena *arena);

// Zeroed pages for a table that is read at random: huge pages where the kernel has them.
void *tw_pages_alloc(size_t size);
void tw_pages_free(void *pages, size_t size);

#endif
