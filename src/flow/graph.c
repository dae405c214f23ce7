#include "flow/graph.h"

#include "isa/disassembler.h"

#define CHUNK_ITEMS ((size_t)1 << TW_GRAPH_CHUNK_BITS)
#define MAX_BLOCK_INSTRUCTIONS 200
// Unresolved blocks belong to this one, which holds no code.
#define NO_REGION 0
// Takes the place of a region in the key of a varied block.
#define VARIED UINT32_MAX

struct tw_region {
	uint64_t start;
	struct tw_bytes code;
	enum tw_mode mode;
	const struct tw_mapping *mapping;
};

static struct tw_region *region_at(const struct tw_graph *graph, uint32_t region)
{
	return &graph->regions[region >> TW_GRAPH_CHUNK_BITS][region % CHUNK_ITEMS];
}

static uint32_t fail(struct tw_graph *graph)
{
	graph->failed = true;
	return 0;
}

static uint32_t append_block(struct tw_graph *graph, const struct tw_block *block)
{
	uint32_t number = graph->block_count, chunk = number >> TW_GRAPH_CHUNK_BITS;
	if (chunk == TW_GRAPH_CHUNKS ||
	    (!graph->blocks[chunk] &&
	     !(graph->blocks[chunk] = tw_pages_alloc(CHUNK_ITEMS * sizeof *block))))
		return fail(graph);
	memcpy(tw_graph_block(graph, number), block, sizeof *block);
	return graph->block_count++;
}

static uint32_t append_region(struct tw_graph *graph, struct tw_region region)
{
	uint32_t number = graph->region_count, chunk = number >> TW_GRAPH_CHUNK_BITS;
	if (chunk == TW_GRAPH_CHUNKS ||
	    (!graph->regions[chunk] &&
	     !(graph->regions[chunk] = malloc(CHUNK_ITEMS * sizeof region))))
		return fail(graph);
	*region_at(graph, number) = region;
	return graph->region_count++;
}

struct tw_error *tw_graph_open(struct tw_memory *memory, bool is_arm, struct tw_graph **out)
{
	struct tw_graph *graph = *out = tw_pages_alloc(sizeof *graph);
	TW_NEED(graph);
	graph->memory = memory;
	graph->is_arm = is_arm;
	graph->lowest_unmapped = TW_UNKNOWN;
	// The lock is held for so short a time that sleeping on it would cost more than waiting.
	graph->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
	append_region(graph, (struct tw_region){ 0 });
	append_block(graph, &(struct tw_block){ .address = TW_UNKNOWN, .kind = TW_BLOCK_NONE });
	TW_NEED(!graph->failed);
	return NULL;
}

void tw_graph_close(struct tw_graph *graph)
{
	if (!graph)
		return;
	for (size_t i = 0; i < TW_GRAPH_CHUNKS && graph->blocks[i]; i++)
		tw_pages_free(graph->blocks[i], CHUNK_ITEMS * sizeof(struct tw_block));
	for (size_t i = 0; i < TW_GRAPH_CHUNKS && graph->regions[i]; i++)
		free(graph->regions[i]);
	tw_map_deinit(&graph->block_numbers);
	tw_map_deinit(&graph->region_numbers);
	tw_pages_free(graph, sizeof *graph);
}

static enum tw_insn_status decode_at(const struct tw_region *region, const struct tw_block *block,
				     uint64_t address, struct tw_insn *insn)
{
	uint64_t offset = address - region->start;
	if (offset >= region->code.size)
		return TW_INSN_CUT;
	return tw_decode(
		tw_block_mode(block, region->mode),
		(struct tw_bytes){ region->code.data + offset, region->code.size - offset },
		address, insn);
}

// What a block's instructions have done to the stack so far.
struct stack_uses {
	bool has_switched;
	// Of the last instruction that did anything to it.
	enum tw_stack_use last;
};

static enum tw_stack_use qualify_branch(const struct tw_block *block, struct stack_uses uses)
{
	if (block->kind == TW_INSN_FAR && uses.last == TW_STACK_ENDS_TRAP)
		return TW_STACK_ENDS_TRAP;
	if (block->kind == TW_INSN_INDIRECT_JUMP && uses.last == TW_STACK_RESTORES)
		return TW_STACK_RESTORES;
	if (block->kind == TW_INSN_INDIRECT_JUMP && uses.has_switched)
		return TW_STACK_SWITCHES;
	if (block->kind != TW_INSN_RETURN)
		return TW_STACK_USUAL;
	if (block->count == 2 && (uses.last == TW_STACK_REDIRECTS || uses.last == TW_STACK_SKIPS))
		return uses.last;
	return uses.has_switched || uses.last == TW_STACK_PUSHES ? TW_STACK_SWITCHES
								 : TW_STACK_USUAL;
}

