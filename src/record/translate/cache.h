// A process's translated code: its blocks, the paths through them, and the links between them.
#ifndef TW_RECORD_TRANSLATE_CACHE_H
#define TW_RECORD_TRANSLATE_CACHE_H

#include "record/translate/scan.h"
#include "record/translate/stubs.h"

struct tw_cached_block {
	uint64_t address, end;
	// Of its bytes, if it is volatile.
	uint64_t hash;
	// Where other blocks come in, and where a thread whose log is whole does.
	uint32_t entry, body;
	bool is_volatile, is_dead, has_arrival, is_system_call;
};

// What the encoder need not know of a path.
struct tw_path_detail {
	// `target` is 0 for an indirect branch.
	uint64_t start, target;
	// Of a direct branch: where its distance is, and the next path that waits for the same
	// block.
	uint32_t link, next_waiting;
	// Of an indirect one: some code before it has run.
	uint32_t before;
	// What its branch adds to the stack pointer.
	int32_t stack_change;
};

// Path 0 is an arrival whose address anyone may set.
struct tw_cache {
	struct tw_emitter emitter;
	struct tw_stubs stubs;
	// Where blocks begin and must end, and the marks of what comes before.
	uint32_t first, limit;
	size_t stub_marks;
	TW_VEC(struct tw_cached_block) blocks;
	TW_VEC(struct tw_path) paths;
	TW_VEC(struct tw_path_detail) details;
	// By address: its latest block's number from 1, and the first path that waits for one.
	struct tw_map numbers, waiting;
	// By page: one more than the first of a list of the blocks that have code there.
	struct tw_map pages;
	TW_VEC(struct tw_cached_use {
		uint32_t block;
		uint32_t next;
	}) uses;
};

// The cache starts zeroed, but for the emitter's memory and base.
struct tw_error *tw_cache_init(struct tw_cache *cache, size_t size);
void tw_cache_deinit(struct tw_cache *cache);
// No thread may be in a block, and no log may hold a path.
struct tw_error *tw_cache_clear(struct tw_cache *cache);
bool tw_cache_is_full(const struct tw_cache *cache);

// NULL unless there is a live one. It lasts until another is added.
struct tw_cached_block *tw_cache_find(const struct tw_cache *cache, uint64_t address);
// Translates what was scanned. An arrival lets indirect branches reach it.
struct tw_error *tw_cache_add(struct tw_cache *cache, const struct tw_scan *scan, bool has_arrival);
struct tw_error *tw_cache_add_arrival(struct tw_cache *cache, struct tw_cached_block *block);
// Threads that come to these blocks will stop for the recorder. It has the form of `on_change`.
void tw_cache_forget(void *context, uint64_t start, uint64_t end);

// The rest is between cache.c and block.c. Room has been reserved.
// Gives its word, without the branches.
uint32_t tw_cache_add_path(struct tw_cache *cache, unsigned ending, struct tw_path path,
			   struct tw_path_detail detail);
void tw_block_emit(struct tw_cache *cache, const struct tw_scan *scan,
		   struct tw_cached_block *block);
// It runs on into whatever is emitted next. Gives its address.
uint32_t tw_arrival_emit(struct tw_cache *cache, uint64_t address);

static inline uint64_t *tw_cache_bucket(const struct tw_cache *cache, uint64_t address)
{
	return &((struct tw_cache_head *)cache->emitter.memory)->buckets[address % TW_BUCKETS];
}

#endif
