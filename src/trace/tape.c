#include "trace/tape.h"

void tw_tape_init(struct tw_tape *tape, struct tw_trace *trace)
{
	tw_expander_init(&tape->expander, trace);
	for (size_t i = 0; i < TW_TAPE_EXPANSIONS; i++)
		tape->recent[i] = &tape->expansions[i];
}

void tw_tape_deinit(struct tw_tape *tape)
{
	for (size_t i = 0; i < TW_TAPE_EXPANSIONS; i++)
		tw_expansion_deinit(&tape->expansions[i]);
	tw_expander_deinit(&tape->expander);
	free(tape->starts.items);
	free(tape->origins.items);
	tw_map_deinit(&tape->start_lists);
	tw_map_deinit(&tape->origin_numbers);
	tw_arena_deinit(&tape->arena);
}

struct tw_error *tw_tape_expand(struct tw_tape *tape, size_t number,
				const struct tw_expansion **out)
{
	const struct tw_stretch *stretch = &tape->history->stretches.items[number];
	size_t place = 0;
	while (place < TW_TAPE_EXPANSIONS - 1 && tape->recent[place]->stretch != stretch)
		place++;
	struct tw_expansion *expansion = tape->recent[place];
	memmove(tape->recent + 1, tape->recent, place * sizeof(void *));
	*out = tape->recent[0] = expansion;
	return expansion->stretch == stretch
		       ? NULL
		       : tw_expand(&tape->expander, tape->history, stretch, expansion);
}

struct tw_error *tw_tape_starts(struct tw_tape *tape, uint32_t number, const uint16_t **out)
{
	uint32_t list = tw_map_get(&tape->start_lists, number, 0);
	if (!list) {
		const struct tw_graph *graph = tape->expander.trace->graph;
		const struct tw_block *block = tw_graph_block(graph, number);
		list = (uint32_t)tape->starts.count + 1;
		for (uint64_t at = block->address, i = 0; i < block->count; i++) {
			TW_TRY(TW_PUSH(&tape->starts, (uint16_t)(at - block->address)));
			at = tw_graph_step_over(graph, block, at);
		}
		TW_TRY(tw_map_set(&tape->start_lists, number, 0, list));
	}
	*out = tape->starts.items + list - 1;
	return NULL;
}

// Most reads are next to the last.
static const struct tw_pass *find_pass(struct tw_tape *tape, const tw_passes *passes,
				       uint32_t offset)
{
	size_t low = tape->last_pass - !!tape->last_pass, high = TW_MIN(low + 3, passes->count);
	if (low >= high || passes->items[low].offset > offset ||
	    passes->items[high].offset <= offset) {
		low = 0;
		high = passes->count;
	}
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		*(passes->items[middle].offset <= offset ? &low : &high) = middle;
	}
	return &passes->items[tape->last_pass = low];
}

static bool holds(const struct tw_history *history, const struct tw_stretch *stretch,
		  uint64_t position)
{
	return (uintptr_t)stretch - (uintptr_t)history->stretches.items <
		       history->stretches.count * sizeof *stretch &&
	       position - stretch->position - 1 < stretch->slice->instructions;
}

struct tw_error *tw_tape_read(struct tw_tape *tape, uint64_t position, struct tw_spot *out)
{
	const struct tw_expansion *expansion = tape->recent[0];
	if (!holds(tape->history, expansion->stretch, position))
		TW_TRY(tw_tape_expand(tape, tw_history_stretch_of(tape->history, position),
				      &expansion));
	uint32_t offset = (uint32_t)(position - expansion->stretch->position - 1);
	const struct tw_pass *pass = find_pass(tape, &expansion->passes, offset);
	const struct tw_circumstance *circumstance =
		&expansion->circumstances
			 .items[TW_RANK(&expansion->circumstances, offset, offset) - 1];
	const uint16_t *starts;
	TW_TRY(tw_tape_starts(tape, pass->block, &starts));
	*out = (struct tw_spot){
		.position = position,
		.address = tw_graph_block(tape->expander.trace->graph, pass->block)->address +
			   starts[offset - pass->offset],
		.expansion = expansion,
		.pass = pass,
		.circumstance = circumstance,
		.depth = pass->depth,
		.view = tw_scope_view(circumstance->scope),
	};
	return NULL;
}

struct tw_error *tw_tape_origin(struct tw_tape *tape, uint32_t view, uint64_t address,
				const struct tw_origin **out)
{
	uint32_t number = tw_map_get(&tape->origin_numbers, address, view);
	if (!number) {
		struct tw_source_facts facts;
		TW_TRY(tw_trace_source_facts(tape->expander.trace, view, address, TW_ROW_STATEMENT,
					     &facts));
		size_t size = facts.level_count * sizeof *facts.levels;
		struct tw_origin *origin = tw_arena_alloc(&tape->arena, sizeof *origin + size);
		TW_NEED(origin);
		*origin = (struct tw_origin){ (uint32_t)facts.level_count,
					      facts.starts_row && facts.is_statement,
					      facts.is_statement, facts.is_in_prologue };
		memcpy(origin->levels, facts.levels, size);
		TW_TRY(TW_PUSH(&tape->origins, origin));
		number = (uint32_t)tape->origins.count;
		TW_TRY(tw_map_set(&tape->origin_numbers, address, view, number));
	}
	*out = tape->origins.items[number - 1];
	return NULL;
}

struct tw_error *tw_tape_count_until(struct tw_tape *tape, uint64_t tsc, uint64_t *out)
{
	const struct tw_expansion *expansion;
	size_t begun = TW_RANK(&tape->history->stretches, tsc, tsc);
	TW_TRY(tw_tape_expand(tape, begun - !!begun, &expansion));
	*out = expansion->stretch->position + expansion->stretch->slice->instructions;
	TW_EACH (circumstance, &expansion->circumstances) {
		if (circumstance->tsc != TW_UNKNOWN && circumstance->tsc > tsc) {
			*out = expansion->stretch->position + circumstance->offset;
			break;
		}
	}
	return NULL;
}
