// What a packet does when it meets a block, remembered so that it need not be walked again.
#ifndef TW_FLOW_MEMO_H
#define TW_FLOW_MEMO_H

#include "flow/graph.h"

// A token is a short TNT packet with this bit set, or else the 48 low bits of a TIP's address
// with a number above them that stands for the view and mode.
#define TW_TOKEN_TNT ((uint64_t)1 << 63)
#define TW_TOKEN_SCOPE_SHIFT 48
#define TW_TOKEN_SCOPES (1u << 15)

#define TW_MEMO_PUSHES 3
#define TW_MEMO_LEFT_OVER 256

// Calls, returns and branches are all one operation: store `pushes` on the return stack, move its
// top, and go on at `next`.
struct tw_memo_entry {
	uint64_t token;
	uint32_t block;
	uint8_t instructions;
	int8_t move;
	// Outcomes left over, as TW_MEMO_LEFT_OVER plus a short TNT packet; or 0.
	uint16_t rest;
	uint32_t pushes[TW_MEMO_PUSHES];
	// 0 stands for the block that the move has taken off the stack.
	uint32_t next;
};

// Direct-mapped, and one thread's own. It starts small enough for cold code and the L1 cache, and
// grows for as long as it keeps missing.
struct tw_memo {
	struct tw_memo_entry *entries;
	size_t capacity, limit;
	// Entries in use, and those overwritten since the table last grew.
	size_t used, evictions;
	struct tw_map scopes;
};

struct tw_error *tw_memo_init(struct tw_memo *memo, size_t limit_bytes);
void tw_memo_deinit(struct tw_memo *memo);

// `mask` is the table's size in bytes, less one entry.
static inline struct tw_memo_entry *tw_memo_place(struct tw_memo_entry *entries, size_t mask,
						  uint64_t token, uint32_t block)
{
	return (struct tw_memo_entry *)((char *)entries + ((token + (uint64_t)block * 0x61c88647) *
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

// Forgets everything if the numbers for scopes run low. No token may be in use.
void tw_memo_refresh(struct tw_memo *memo);

// Grows the table if it has been missing much. Entries then move.
bool tw_memo_adapt(struct tw_memo *memo);

// The entry, worked out and stored if it is not there. NULL if only the walker can do that step.
const struct tw_memo_entry *tw_memo_find(struct tw_memo *memo, struct tw_finder *finder,
					 uint32_t scope, uint32_t block, uint64_t token);

#endif
