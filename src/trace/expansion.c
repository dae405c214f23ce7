#include "trace/expansion.h"

void tw_expander_init(struct tw_expander *expander, struct tw_trace *trace)
{
	expander->trace = trace;
	expander->finder.graph = trace->graph;
	expander->walker.config = &trace->recording.config;
	expander->walker.finder = &expander->finder;
}

void tw_expander_deinit(struct tw_expander *expander)
{
	tw_walker_deinit(&expander->walker);
	tw_window_deinit(&expander->window);
}

struct tw_error *tw_expander_start(struct tw_expander *expander, const struct tw_slice *slice)
{
	struct tw_segment segment;
	TW_TRY(tw_segment_load(&expander->window, tw_trace_stream_of(expander->trace, slice),
			       slice->start, slice->end, &segment));
	return tw_walker_start_turn(&expander->walker, &segment, slice->turn);
}

void tw_expansion_deinit(struct tw_expansion *expansion)
{
	free(expansion->passes.items);
	free(expansion->circumstances.items);
	free(expansion->calls.items);
}

// Estimates of time can overshoot the next exact one, so as in a walk it is kept from going back.
static struct tw_error *note_change(struct tw_expansion *out, const struct tw_walker *walker,
				    const struct tw_stretch *stretch)
{
	const struct tw_turn *turn = &walker->turns.items[stretch->slice->turn];
	struct tw_circumstance last = out->circumstances.items[out->circumstances.count - 1];
	struct tw_circumstance now = { walker->instructions, walker->clock.tsc,
				       stretch->gaps + turn->gaps, walker->scope, 0 };
	if (last.tsc != TW_UNKNOWN && now.tsc < last.tsc)
		now.tsc = last.tsc;
	now.gaps = TW_MAX(now.gaps, last.gaps);
	now.gap = now.gaps > last.gaps ? turn->last_gap : now.offset == last.offset ? last.gap : 0;
	out->circumstances.count -= now.offset == last.offset;
	return TW_PUSH(&out->circumstances, now);
}

static struct tw_error *decode(struct tw_expander *expander, const struct tw_stretch *stretch,
			       struct tw_expansion *out)
{
	const struct tw_slice *slice = stretch->slice;
	struct tw_walker *walker = &expander->walker;
	walker->passes = &out->passes;
	TW_TRY(tw_expander_start(expander, slice));
	if (walker->turns.count <= slice->turn)
		return tw_trace_error_changed();
	TW_TRY(TW_PUSH(&out->circumstances,
		       (struct tw_circumstance){ .tsc = TW_UNKNOWN,
						 .gaps = stretch->gaps + slice->continues_gap,
						 .gap = stretch->open_gap }));
	const struct tw_turn *turn = &walker->turns.items[slice->turn];
	while (!tw_walker_is_past_turn(walker, slice->turn)) {
		TW_TRY(note_change(out, walker, stretch));
		uint64_t tsc = walker->clock.tsc;
		uint32_t scope = walker->scope, gaps = turn->gaps;
		do
			tw_walker_step(walker);
		while (walker->clock.tsc == tsc && walker->scope == scope && turn->gaps == gaps &&
		       !tw_walker_is_past_turn(walker, slice->turn));
	}
	TW_TRY(tw_walker_check(walker));
	if (turn->instructions != slice->instructions)
		return tw_trace_error_changed();
	TW_NEED(TW_RESERVE(&out->passes, 1));
	out->passes.items[out->passes.count] =
		(struct tw_pass){ .offset = (uint32_t)slice->instructions };
	return NULL;
}

// As in journal.c, a return thunk ends its own call and the one before.
static uint32_t return_from(const struct tw_expansion *out, const struct tw_history *history,
			    uint32_t stack, const struct tw_block *block, uint64_t target)
{
	const struct tw_call *call = tw_expansion_call(out, history, stack);
	const struct tw_call *outer = tw_expansion_call(out, history, call->parent);
	if (block->stack_use == TW_STACK_SKIPS && call->address != target &&
	    outer->address == target)
		call = outer;
	return call->parent ? call->parent : stack;
}

static struct tw_error *follow_calls(const struct tw_graph *graph, const struct tw_history *history,
				     const struct tw_stretch *stretch, struct tw_expansion *out)
{
	size_t next = stretch->first_turnabout, end = next + stretch->turnabout_count;
	uint32_t stack = stretch->stack, depth = history->calls.items[stack].depth;
	const struct tw_circumstance *now = out->circumstances.items;
	const struct tw_circumstance *last = now + out->circumstances.count - 1;
	TW_EACH (pass, &out->passes) {
		for (; next < end && history->turnabouts.items[next].after <= pass->offset;
		     next++) {
			stack = history->turnabouts.items[next].stack;
			depth = history->calls.items[stack].depth;
		}
		pass->stack = stack;
		pass->depth = depth;
		const struct tw_block *block = tw_graph_block(graph, pass->block);
		bool calls = tw_block_calls(block);
		if (!(calls || block->kind == TW_INSN_RETURN || block->kind == TW_INSN_FAR) ||
		    pass[1].offset - pass->offset != block->count)
			continue;
		uint64_t target = tw_graph_block(graph, pass[1].block)->address;
		bool traps = block->kind == TW_INSN_FAR && block->stack_use != TW_STACK_ENDS_TRAP;
		// A system call whose handler is not traced goes straight on.
		if (traps && target == tw_block_end(block))
			continue;
		if (calls || traps) {
			while (now < last && now[1].offset <= pass->offset)
				now++;
			TW_TRY(TW_PUSH(&out->calls,
				       (struct tw_call){ tw_block_end(block),
							 tw_scope_view(now->scope), stack, ++depth,
							 traps ? TW_CALL_TRAP : TW_CALL_PLAIN }));
			stack = (uint32_t)(history->calls.count + out->calls.count - 1);
		} else {
			stack = return_from(out, history, stack, block, target);
			depth = tw_expansion_call(out, history, stack)->depth;
		}
	}
	return NULL;
}

struct tw_error *tw_expand(struct tw_expander *expander, const struct tw_history *history,
			   const struct tw_stretch *stretch, struct tw_expansion *out)
{
	out->stretch = NULL;
	out->passes.count = out->circumstances.count = out->calls.count = 0;
	TW_TRY(tw_stretch_check(stretch));
	TW_TRY(decode(expander, stretch, out));
	TW_TRY(follow_calls(expander->trace->graph, history, stretch, out));
	out->stretch = stretch;
	return NULL;
}
