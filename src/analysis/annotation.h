// The steps that make an annotation, in order: annotation.c lists the instructions with their
// costs, blocks.c the flow between them, line_tree.c their source, and estimate.c their time.
#ifndef TW_ANALYSIS_ANNOTATION_H
#define TW_ANALYSIS_ANNOTATION_H

#include "analysis/procedures.h"
#include "isa/isa.h"
#include <tracewalk/annotation.h>

struct tw_annotation {
	struct tw_annotation_info info;
	struct tw_profile *profile;
	struct tw_binary *binary;
	size_t event_count;
	TW_VEC(struct tw_annotated_instruction) instructions;
	// One for each instruction.
	TW_VEC(struct tw_insn) decoded;
	// The profile's links that start here, between instructions. One that leaves goes to
	// TW_NO_INDEX, and only spans that the code allows are kept.
	TW_VEC(struct tw_link) links;
	TW_VEC(struct tw_annotated_block) blocks;
	TW_VEC(struct tw_annotated_edge) edges;
	TW_VEC(struct tw_annotated_line) lines;
	struct tw_arena arena;
};

// Zeroed; NULL without memory.
static inline struct tw_cost *tw_annotation_new_costs(struct tw_annotation *annotation)
{
	return tw_arena_alloc(&annotation->arena,
			      (annotation->event_count + 1) * sizeof(struct tw_cost));
}

static inline void tw_annotation_add_costs(const struct tw_annotation *annotation,
					   const struct tw_cost *sums, const struct tw_cost *more)
{
	for (size_t i = 0; i < annotation->event_count; i++)
		tw_cost_add((struct tw_cost *)&sums[i], more[i]);
}

// Whether the next instruction may run straight after it, a call's return aside.
static inline bool tw_insn_falls_through(const struct tw_insn *insn)
{
	return insn->is_conditional ||
	       (insn->kind != TW_INSN_JUMP && insn->kind != TW_INSN_RETURN &&
		insn->kind != TW_INSN_INDIRECT_JUMP);
}

static inline bool tw_insn_calls(const struct tw_insn *insn)
{
	return insn->kind == TW_INSN_CALL || insn->kind == TW_INSN_INDIRECT_CALL;
}

struct tw_error *tw_annotation_add_blocks(struct tw_annotation *annotation);
struct tw_error *tw_annotation_add_lines(struct tw_annotation *annotation);
struct tw_error *tw_annotation_add_estimates(struct tw_annotation *annotation);

// Gives blocks the same number if the flow graph makes them run equally often. A block that nothing
// leads to is taken for an entry if `is_entered` says so.
struct tw_error *tw_annotation_find_classes(const struct tw_annotation *annotation,
					    const bool *is_entered, uint64_t *classes);

#endif
