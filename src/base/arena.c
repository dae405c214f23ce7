#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * TW_MIB)

#ifndef __has_feature
#define __has_feature(name) 0
#endif
// ASan knows only where a slab ends, so under it each object has its own.
#if defined __SANITIZE_ADDRESS__ || __has_feature(address_sanitizer)
#define SHARES_SLABS false
#else
#define SHARES_SLABS true
#endif

struct tw_arena_slab {
	struct tw_arena_slab *older;
	uint64_t bytes[];
};

void *tw_arena_alloc(struct tw_arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	if (SHARES_SLABS)
		size = (size + 7) & ~(size_t)7;
	if (!SHARES_SLABS || !arena->slab || arena->size - arena->used < size) {
		size_t usual = SHARES_SLABS ? TW_MIN(arena->total_bytes + 256, TW_MIB) : 0;
		size_t wanted = TW_MAX(size, usual);
		struct tw_arena_slab *slab = calloc(1, sizeof *slab + wanted);
		if (!slab)
			return NULL;
		slab->older = arena->slab;
		arena->slab = slab;
		arena->used = 0;
		arena->size = wanted;
	}
	void *memory = (char *)arena->slab->bytes + arena->used;
	arena->used += size;
	arena->total_bytes += size;
	return memory;
}

void *tw_arena_copy(struct tw_arena *arena, const void *bytes, size_t size)
{
	void *copy = tw_arena_alloc(arena, size);
	return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *tw_arena_text(struct tw_arena *arena, const char *text, size_t size)
{
	char *copy = tw_arena_alloc(arena, size + 1);
	return copy && size ? memcpy(copy, text, size) : copy;
}

char *tw_arena_string(struct tw_arena *arena, const char *text)
{
	return tw_arena_text(arena, text, strlen(text));
}

char *tw_arena_format(struct tw_arena *arena, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int size = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (size < 0)
		return NULL;
	char *copy = tw_arena_text(arena, text, (size_t)size);
	free(text);
	return copy;
}

void tw_arena_deinit(struct tw_arena *arena)
{
	while (arena->slab) {
		struct tw_arena_slab *older = arena->slab->older;
		free(arena->slab);
		arena->slab = older;
	}
	*arena = (struct tw_arena){ 0 };
}

void *tw_pages_alloc(size_t size)
{
	size_t slack = size >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
	char *raw = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			 -1, 0);
	if (raw == MAP_FAILED)
		return NULL;
	if (!slack)
		return raw;
	// Only aligned memory gets huge pages, and older kernels do not align it for us.
	size_t before = -(uintptr_t)raw & (HUGE_PAGE_BYTES - 1);
	if (before)
		munmap(raw, before);
	munmap(raw + before + size, slack - before);
	madvise(raw + before, size, MADV_HUGEPAGE);
	return raw + before;
}

void tw_pages_free(void *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
}
