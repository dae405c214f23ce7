#include "record/translate/translator.h"

#include "record/calls.h"

// These addresses are away from where Linux and the sanitizers put anything.
#define CODE_END 0x7ff00000u
#define CODE_BYTES (192 * TW_MIB)
#define CODE_TRIES 6
#define SLABS_START UINT64_C(0x540000000000)
#define SLAB_STEP (64 * TW_MIB)
#define SLAB_LANES 16
#define SLAB_TRIES 64
// Stopping a thread costs as much as translating this many blocks.
#define BLOCKS_AHEAD 12
#define NEAR_BYTES (64 * TW_KIB)

static size_t code_bytes(void)
{
	const char *chosen = secure_getenv("TRACEWALK_CACHE_KIB");
	size_t kib = chosen ? strtoul(chosen, NULL, 10) : 0;
	return kib ? sizeof(struct tw_cache_head) + TW_MIN(TW_MAX(kib, 32), 128 * TW_KIB) * TW_KIB
		   : CODE_BYTES;
}

static struct tw_error *add_code(struct tw_translator *translator, struct tw_share_request request)
{
	struct tw_cache *cache = &translator->cache;
	request.first = CODE_END - CODE_BYTES;
	request.step = -CODE_BYTES;
	request.count = CODE_TRIES;
	request.is_code = true;
	TW_TRY(tw_share_attach(&translator->code, code_bytes(), &request));
	cache->emitter.memory = translator->code.memory;
	cache->emitter.base = (uint32_t)translator->code.address;
	translator->scan.mirror->on_change = tw_cache_forget;
	translator->scan.mirror->change_context = cache;
	return tw_cache_init(cache, translator->code.size);
}

static struct tw_error *add_slab(struct tw_translator *translator, struct tw_share_request request)
{
	struct tw_share slab = { 0 };
	size_t lane_bytes = 2 * sizeof(struct tw_context), count = translator->slabs.count;
	// There is always room to give a lane back.
	TW_NEED(TW_RESERVE(&translator->slabs, 1) &&
		TW_RESERVE(&translator->free_lanes, (count + 1) * SLAB_LANES));
	request.instruction = translator->cache.stubs.syscall_at;
	request.first =
		count ? translator->slabs.items[count - 1].address + SLAB_STEP : SLABS_START;
	request.step = SLAB_STEP;
	request.count = SLAB_TRIES;
	TW_TRY(tw_share_attach(&slab, SLAB_LANES * lane_bytes, &request));
	translator->slabs.items[translator->slabs.count++] = slab;
	for (size_t i = SLAB_LANES; i--;)
		translator->free_lanes.items[translator->free_lanes.count++] =
			(struct tw_lane){ (struct tw_context *)(slab.memory + i * lane_bytes),
					  slab.address + i * lane_bytes };
	return NULL;
}

static struct tw_error *take_lane(struct tw_translator *translator, struct tw_runner *runner,
				  struct tw_share_request request)
{
	if (!translator->code.memory)
		TW_TRY(add_code(translator, request));
	if (!translator->free_lanes.count)
		TW_TRY(add_slab(translator, request));
	runner->lane = translator->free_lanes.items[--translator->free_lanes.count];
	return NULL;
}

void tw_translator_dismiss(struct tw_translator *translator, struct tw_runner *runner)
{
	if (runner->lane.contexts)
		translator->free_lanes.items[translator->free_lanes.count++] = runner->lane;
	*runner = (struct tw_runner){ 0 };
}

static struct tw_error *translate_ahead(struct tw_translator *translator, uint64_t address,
					uint64_t near, bool has_arrival, unsigned *left)
{
	struct tw_cache *cache = &translator->cache;
	struct tw_cached_block *block = tw_cache_find(cache, address);
	if (!*left || tw_cache_is_full(cache) || address - near + NEAR_BYTES > 2 * NEAR_BYTES)
		return NULL;
	if (block)
		return has_arrival && !block->has_arrival ? tw_cache_add_arrival(cache, block)
							  : NULL;
	--*left;
	tw_scan_block(&translator->scan, address);
	return translator->scan.count ? tw_cache_add(cache, &translator->scan, has_arrival) : NULL;
}

