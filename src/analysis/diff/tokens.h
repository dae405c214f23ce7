// A stretch as tokens: one word for each call, return and decision, the same in either trace.
#ifndef TW_ANALYSIS_DIFF_TOKENS_H
#define TW_ANALYSIS_DIFF_TOKENS_H

#include "analysis/diff/lens.h"
#include "trace/conveyor.h"

// Without the first, the bits after these three are a hash of the branch and where it went.
#define TW_TOKEN_SPECIAL (1u << 31)
#define TW_TOKEN_CALLS (1u << 30)
#define TW_TOKEN_RETURNS (1u << 29)
// A special one has a tw_veil here, and then its hash. With a veil of 0 it only changes the depth.
#define TW_TOKEN_VEIL_SHIFT 25
// These take the place of a veil.
#define TW_TOKEN_LINE 6
#define TW_TOKEN_GAP 7

static inline uint32_t tw_token_special(unsigned veil)
{
	return TW_TOKEN_SPECIAL | veil << TW_TOKEN_VEIL_SHIFT;
}

static inline unsigned tw_token_veil(uint32_t token)
{
	return token >> TW_TOKEN_VEIL_SHIFT & (TW_VEIL_REASON | TW_VEIL_CALLEES);
}

static inline bool tw_token_is(uint32_t token, unsigned veil)
{
	return (token & TW_TOKEN_SPECIAL) && tw_token_veil(token) == veil;
}

static inline int tw_token_depth(uint32_t token)
{
	return !!(token & TW_TOKEN_CALLS) - !!(token & TW_TOKEN_RETURNS);
}

// With `locates`, each token's place is taken by the number of its instruction in the stretch, from
// 1. That of a gap is the instruction before.
struct tw_conveyor_rules tw_token_rules(struct tw_lens *lens, bool locates);

// A block's veil. `cache` is one thread's own.
struct tw_error *tw_block_veil(struct tw_lens *lens, tw_words *cache, uint32_t block, tw_veil *out);

#endif
