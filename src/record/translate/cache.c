#include "record/translate/cache.h"

// More than any one block needs.
#define BLOCK_BYTES (16 * TW_KIB)
#define BLOCK_MARKS (12 * TW_SCAN_INSNS)
#define BLOCK_PATHS TW_SCAN_INSNS

static struct tw_error *reserve(struct tw_cache *cache)
{
	TW_NEED(TW_RESERVE(&cache->emitter.marks, BLOCK_MARKS) && TW_RESERVE(&cache->blocks, 1) &&
		TW_RESERVE(&cache->paths, BLOCK_PATHS) && TW_RESERVE(&cache->details, BLOCK_PATHS));
	return NULL;
}

struct tw_error *tw_cache_init(struct tw_cache *cache, size_t size)
{
	TW_TRY(tw_stubs_emit(&cache->emitter, &cache->stubs));
	cache->first = cache->emitter.now.code;
	cache->limit = cache->emitter.base + (uint32_t)size;
	cache->stub_marks = cache->emitter.marks.count;
	return tw_cache_clear(cache);
}

void tw_cache_deinit(struct tw_cache *cache)
{
	free(cache->emitter.marks.items);
	free(cache->blocks.items);
	free(cache->paths.items);
	free(cache->details.items);
	free(cache->uses.items);
	tw_map_deinit(&cache->numbers);
	tw_map_deinit(&cache->waiting);
	tw_map_deinit(&cache->pages);
}

struct tw_error *tw_cache_clear(struct tw_cache *cache)
{
	for (uint64_t i = 0; i < TW_BUCKETS; i++)
		*tw_cache_bucket(cache, i) = cache->stubs.trap_hunting;
	cache->emitter.now.code = cache->first;
	cache->emitter.marks.count = cache->stub_marks;
	cache->blocks.count = cache->paths.count = cache->details.count = cache->uses.count = 0;
	tw_map_clear(&cache->numbers);
	tw_map_clear(&cache->waiting);
	tw_map_clear(&cache->pages);
	TW_TRY(reserve(cache));
	tw_cache_add_path(cache, TW_PATH_ARRIVAL, (struct tw_path){ 0 },
			  (struct tw_path_detail){ 0 });
	return NULL;
}

bool tw_cache_is_full(const struct tw_cache *cache)
{
	return cache->limit - cache->emitter.now.code < BLOCK_BYTES ||
	       cache->paths.count + BLOCK_PATHS > UINT32_MAX >> TW_PATH_SHIFT;
}

struct tw_cached_block *tw_cache_find(const struct tw_cache *cache, uint64_t address)
{
	uint32_t number = tw_map_get(&cache->numbers, address, 0);
	return number && !cache->blocks.items[number - 1].is_dead ? &cache->blocks.items[number - 1]
								  : NULL;
}

uint32_t tw_cache_add_path(struct tw_cache *cache, unsigned ending, struct tw_path path,
			   struct tw_path_detail detail)
{
	cache->details.items[cache->details.count++] = detail;
	cache->paths.items[cache->paths.count] = path;
	return (uint32_t)cache->paths.count++ << TW_PATH_SHIFT | ending;
}

static struct tw_error *note_pages(struct tw_cache *cache, const struct tw_cached_block *block)
{
	for (uint64_t page = block->address & -TW_PAGE_BYTES; page < block->end;
	     page += TW_PAGE_BYTES) {
		TW_TRY(TW_PUSH(&cache->uses,
			       (struct tw_cached_use){ (uint32_t)(block - cache->blocks.items),
						       tw_map_get(&cache->pages, page, 0) }));
		TW_TRY(tw_map_set(&cache->pages, page, 0, (uint32_t)cache->uses.count));
	}
	return NULL;
}

