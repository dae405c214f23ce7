#include "gpu/memory.h"

#define PRESENT 1u
#define FRAME_MASK UINT64_C(0x7ffffff000)

struct tw_error *tw_gpu_memory_map_global(struct tw_gpu_memory *memory, uint32_t page,
					  uint64_t entry)
{
	return tw_map_set(&memory->global_table, page, 0,
			  (uint32_t)((entry & FRAME_MASK) / TW_PAGE_BYTES) << 2 | 2 |
				  (entry & PRESENT));
}

void tw_gpu_memory_set_root(struct tw_gpu_memory *memory, uint64_t root)
{
	memory->root = root & FRAME_MASK;
	memset(memory->recent, 0, sizeof memory->recent);
}

static uint8_t *existing_page(const struct tw_gpu_memory *memory, uint64_t frame)
{
	uint32_t number = tw_map_get(&memory->page_numbers, frame, 0);
	return number ? memory->pages.items[number - 1] : NULL;
}

static struct tw_error *touch_page(struct tw_gpu_memory *memory, uint64_t frame, uint8_t **out)
{
	if ((*out = existing_page(memory, frame)))
		return NULL;
	TW_NEED(TW_RESERVE(&memory->pages, 1));
	TW_NEED(*out = calloc(1, TW_PAGE_BYTES));
	memory->pages.items[memory->pages.count++] = *out;
	return tw_map_set(&memory->page_numbers, frame, 0, (uint32_t)memory->pages.count);
}

static bool translate(const struct tw_gpu_memory *memory, enum tw_gpu_space space, uint64_t page,
		      uint64_t *frame)
{
	if (space != TW_GPU_PROCESS) {
		uint32_t entry = tw_map_get(&memory->global_table, page, 0);
		*frame = space == TW_GPU_PHYSICAL ? page : entry >> 2;
		return space == TW_GPU_PHYSICAL || (entry & PRESENT);
	}
	if (memory->is_flat)
		return existing_page(memory, *frame = page);
	*frame = memory->root / TW_PAGE_BYTES;
	for (int shift = 27; shift >= 0; shift -= 9) {
		const uint8_t *table = existing_page(memory, *frame);
		uint64_t entry = table ? tw_load(table + 8 * (page >> shift & 511), 8) : 0;
		if (!(entry & PRESENT))
			return false;
		*frame = (entry & FRAME_MASK) / TW_PAGE_BYTES;
	}
	return true;
}

static struct tw_error *refuse(uint64_t address)
{
	return tw_error_new(TW_ERR_FORMAT, "no memory is mapped at %#" PRIx64, address);
}

struct tw_error *tw_gpu_memory_add(struct tw_gpu_memory *memory, uint64_t address,
				   const uint8_t page[TW_PAGE_BYTES])
{
	uint8_t *bytes;
	TW_TRY(touch_page(memory, address / TW_PAGE_BYTES, &bytes));
	memcpy(bytes, page, TW_PAGE_BYTES);
	return NULL;
}

struct tw_error *tw_gpu_locate(struct tw_gpu_memory *memory, uint64_t address, size_t size,
			       bool writes, uint8_t **out)
{
	uint64_t page = address / TW_PAGE_BYTES, frame;
	struct tw_gpu_recent_page *recent = &memory->recent[page % TW_GPU_RECENT_PAGES];
	if ((*out = tw_gpu_recent(memory, address, size, writes)))
		return NULL;
	if (memory->find_page) {
		TW_TRY(memory->find_page(memory, page, writes, recent));
	} else if (translate(memory, TW_GPU_PROCESS, page, &frame)) {
		TW_TRY(touch_page(memory, frame, out));
		*recent = (struct tw_gpu_recent_page){ page + 1, *out, NULL };
		if (memory->on_touch)
			memory->on_touch(memory->touch_context, page * TW_PAGE_BYTES, *out);
	} else {
		return refuse(address);
	}
	*out = tw_gpu_recent(memory, address, size, writes);
	return NULL;
}

// Gives the bytes at the address, and cuts `size` to what their page holds. Gives NULL for a page
// of zeros that is to stay so. `written` is NULL for a read.
static struct tw_error *find_part(struct tw_gpu_memory *memory, enum tw_gpu_space space,
				  uint64_t address, const uint8_t *written, size_t *size,
				  uint8_t **out)
{
	static const uint8_t zeros[TW_PAGE_BYTES];
	uint64_t frame;
	*size = TW_MIN(*size, TW_PAGE_BYTES - address % TW_PAGE_BYTES);
	if (space == TW_GPU_PROCESS)
		return tw_gpu_locate(memory, address, *size, written, out);
	if (!translate(memory, space, address / TW_PAGE_BYTES, &frame))
		return refuse(address);
	if (!existing_page(memory, frame) && (!written || !memcmp(written, zeros, *size)))
		return NULL;
	TW_TRY(touch_page(memory, frame, out));
	*out += address % TW_PAGE_BYTES;
	return NULL;
}

struct tw_error *tw_gpu_read(struct tw_gpu_memory *memory, enum tw_gpu_space space,
			     uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0, part; (part = size - done); done += part) {
		uint8_t *found = NULL;
		TW_TRY(find_part(memory, space, address + done, NULL, &part, &found));
		if (found)
			memcpy((uint8_t *)bytes + done, found, part);
		else
			memset((uint8_t *)bytes + done, 0, part);
	}
	return NULL;
}

struct tw_error *tw_gpu_write(struct tw_gpu_memory *memory, enum tw_gpu_space space,
			      uint64_t address, const void *bytes, size_t size)
{
	for (size_t done = 0, part; (part = size - done); done += part) {
		const uint8_t *written = (const uint8_t *)bytes + done;
		uint8_t *found = NULL;
		TW_TRY(find_part(memory, space, address + done, written, &part, &found));
		if (found)
			memcpy(found, written, part);
	}
	return NULL;
}

void tw_gpu_memory_deinit(struct tw_gpu_memory *memory)
{
	TW_EACH (page, &memory->pages)
		free(*page);
	free(memory->pages.items);
	tw_map_deinit(&memory->page_numbers);
	tw_map_deinit(&memory->global_table);
}