// The block, and the nearest of those that it leads to.
static struct tw_error *translate(struct tw_translator *translator, uint64_t address,
				  bool has_arrival)
{
	struct tw_cache *cache = &translator->cache;
	size_t path = cache->paths.count;
	unsigned left = 1 + BLOCKS_AHEAD;
	translator->scan.round++;
	TW_TRY(translate_ahead(translator, address, address, has_arrival, &left));
	for (; left && path < cache->paths.count; path++) {
		struct tw_path_detail detail = cache->details.items[path];
		if (detail.stack_change < 0)
			TW_TRY(translate_ahead(translator, cache->paths.items[path].address,
					       address, true, &left));
		if (detail.link)
			TW_TRY(translate_ahead(translator, detail.target, address, false, &left));
	}
	return NULL;
}

static void forget_if_changed(struct tw_translator *translator, const struct tw_cached_block *block)
{
	uint8_t code[TW_SCAN_INSNS * TW_INSN_MAX_BYTES];
	if (block && block->is_volatile &&
	    block->hash != tw_hash(0, code,
				   tw_mirror_read(translator->scan.mirror, block->address, code,
						  block->end - block->address)))
		tw_cache_forget(&translator->cache, block->address, block->address + 1);
}

struct tw_error *tw_translator_enter(struct tw_translator *translator, struct tw_runner *runner,
				     pid_t tid, const struct user_regs_struct *registers,
				     enum tw_entry *out)
{
	struct tw_cache *cache = &translator->cache;
	uint64_t address = tw_registers_next(registers), rewind = registers->rip - address;
	*out = TW_ENTRY_DECLINED;
	if (runner->must_step || (!runner->lane.contexts && rewind)) {
		runner->must_step = false;
		return NULL;
	}
	if (!runner->lane.contexts)
		TW_TRY(take_lane(translator, runner,
				 (struct tw_share_request){ tid, .registers = registers }));
	if (tw_cache_is_full(cache)) {
		*out = TW_ENTRY_FULL;
		return NULL;
	}
	translator->scan.tid = tid;
	forget_if_changed(translator, tw_cache_find(cache, address));
	TW_TRY(translate(translator, address, runner->was_hunting));
	runner->was_hunting = false;
	const struct tw_cached_block *block = tw_cache_find(cache, address);
	if (!block ||
	    (block->is_system_call &&
	     tw_call_is_watched((uint16_t)(rewind ? registers->orig_rax : registers->rax))))
		return NULL;
	struct tw_context *context = &runner->lane.contexts[runner->context ^= 1];
	struct user_regs_struct inside = *registers;
	context->saved[TW_R10] = registers->r10;
	context->saved[TW_R11] = registers->r11;
	runner->start = address;
	runner->gs_base = registers->gs_base;
	inside.r11 = -sizeof context->log;
	inside.gs_base =
		runner->lane.address + runner->context * sizeof *context + sizeof context->log;
	inside.rip = block->body + rewind;
	if (!tw_registers_set(tid, &inside))
		return tw_error_new(TW_ERR_CANCELLED, "it was killed");
	translator->inside++;
	*out = TW_ENTRY_DONE;
	return NULL;
}

static bool overlaps(const struct tw_share *share, uint64_t start, uint64_t end)
{
	return start < share->address + share->size && end > share->address;
}

bool tw_translator_owns(const struct tw_translator *translator, uint64_t start, uint64_t end)
{
	TW_EACH (slab, &translator->slabs)
		if (overlaps(slab, start, end))
			return true;
	return overlaps(&translator->code, start, end);
}

void tw_translator_deinit(struct tw_translator *translator)
{
	tw_cache_deinit(&translator->cache);
	tw_share_deinit(&translator->code);
	TW_EACH (slab, &translator->slabs)
		tw_share_deinit(slab);
	free(translator->slabs.items);
	free(translator->free_lanes.items);
}