static void decode_block(const struct tw_region *region, struct tw_block *block)
{
	struct stack_uses uses = { 0 };
	while (block->kind == TW_INSN_PLAIN && block->count < MAX_BLOCK_INSTRUCTIONS) {
		struct tw_insn insn;
		enum tw_insn_status status = decode_at(region, block, tw_block_end(block), &insn);
		if (status != TW_INSN_DECODED) {
			if (!block->count)
				block->kind = status == TW_INSN_CUT ? TW_BLOCK_UNRESOLVED
								    : TW_BLOCK_INVALID;
			return;
		}
		block->kind = tw_insn_flow_kind(&insn, tw_block_end(block));
		block->exchanges = insn.exchanges;
		block->count++;
		block->size_bytes += insn.size_bytes;
		block->target = insn.target;
		if (insn.stack_use == TW_STACK_SWITCHES || insn.stack_use == TW_STACK_LEAVES_FRAME)
			uses.has_switched = insn.stack_use == TW_STACK_SWITCHES;
		uses.last = insn.stack_use ? insn.stack_use : uses.last;
	}
	block->stack_use = qualify_branch(block, uses);
}

// The block with that key. If there is none, `block` becomes it, unless that is NULL.
static uint32_t find_or_add(struct tw_graph *graph, uint64_t key, uint32_t subkey,
			    const struct tw_block *block)
{
	pthread_mutex_lock(&graph->lock);
	uint32_t number = tw_map_get(&graph->block_numbers, key, subkey);
	if (!number && block && (number = append_block(graph, block)) &&
	    !tw_succeeded(tw_map_set(&graph->block_numbers, key, subkey, number)))
		number = fail(graph);
	pthread_mutex_unlock(&graph->lock);
	return number;
}

static struct tw_block empty_block(const struct tw_graph *graph, uint32_t region, uint64_t entry)
{
	uint64_t address = tw_graph_address(graph, entry);
	return (struct tw_block){ .address = address,
				  .region = region,
				  .is_thumb = entry != address };
}

static uint32_t intern_block(struct tw_graph *graph, uint32_t region, uint64_t entry)
{
	uint32_t number = find_or_add(graph, entry, region, NULL);
	if (number)
		return number;
	struct tw_block block = empty_block(graph, region, entry);
	decode_block(region_at(graph, region), &block);
	return find_or_add(graph, entry, region, &block);
}

static uint64_t key_of_varied(uint32_t number, unsigned count, enum tw_insn_kind kind,
			      bool ends_skipped)
{
	return (uint64_t)number << 32 | count << 16 | kind << 1 | ends_skipped;
}

static uint32_t vary(struct tw_graph *graph, uint32_t number, unsigned count,
		     enum tw_insn_kind kind, bool ends_skipped)
{
	uint64_t key = key_of_varied(number, count, kind, ends_skipped);
	uint32_t known = find_or_add(graph, key, VARIED, NULL);
	if (known)
		return known;
	const struct tw_block *whole = tw_graph_block(graph, number);
	struct tw_block block = empty_block(graph, whole->region, tw_block_entry(whole));
	block.target = kind == TW_INSN_PLAIN ? TW_UNKNOWN : whole->target;
	block.exchanges = whole->exchanges;
	block.ends_skipped = ends_skipped;
	block.kind = kind;
	for (; block.count < count; block.count++)
		block.size_bytes =
			tw_graph_step_over(graph, whole, tw_block_end(&block)) - block.address;
	return find_or_add(graph, key, VARIED, &block);
}

uint32_t tw_graph_skip(struct tw_graph *graph, uint32_t number)
{
	struct tw_block *block = tw_graph_block(graph, number);
	uint32_t link = atomic_load_explicit(&block->links[TW_EDGE_TAKEN], memory_order_acquire);
	if (link)
		return link;
	link = vary(graph, number, block->count, TW_INSN_PLAIN, true);
	atomic_store_explicit(&block->links[TW_EDGE_TAKEN], link, memory_order_release);
	return link;
}

uint32_t tw_graph_unresolved(struct tw_graph *graph, uint64_t address)
{
	return intern_block(graph, NO_REGION, address);
}

uint32_t tw_graph_link(struct tw_graph *graph, struct tw_block *block, enum tw_edge edge)
{
	uint32_t link = intern_block(graph, block->region,
				     edge == TW_EDGE_TAKEN ? tw_block_target_entry(block)
							   : tw_block_end(block) | block->is_thumb);
	atomic_store_explicit(&block->links[edge], link, memory_order_release);
	return link;
}

// `owner` tells apart regions with the same addresses. If `copy`, the code need not outlive the
// call.
static uint32_t intern_region(struct tw_graph *graph, struct tw_region region, uint64_t owner,
			      bool copy)
{
	uint64_t facts[] = { region.code.size, region.mode, owner,
			     copy ? 1 : (uintptr_t)region.code.data };
	uint64_t key = tw_hash(region.start, facts, sizeof facts);
	pthread_mutex_lock(&graph->lock);
	uint32_t number = tw_map_get(&graph->region_numbers, key, (uint32_t)region.start);
	if (!number && copy &&
	    !(region.code.data =
		      tw_arena_copy(&graph->memory->arena, region.code.data, region.code.size)))
		fail(graph);
	else if (!number && (number = append_region(graph, region)) &&
		 !tw_succeeded(
			 tw_map_set(&graph->region_numbers, key, (uint32_t)region.start, number)))
		number = fail(graph);
	pthread_mutex_unlock(&graph->lock);
	return number;
}

