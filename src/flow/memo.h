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

// The walker keeps the current block on top of the return stack. So calls, returns and branches
// are all one operation: store `slots` near the top, then move the top.
struct tw_memo_entry {
	uint64_t token;
	uint32_t block;
	uint8_t instructions;
	// Outcomes left over, as a short TNT packet, or 0.
	uint8_t rest;
	int8_t store_at, move;
	uint32_t slots[TW_MEMO_PUSHES + 1];
};

// Direct-mapped, and one thread's own. It starts small enough for cold code and the L1 cache, and
// grows for as long as it keeps missing.
struct tw_memo {
	struct tw_memo_entry *entries;
	size_t capacity, limit, fills;
	unsigned shift;
	struct tw_map scopes;
};

struct tw_error *tw_memo_init(struct tw_memo *memo, size_t limit_bytes);
void tw_memo_deinit(struct tw_memo *memo);

static inline size_t tw_memo_place(uint64_t token, uint32_t block, unsigned shift)
{
	return (token + ((uint64_t)block << 28)) * 0x9e3779b97f4a7c15 >> shift;
}

// The bits that stand for `scope` in a token, or 0 if all are taken.
uint64_t tw_memo_scope_bits(struct tw_memo *memo, uint32_t scope);

// Forgets everything if the numbers for scopes run low. No token may be in use.
void tw_memo_refresh(struct tw_memo *memo);

// Works out the entry and stores it, which may move the table. False if only the walker can do that step.
bool tw_memo_fill(struct tw_memo *memo, struct tw_finder *finder, uint32_t scope, uint32_t block, uint64_t token);

#endif
