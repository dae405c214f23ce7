// The block graph: code is decoded once, on first use, and shared by all threads.
//
// A block belongs to a region, which is one extent of one mapping in one mode, and links only to
// blocks of that region. So a link is right in every view that holds the region, and never goes
// stale. A branch that leaves the region links to a block that just says "look this address up".
//
// On Arm, an address that code is *entered* at has bit 0 set for Thumb, as in the processor's own
// registers. So A32 and Thumb share a mode here, and a block links to both.
#ifndef TW_FLOW_GRAPH_H
#define TW_FLOW_GRAPH_H

#include "image/memory.h"
#include "isa/isa.h"

// A block's kind is the enum tw_insn_kind of its last instruction, or one of these, which have
// none.
enum {
	// The address must be looked up in the current view.
	TW_BLOCK_UNRESOLVED = TW_INSN_KIND_COUNT,
	TW_BLOCK_INVALID,
	// Block 0, which stands for an address that is not known.
	TW_BLOCK_NONE,
};

enum tw_edge {
	TW_EDGE_NEXT,
	TW_EDGE_TAKEN,
};

// Instructions that follow one another, up to the first that is not TW_INSN_PLAIN.
struct tw_block {
	uint64_t address, target;
	// By enum tw_edge. 0 until first followed.
	_Atomic uint32_t links[2];
	unsigned region : 29;
	unsigned is_thumb : 1;
	// Its direct branch changes between A32 and Thumb.
	unsigned exchanges : 1;
	// Its last instruction failed its condition, whatever that is.
	unsigned ends_skipped : 1;
	unsigned size_bytes : 12;
	// An enum tw_stack_use, which qualifies a return or an indirect or far branch.
	unsigned stack_use : 4;
	uint8_t count, kind;
};

_Static_assert(sizeof(struct tw_block) == 32, "two blocks must share a cache line");

static inline uint64_t tw_block_end(const struct tw_block *block)
{
	return block->address + block->size_bytes;
}

static inline uint64_t tw_block_entry(const struct tw_block *block)
{
	return block->address | block->is_thumb;
}

// Where its direct branch enters code.
static inline uint64_t tw_block_target_entry(const struct tw_block *block)
{
	return block->target | (block->is_thumb ^ block->exchanges);
}

static inline bool tw_block_calls(const struct tw_block *block)
{
	return block->kind == TW_INSN_CALL || block->kind == TW_INSN_INDIRECT_CALL;
}

static inline bool tw_block_is_indirect(const struct tw_block *block)
{
	return block->kind == TW_INSN_INDIRECT_JUMP || block->kind == TW_INSN_INDIRECT_CALL;
}

#define TW_GRAPH_CHUNK_BITS 16
#define TW_GRAPH_CHUNKS 512

struct tw_graph {
	struct tw_memory *memory;
	bool is_arm;
	// Blocks and regions never move, so that they are read without the lock.
	struct tw_block *blocks[TW_GRAPH_CHUNKS];
	struct tw_region *regions[TW_GRAPH_CHUNKS];
	// Set for good once memory runs out. Lookups then give 0.
	atomic_bool failed;
	// The lowest address that was looked up where nothing is mapped, or TW_UNKNOWN.
	_Atomic uint64_t lowest_unmapped;
	// Keeps what is written often off the cache line of what every thread reads.
	char spacing[64];
	pthread_mutex_t lock;
	uint32_t block_count, region_count;
	struct tw_map block_numbers, region_numbers;
};

// One thread's recent lookups. A zeroed one, with its graph set, is ready.
struct tw_finder {
	struct tw_graph *graph;
	struct tw_found_block {
		uint64_t address;
		uint32_t scope, block;
	} blocks[4096];
	struct tw_found_region {
		uint64_t start, end;
		uint32_t scope, region;
	} regions[16];
	unsigned oldest_region;
};

struct tw_error *tw_graph_open(struct tw_memory *memory, bool is_arm, struct tw_graph **out);
void tw_graph_close(struct tw_graph *graph);

static inline struct tw_block *tw_graph_block(const struct tw_graph *graph, uint32_t block)
{
	return &graph->blocks[block >> TW_GRAPH_CHUNK_BITS]
			     [block & tw_low_bits(TW_GRAPH_CHUNK_BITS)];
}

// A view and a mode, as one number.
static inline uint32_t tw_scope(uint32_t view, enum tw_mode mode)
{
	return view << 4 | mode;
}

static inline uint32_t tw_scope_view(uint32_t scope)
{
	return scope >> 4;
}

static inline enum tw_mode tw_scope_mode(uint32_t scope)
{
	return scope & 15;
}

static inline enum tw_mode tw_block_mode(const struct tw_block *block, enum tw_mode of_scope)
{
	return block->is_thumb && of_scope == TW_MODE_A32 ? TW_MODE_THUMB : of_scope;
}

// The address of the code that is entered at `entry`, which may be TW_UNKNOWN.
static inline uint64_t tw_graph_address(const struct tw_graph *graph, uint64_t entry)
{
	return entry == TW_UNKNOWN ? entry : entry & ~(uint64_t)graph->is_arm;
}

// The block that is entered at `address`, which is never unresolved; 0 if no image supplies the
// code.
uint32_t tw_finder_find(struct tw_finder *finder, uint32_t scope, uint64_t address);

uint32_t tw_graph_unresolved(struct tw_graph *graph, uint64_t address);
uint32_t tw_graph_link(struct tw_graph *graph, struct tw_block *block, enum tw_edge edge);

static inline uint32_t tw_graph_follow(struct tw_graph *graph, struct tw_block *block,
				       enum tw_edge edge)
{
	uint32_t link = atomic_load_explicit(&block->links[edge], memory_order_acquire);
	return TW_LIKELY(link) ? link : tw_graph_link(graph, block, edge);
}

// A block of the first `count` instructions of block `number`, as if it ended with that kind.
uint32_t tw_finder_vary(struct tw_finder *finder, uint32_t number, unsigned count,
			enum tw_insn_kind kind, bool ends_skipped);

// On Arm any branch may fail its condition, which a return or later kind does for an outcome of 0.
static inline bool tw_graph_may_skip(const struct tw_graph *graph, const struct tw_block *block)
{
	return graph->is_arm && block->kind >= TW_INSN_RETURN && block->kind < TW_INSN_KIND_COUNT;
}

// The block that has then run. It takes the place of the link TW_EDGE_TAKEN.
uint32_t tw_graph_skip(struct tw_graph *graph, uint32_t number);

// Where a block that needs no packet goes on.
static inline uint32_t tw_graph_successor(struct tw_graph *graph, struct tw_block *block)
{
	return tw_graph_follow(graph, block,
			       block->kind >= TW_INSN_JUMP ? TW_EDGE_TAKEN : TW_EDGE_NEXT);
}

// The mapping that a block with instructions starts in.
const struct tw_mapping *tw_graph_mapping(const struct tw_graph *graph,
					  const struct tw_block *block);

// The address that follows the block's instruction at `address`.
uint64_t tw_graph_step_over(const struct tw_graph *graph, const struct tw_block *block,
			    uint64_t address);

// How many of the block's instructions precede the one at `address`; -1 if none starts there.
int tw_graph_count_before(const struct tw_graph *graph, const struct tw_block *block,
			  uint64_t address);

#endif
