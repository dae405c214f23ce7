// The code of a trace that gives each instruction's bits. Whenever they differ from those seen at
// that address before, a new view begins.
#ifndef TW_SOURCE_SEEN_CODE_H
#define TW_SOURCE_SEEN_CODE_H

#include "source/lowered.h"

struct tw_seen_instruction {
	struct tw_span span;
	uint32_t bits, generation;
};

// It starts zeroed but for `lowered`.
struct tw_seen_code {
	struct tw_lowered *lowered;
	// The views that have ended.
	uint32_t generation;
	TW_VEC(struct tw_seen_instruction) instructions;
	// By address and mode, one more than an index above; and by address, 1 << 16 | a halfword.
	struct tw_map instruction_numbers, halfwords;
	// The addresses of the halfwords that are new in this view.
	TW_VEC(uint64_t) fresh;
};

// `bits` are as they lie in memory. The span lives until the next call.
struct tw_error *tw_seen_code_add(struct tw_seen_code *code, enum tw_mode mode, uint64_t address,
				  uint32_t bits, const struct tw_span **out);

static inline uint32_t tw_seen_code_view(const struct tw_seen_code *code)
{
	return TW_VIEW_BARE + 1 + code->generation;
}

// Writes the notes of the present view, and begins another.
struct tw_error *tw_seen_code_end_view(struct tw_seen_code *code);
void tw_seen_code_deinit(struct tw_seen_code *code);

#endif
