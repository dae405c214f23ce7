// A stack of calls, as the frames that people expect to see.
#include "trace/cursor.h"

struct backtrace {
	struct tw_cursor *cursor;
	// Frames still to be passed over.
	size_t skipped;
	struct tw_frame *frames;
	size_t capacity, count;
};

static void add(struct backtrace *backtrace, struct tw_frame frame)
{
	if (backtrace->skipped)
		backtrace->skipped--;
	else if (backtrace->count < backtrace->capacity)
		backtrace->frames[backtrace->count++] = frame;
}

static void add_marker(struct backtrace *backtrace, enum tw_frame_kind kind,
		       const struct tw_call *call)
{
	add(backtrace,
	    (struct tw_frame){ TW_UNKNOWN, TW_UNKNOWN, { 0 }, call->view, call->depth, kind });
}

static struct tw_error *add_code(struct backtrace *backtrace, struct tw_frame frame,
				 uint32_t levels)
{
	const struct tw_origin *origin;
	TW_TRY(tw_tape_origin(&backtrace->cursor->tape, frame.space, frame.code_address, &origin));
	for (levels = TW_MIN(levels, origin->level_count); levels > 1; levels--) {
		frame.kind = TW_FRAME_INLINED;
		frame.location = origin->levels[levels - 1].location;
		add(backtrace, frame);
	}
	frame.kind = TW_FRAME_FUNCTION;
	frame.location = levels ? origin->levels->location : (struct tw_location){ 0 };
	if (!frame.location.function && !backtrace->skipped) {
		struct tw_symbol symbol;
		TW_TRY(tw_code_symbol(backtrace->cursor->trace, frame.space, frame.code_address, 0,
				      &symbol));
		frame.location.function = symbol.name;
	}
	add(backtrace, frame);
	return NULL;
}

// The call inside a retpoline or a return thunk is a trick, and its caller is no other frame.
static bool is_inside_thunk(const struct tw_cursor *cursor, const struct tw_spot *spot)
{
	const struct tw_graph *graph = cursor->trace->graph;
	const struct tw_block *block = tw_graph_block(graph, spot->pass->block);
	return block->stack_use == TW_STACK_REDIRECTS ||
	       (block->stack_use == TW_STACK_SKIPS && spot->pass > spot->expansion->passes.items &&
		tw_graph_block(graph, spot->pass[-1].block)->kind == TW_INSN_CALL);
}

struct tw_error *tw_cursor_stack(struct tw_cursor *cursor, size_t first, struct tw_frame *frames,
				 size_t capacity, size_t *filled)
{
	struct backtrace backtrace = { cursor, first, frames, capacity, 0 };
	struct tw_spot spot;
	*filled = 0;
	TW_TRY(tw_tape_read(&cursor->tape, cursor->point.position, &spot));
	TW_TRY(add_code(&backtrace,
			(struct tw_frame){ spot.address, spot.address, .space = spot.view,
					   .depth = spot.depth },
			cursor->levels));
	const struct tw_call *call =
		tw_expansion_call(spot.expansion, cursor->history, spot.pass->stack);
	if (call->kind == TW_CALL_PLAIN && is_inside_thunk(cursor, &spot))
		call = tw_expansion_call(spot.expansion, cursor->history, call->parent);
	for (; call->kind != TW_CALL_BOTTOM && backtrace.count < capacity;
	     call = tw_expansion_call(spot.expansion, cursor->history, call->parent)) {
		if (call->kind >= TW_CALL_TRAP)
			add_marker(&backtrace,
				   call->kind == TW_CALL_UNSEEN ? TW_FRAME_GAP : TW_FRAME_TRAP,
				   call);
		if (call->address != TW_UNKNOWN)
			TW_TRY(add_code(&backtrace,
					(struct tw_frame){ call->address, tw_call_site(call),
							   .space = call->view,
							   .depth = call->depth - 1 },
					TW_ALL_LEVELS));
	}
	*filled = backtrace.count;
	return NULL;
}
