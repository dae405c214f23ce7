// What packets do when they meet a block, remembered so that it need not be walked again.
#ifndef TW_FLOW_MEMO_H
#define TW_FLOW_MEMO_H

#include "flow/counter.h"
#include "flow/footprint.h"
#include "flow/gist.h"

// An entry is for a block, some branch outcomes, and the packet after them. Outcomes are at most
// six bits under a stop bit, as in a short TNT packet, or 0 for none. They share a word, the
// *start*, with the block.
#define TW_OUTCOME_BITS 7

_Static_assert(TW_GRAPH_CHUNKS <= 1 << (32 - TW_GRAPH_CHUNK_BITS - TW_OUTCOME_BITS),
	       "a start has 32 bits");

static inline unsigned tw_outcome_count(uint64_t outcomes)
{
	return 63 - (unsigned)__builtin_clzll(outcomes | 1);
}

// The packet is a *token*. For a TIP that is the low 48 bits of its address, a number that stands
// for the view and mode, and its size. For a short TNT it is TW_TOKEN_TNT and the outcomes.
#define TW_TOKEN_SCOPE_SHIFT 48
#define TW_TOKEN_SCOPES (1u << 11)
// Set only in an entry, which no step then finds by itself: it ends with a return that is not
// compressed, and holds only if the call on the stack is the one that returns to `next`.
#define TW_TOKEN_CHECKED ((uint64_t)1 << 59)
#define TW_TOKEN_SIZE_SHIFT 60
#define TW_TOKEN_TNT ((uint64_t)1 << TW_TOKEN_SIZE_SHIFT)
// Packets that change nothing here are like a TNT without outcomes.
#define TW_TOKEN_PAD TW_TOKEN_TNT
#define TW_TOKEN_SHORT_CYC (TW_TOKEN_TNT | 1)
#define TW_TOKEN_MTC ((uint64_t)2 << TW_TOKEN_SIZE_SHIFT)
// A packet that the entry leaves alone.
#define TW_TOKEN_OTHER ((uint64_t)1)

#define TW_MEMO_PUSHES 2

// Calls, returns and branches are all one operation: store `pushes` on the return stack, move its
// top, and go on at `next`.
struct tw_memo_entry {
	uint64_t token;
	uint32_t start;
	uint8_t instructions;
	int8_t move;
	// Outcomes left over; and the packet's size, or 0 if the entry ends before it.
	uint8_t rest, advance;
	uint32_t pushes[TW_MEMO_PUSHES];
	// 0 stands for the block that the move has taken off the stack.
	uint32_t next;
	// The marks of the segments that took this step, as in footprint.h; or, in a memo with a
	// counter, how often it was taken; or, with a digester, the number of its blocks.
	uint32_t marks;
};

// Direct-mapped, and one thread's own. It starts small enough for cold code and the L1 cache, and
// grows for as long as it keeps missing.
struct tw_memo {
	struct tw_memo_entry *entries;
	size_t capacity, limit;
	// Entries in use, and those overwritten since the table last grew.
	size_t used, evictions;
	struct tw_map scopes;
	// The counter if there is one, or else the footprint, receives the marks of entries before
	// they are overwritten.
	struct tw_counter *counter;
	struct tw_footprint footprint;
	struct tw_digester *digester;
};

struct tw_error *tw_memo_init(struct tw_memo *memo, size_t limit_bytes);
void tw_memo_deinit(struct tw_memo *memo);

// `mask` is the table's size in bytes, less one entry.
static inline struct tw_memo_entry *tw_memo_place(struct tw_memo_entry *entries, size_t mask,
						  uint64_t token, uint32_t start)
{
	return (struct tw_memo_entry *)((char *)entries + ((token + (uint64_t)start * 0x61c88647) *
									   0x9e3779b97f4a7c15 >>
								   39 &
							   mask));
}

static inline size_t tw_memo_mask(size_t capacity)
{
	return (capacity - 1) * sizeof(struct tw_memo_entry);
}

// The bits that stand for `scope` in a token, or 0 if all are taken.
uint64_t tw_memo_scope_bits(struct tw_memo *memo, uint32_t scope);

// Moves the marks of all entries to the blocks that they run.
void tw_memo_sweep(struct tw_memo *memo, const struct tw_graph *graph);

// Empties the table. No token may be in use.
void tw_memo_forget(struct tw_memo *memo);

// Forgets everything if the numbers for scopes run low. No token may be in use.
void tw_memo_refresh(struct tw_memo *memo, const struct tw_graph *graph);

// Grows the table if it has been missing much. Entries then move.
bool tw_memo_adapt(struct tw_memo *memo);

// The entry, worked out and stored if it is not there. NULL if only the walker can do that step.
struct tw_memo_entry *tw_memo_find(struct tw_memo *memo, struct tw_finder *finder, uint32_t scope,
				   uint32_t start, uint64_t token);

#endif
