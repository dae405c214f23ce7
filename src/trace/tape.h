// Any instruction of a thread by its position, from the few stretches that were last decoded.
#ifndef TW_TRACE_TAPE_H
#define TW_TRACE_TAPE_H

#include "trace/expansion.h"

#define TW_TAPE_EXPANSIONS 4

// Its pointers live until the tape is next asked for another stretch.
struct tw_spot {
	uint64_t position, address;
	const struct tw_expansion *expansion;
	const struct tw_pass *pass;
	const struct tw_circumstance *circumstance;
	uint32_t depth, view;
};

// What struct tw_source_facts holds, in no more room than it needs. It lives as long as the tape.
struct tw_origin {
	uint32_t level_count;
	bool starts_statement, is_statement, is_in_prologue;
	struct tw_source_level levels[];
};

// One cursor's own. It starts zeroed.
struct tw_tape {
	const struct tw_history *history;
	// The most recently used first.
	struct tw_expansion *recent[TW_TAPE_EXPANSIONS];
	struct tw_expansion expansions[TW_TAPE_EXPANSIONS];
	// Of the pass that was last found, in the most recent.
	size_t last_pass;
	// Where each instruction starts in its block, and by block number where those lists begin.
	TW_VEC(uint16_t) starts;
	struct tw_map start_lists;
	TW_VEC(const struct tw_origin *) origins;
	struct tw_map origin_numbers;
	struct tw_arena arena;
	struct tw_expander expander;
};

void tw_tape_init(struct tw_tape *tape, struct tw_trace *trace);
void tw_tape_deinit(struct tw_tape *tape);

// By the number of a stretch.
struct tw_error *tw_tape_expand(struct tw_tape *tape, size_t number,
				const struct tw_expansion **out);
// `position` is one of the thread's.
struct tw_error *tw_tape_read(struct tw_tape *tape, uint64_t position, struct tw_spot *out);
// The offsets of a block's instructions. They live until the next call of this or the one above.
struct tw_error *tw_tape_starts(struct tw_tape *tape, uint32_t number, const uint16_t **out);
struct tw_error *tw_tape_origin(struct tw_tape *tape, uint32_t view, uint64_t address,
				const struct tw_origin **out);

// How many of the thread's instructions had run by that time.
struct tw_error *tw_tape_count_until(struct tw_tape *tape, uint64_t tsc, uint64_t *out);

#endif
