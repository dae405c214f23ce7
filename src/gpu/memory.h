// A device's memory, and its two ways of translating addresses. A zeroed one is empty.
#ifndef TW_GPU_MEMORY_H
#define TW_GPU_MEMORY_H

#include "base/map.h"
#include "base/vec.h"

#define TW_GPU_RECENT_PAGES 1024

enum tw_gpu_space {
	TW_GPU_PHYSICAL,
	// Through the global table, where the rings and contexts are.
	TW_GPU_GLOBAL,
	// Through the four levels of tables of the context that is running.
	TW_GPU_PROCESS,
};

struct tw_gpu_memory {
	// A physical page exists once it has been touched.
	struct tw_map page_numbers, global_table;
	TW_VEC(uint8_t *) pages;
	uint64_t root;
	// The latest translations of TW_GPU_PROCESS. `end` is the page's number plus one.
	struct tw_gpu_recent_page {
		uint64_t end;
		uint8_t *bytes;
	} recent[TW_GPU_RECENT_PAGES];
};

struct tw_error *tw_gpu_memory_map_global(struct tw_gpu_memory *memory, uint32_t page,
					  uint64_t entry);
// Also forgets all translations.
void tw_gpu_memory_set_root(struct tw_gpu_memory *memory, uint64_t root);

// These fail with TW_ERR_FORMAT at an address that is not mapped.
struct tw_error *tw_gpu_read(struct tw_gpu_memory *memory, enum tw_gpu_space space,
			     uint64_t address, void *bytes, size_t size);
struct tw_error *tw_gpu_write(struct tw_gpu_memory *memory, enum tw_gpu_space space,
			      uint64_t address, const void *bytes, size_t size);

// The bytes at an address of the process, or NULL unless they lie in one recently used page.
static inline uint8_t *tw_gpu_recent(const struct tw_gpu_memory *memory, uint64_t address,
				     size_t size)
{
	uint64_t page = address / TW_PAGE_BYTES, offset = address % TW_PAGE_BYTES;
	const struct tw_gpu_recent_page *recent = &memory->recent[page % TW_GPU_RECENT_PAGES];
	return recent->end == page + 1 && offset + size <= TW_PAGE_BYTES ? recent->bytes + offset
									 : NULL;
}

void tw_gpu_memory_deinit(struct tw_gpu_memory *memory);

#endif