static uint32_t find_region(struct tw_finder *finder, uint32_t scope, uint64_t address)
{
	for (size_t i = 0; i < TW_COUNT(finder->regions); i++) {
		const struct tw_found_region *found = &finder->regions[i];
		if (found->scope == scope && address >= found->start && address < found->end)
			return found->region;
	}
	struct tw_graph *graph = finder->graph;
	struct tw_extent extent;
	struct tw_region region = { .mode = tw_scope_mode(scope) };
	if (!tw_memory_find(graph->memory, tw_scope_view(scope), address, &extent)) {
		uint64_t lowest = graph->lowest_unmapped;
		while (address < lowest &&
		       !atomic_compare_exchange_weak(&graph->lowest_unmapped, &lowest, address))
			continue;
		return NO_REGION;
	}
	if (!tw_succeeded(tw_memory_code(graph->memory, &extent, &region.code)))
		return fail(graph);
	tw_image_note(extent.mapping->image, TW_IMAGE_ENTERED);
	region.start = extent.start;
	region.mapping = extent.mapping;
	struct tw_found_region found = { extent.start, extent.start + region.code.size, scope,
					 NO_REGION };
	if (address < found.end) {
		found.region = intern_region(graph, region, extent.mapping->order, false);
	} else {
		tw_image_note(extent.mapping->image, TW_IMAGE_FELL_SHORT);
		found.start = found.end;
		found.end = extent.end;
	}
	finder->regions[finder->oldest_region++ % TW_COUNT(finder->regions)] = found;
	return found.region;
}

// An instruction that lies in two mappings gets a region of its own, known by its bytes.
static uint32_t find_straddling(struct tw_graph *graph, uint32_t scope, uint64_t entry)
{
	struct tw_block block = empty_block(graph, NO_REGION, entry);
	uint64_t address = block.address;
	uint8_t bytes[TW_INSN_MAX_BYTES];
	struct tw_region region = { address, { bytes, sizeof bytes }, tw_scope_mode(scope), NULL };
	struct tw_insn insn;
	struct tw_extent extent;
	if (!tw_memory_find(graph->memory, tw_scope_view(scope), address, &extent))
		return 0;
	region.mapping = extent.mapping;
	if (!tw_succeeded(tw_memory_read(graph->memory, tw_scope_view(scope), address, bytes,
					 &region.code.size)))
		return fail(graph);
	enum tw_insn_status status = decode_at(&region, &block, address, &insn);
	if (status == TW_INSN_CUT)
		return 0;
	if (status == TW_INSN_DECODED)
		region.code.size = insn.size_bytes;
	uint32_t number = intern_region(
		graph, region, tw_hash(extent.mapping->order, bytes, region.code.size), true);
	return number ? intern_block(graph, number, entry) : 0;
}

static struct tw_found_block *recent_block(struct tw_finder *finder, uint32_t scope,
					   uint64_t address)
{
	return &finder->blocks[(((address + scope) * 0x9e3779b97f4a7c15) >> 40) %
			       TW_COUNT(finder->blocks)];
}

uint32_t tw_finder_vary(struct tw_finder *finder, uint32_t number, unsigned count,
			enum tw_insn_kind kind, bool ends_skipped)
{
	uint64_t key = key_of_varied(number, count, kind, ends_skipped);
	struct tw_found_block *found = recent_block(finder, VARIED, key);
	if (found->address != key || found->scope != VARIED)
		*found = (struct tw_found_block){
			key, VARIED, vary(finder->graph, number, count, kind, ends_skipped)
		};
	return found->block;
}

uint32_t tw_finder_find(struct tw_finder *finder, uint32_t scope, uint64_t address)
{
	struct tw_found_block *found = recent_block(finder, scope, address);
	if (found->address == address && found->scope == scope && found->block)
		return found->block;
	uint32_t region = find_region(finder, scope, tw_graph_address(finder->graph, address));
	if (region == NO_REGION)
		return 0;
	uint32_t block = intern_block(finder->graph, region, address);
	if (tw_graph_block(finder->graph, block)->kind == TW_BLOCK_UNRESOLVED)
		block = find_straddling(finder->graph, scope, address);
	*found = (struct tw_found_block){ address, scope, block };
	return block;
}

const struct tw_mapping *tw_graph_mapping(const struct tw_graph *graph,
					  const struct tw_block *block)
{
	return region_at(graph, block->region)->mapping;
}

uint64_t tw_graph_step_over(const struct tw_graph *graph, const struct tw_block *block,
			    uint64_t address)
{
	struct tw_insn insn;
	return address +
	       (decode_at(region_at(graph, block->region), block, address, &insn) == TW_INSN_DECODED
			? insn.size_bytes
			: 1);
}

int tw_graph_count_before(const struct tw_graph *graph, const struct tw_block *block,
			  uint64_t address)
{
	if (address - block->address >= block->size_bytes)
		return -1;
	int count = 0;
	uint64_t at = block->address;
	for (; at < address; count++)
		at = tw_graph_step_over(graph, block, at);
	return at == address ? count : -1;
}
