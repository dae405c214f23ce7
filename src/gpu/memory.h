// A device's memory, and its two ways of translating addresses. A zeroed one is empty.
#ifndef TW_GPU_MEMORY_H
#define TW_GPU_MEMORY_H

#include "base/map.h"
#include "base/vec.h"

#define TW_GPU_RECENT_PAGES 1024
#define TW_GPU_LINE_BYTES 64

enum tw_gpu_space {
	TW_GPU_PHYSICAL,
	// Through the global table, where the rings and contexts are.
	TW_GPU_GLOBAL,
	// Through the four levels of tables of the context that is running.
	TW_GPU_PROCESS,
};

// A page as a draft sees it. Once it is written it has a copy, which a mark for each byte follows.
struct tw_gpu_draft_page {
	uint8_t *original, *copy;
	// Reading only what it has written itself does not count.
	uint64_t lines_read, lines_written;
};

// A translation of TW_GPU_PROCESS. `end` is the page's number plus one.
struct tw_gpu_recent_page {
	uint64_t end;
	uint8_t *bytes;
	struct tw_gpu_draft_page *draft;
};

struct tw_gpu_memory {
	// A physical page exists once a launch has touched it, or it holds more than zeros.
	struct tw_map page_numbers, global_table;
	TW_VEC(uint8_t *) pages;
	uint64_t root;
	// There are no tables: the process has just the pages that were added.
	bool is_flat;
	// If set, it stands in for the pages and their tables.
	struct tw_error *(*find_page)(struct tw_gpu_memory *memory, uint64_t number, bool writes,
				      struct tw_gpu_recent_page *out);
	// If set, it is shown each page of the process before its first use, and maybe again.
	void (*on_touch)(void *context, uint64_t address, const uint8_t *page);
	void *touch_context;
	struct tw_gpu_recent_page recent[TW_GPU_RECENT_PAGES];
};

// For a flat memory.
struct tw_error *tw_gpu_memory_add(struct tw_gpu_memory *memory, uint64_t address,
				   const uint8_t page[TW_PAGE_BYTES]);
struct tw_error *tw_gpu_memory_map_global(struct tw_gpu_memory *memory, uint32_t page,
					  uint64_t entry);
// Also forgets all translations.
void tw_gpu_memory_set_root(struct tw_gpu_memory *memory, uint64_t root);

// These fail with TW_ERR_FORMAT at an address that is not mapped.
struct tw_error *tw_gpu_read(struct tw_gpu_memory *memory, enum tw_gpu_space space,
			     uint64_t address, void *bytes, size_t size);
struct tw_error *tw_gpu_write(struct tw_gpu_memory *memory, enum tw_gpu_space space,
			      uint64_t address, const void *bytes, size_t size);

// The bytes at an address of the process, which must lie in one page.
struct tw_error *tw_gpu_locate(struct tw_gpu_memory *memory, uint64_t address, size_t size,
			       bool writes, uint8_t **out);

static inline uint8_t *tw_gpu_draft_use(struct tw_gpu_draft_page *page, uint64_t offset,
					size_t size, bool writes)
{
	uint64_t lines = (UINT64_C(2) << (offset + size - 1) / TW_GPU_LINE_BYTES) -
			 (UINT64_C(1) << offset / TW_GPU_LINE_BYTES);
	if (!page->copy) {
		page->lines_read |= writes ? 0 : lines;
		return writes ? NULL : page->original + offset;
	}
	uint8_t *marks = page->copy + TW_PAGE_BYTES + offset;
	if (writes) {
		page->lines_written |= lines;
		memset(marks, 0xff, size);
	} else if ((lines & ~page->lines_read) && memchr(marks, 0, size)) {
		page->lines_read |= lines;
	}
	return page->copy + offset;
}

// The same, or NULL unless they lie in one recently used page. All of them must then be used.
static inline uint8_t *tw_gpu_recent(const struct tw_gpu_memory *memory, uint64_t address,
				     size_t size, bool writes)
{
	uint64_t page = address / TW_PAGE_BYTES, offset = address % TW_PAGE_BYTES;
	const struct tw_gpu_recent_page *recent = &memory->recent[page % TW_GPU_RECENT_PAGES];
	if (recent->end != page + 1 || offset + size > TW_PAGE_BYTES)
		return NULL;
	return recent->draft ? tw_gpu_draft_use(recent->draft, offset, size, writes)
			     : recent->bytes + offset;
}

void tw_gpu_memory_deinit(struct tw_gpu_memory *memory);

#endif