// A list of waiting paths is kept once it has been linked, for when the block is made again.
static struct tw_error *link_exits(struct tw_cache *cache, size_t first_path)
{
	for (size_t path = first_path; path < cache->details.count; path++) {
		struct tw_path_detail *detail = &cache->details.items[path];
		if (!detail->link)
			continue;
		const struct tw_cached_block *target = tw_cache_find(cache, detail->target);
		if (target)
			tw_emitter_link(&cache->emitter, detail->link, target->entry);
		detail->next_waiting = tw_map_get(&cache->waiting, detail->target, 0);
		TW_TRY(tw_map_set(&cache->waiting, detail->target, 0, (uint32_t)path));
	}
	return NULL;
}

struct tw_error *tw_cache_add(struct tw_cache *cache, const struct tw_scan *scan, bool has_arrival)
{
	const struct tw_guest_insn *last = &scan->insns[scan->count - 1];
	size_t first_path = cache->paths.count;
	TW_TRY(reserve(cache));
	struct tw_cached_block *block = &cache->blocks.items[cache->blocks.count++];
	*block = (struct tw_cached_block){ scan->insns[0].address,
					   last->address + last->decoded.length,
					   .is_volatile = scan->is_volatile,
					   .has_arrival = has_arrival,
					   .is_system_call = last->kind == TW_GUEST_SYSTEM_CALL };
	tw_block_emit(cache, scan, block);
	TW_TRY(note_pages(cache, block));
	TW_TRY(link_exits(cache, first_path));
	for (uint32_t path = tw_map_get(&cache->waiting, block->address, 0); path;
	     path = cache->details.items[path].next_waiting)
		tw_emitter_link(&cache->emitter, cache->details.items[path].link, block->entry);
	return tw_map_set(&cache->numbers, block->address, 0, (uint32_t)cache->blocks.count);
}

struct tw_error *tw_cache_add_arrival(struct tw_cache *cache, struct tw_cached_block *block)
{
	uint64_t address = block->address;
	uint32_t entry = block->entry;
	block->has_arrival = true;
	TW_TRY(reserve(cache));
	uint32_t arrival = tw_arrival_emit(cache, address);
	tw_emit_jump(&cache->emitter, TW_JMP, entry);
	__atomic_store_n(tw_cache_bucket(cache, address), arrival, __ATOMIC_RELEASE);
	return NULL;
}

// The entry is aligned, and its first instruction is longer than the jump that replaces it.
static void kill_block(const struct tw_cache *cache, struct tw_cached_block *block)
{
	uint64_t *entry = (uint64_t *)tw_emitter_at(&cache->emitter, block->entry);
	uint64_t jump = 0xe9 | (uint64_t)(cache->stubs.trap_pending - (block->entry + 5)) << 8;
	__atomic_store_n(entry, (*entry & ~tw_low_bits(40)) | jump, __ATOMIC_RELEASE);
	block->is_dead = true;
}

// The first of a list stays, since the map has its number.
static void forget_in_page(struct tw_cache *cache, uint32_t use, uint64_t start, uint64_t end)
{
	for (struct tw_cached_use *kept = NULL; use; use = cache->uses.items[use - 1].next) {
		struct tw_cached_block *block =
			&cache->blocks.items[cache->uses.items[use - 1].block];
		if (!block->is_dead && block->address < end && block->end > start)
			kill_block(cache, block);
		if (kept && block->is_dead)
			kept->next = cache->uses.items[use - 1].next;
		else
			kept = &cache->uses.items[use - 1];
	}
}

void tw_cache_forget(void *context, uint64_t start, uint64_t end)
{
	struct tw_cache *cache = context;
	uint64_t first = start & -TW_PAGE_BYTES;
	if ((end - first) / TW_PAGE_BYTES < cache->pages.capacity) {
		for (uint64_t page = first; page < end; page += TW_PAGE_BYTES)
			forget_in_page(cache, tw_map_get(&cache->pages, page, 0), start, end);
		return;
	}
	for (size_t i = 0; i < cache->pages.capacity; i++)
		if (cache->pages.slots[i].key >= first && cache->pages.slots[i].key < end)
			forget_in_page(cache, cache->pages.slots[i].value, start, end);
}
