// A stretch as its legs: runs of instructions in one function, with no call or return before their
// end.
#ifndef TW_ANALYSIS_LEGS_H
#define TW_ANALYSIS_LEGS_H

#include "analysis/functions.h"
#include "trace/conveyor.h"

// What a hop does to the call stack, as far as its block shows.
enum tw_stack_move {
	TW_STACK_STAYS,
	TW_STACK_GROWS,
	TW_STACK_SHRINKS,
};

static inline enum tw_stack_move tw_hop_move(const struct tw_graph *graph, struct tw_hop hop)
{
	const struct tw_block *block = tw_graph_block(graph, hop.block);
	bool is_far = block->kind == TW_INSN_FAR;
	if (hop.count < block->count)
		return TW_STACK_STAYS;
	if (block->kind == TW_INSN_RETURN || (is_far && block->stack_use == TW_STACK_ENDS_TRAP))
		return TW_STACK_SHRINKS;
	// A system call whose handler is not traced goes straight on.
	bool traps = is_far && hop.outcome &&
		     tw_graph_block(graph, hop.outcome)->address != tw_block_end(block);
	return traps || tw_block_calls(block) ? TW_STACK_GROWS : TW_STACK_STAYS;
}

#define TW_LEG_MOVE_SHIFT 30
#define TW_LEG_WORDS 4

// It lies among a parcel's words.
struct tw_leg {
	uint32_t instructions;
	// As tw_functions_find() gives it, but 0 for a stub.
	uint32_t function;
	uint32_t first_block;
	// With its enum tw_stack_move in the top bits.
	uint32_t last_block;
};

struct tw_conveyor_rules tw_leg_rules(struct tw_functions *functions);

#endif
