#include "trace/cursor.h"

TW_DEFINE_AUTO(tw_cursor);

struct tw_error *tw_cursor_open(struct tw_trace *trace, tw_thread_id thread, struct tw_cursor **out)
{
	TW_AUTO(tw_cursor) struct tw_cursor *cursor = calloc(1, sizeof *cursor);
	TW_NEED(cursor);
	cursor->trace = trace;
	cursor->values.log = &trace->recording.values;
	tw_tape_init(&cursor->tape, trace);
	TW_NEED(cursor->last_positions = calloc(trace->index.threads.count + 1, sizeof(uint64_t)));
	TW_TRY(tw_cursor_seek(cursor, thread, 1));
	*out = TW_TAKE(cursor);
	return NULL;
}

void tw_cursor_close(struct tw_cursor *cursor)
{
	if (!cursor)
		return;
	tw_breakpoints_deinit(&cursor->breakpoints);
	tw_net_deinit(&cursor->code_with_lines);
	tw_value_reader_deinit(&cursor->values);
	free(cursor->watches.list.items);
	tw_tape_deinit(&cursor->tape);
	free(cursor->last_positions);
	free(cursor);
}

const struct tw_point *tw_cursor_point(const struct tw_cursor *cursor)
{
	return &cursor->point;
}

void tw_cursor_stop(struct tw_cursor *cursor)
{
	cursor->lookout.is_stopped = true;
}

void tw_cursor_watch(struct tw_cursor *cursor, tw_progress_fn *progress, void *context)
{
	cursor->lookout.progress = progress;
	cursor->lookout.context = context;
	cursor->lookout.next_report_ns = 0;
}

struct tw_error *tw_cursor_begin(struct tw_cursor *cursor, tw_thread_id thread)
{
	cursor->lookout.is_stopped = false;
	if (cursor->history && thread == cursor->point.thread)
		return NULL;
	return tw_history_get(cursor->trace, thread, &cursor->tape.history);
}

static struct tw_error *land(struct tw_cursor *cursor, struct tw_place place)
{
	struct tw_spot spot;
	TW_TRY(tw_tape_read(&cursor->tape, place.position, &spot));
	const struct tw_circumstance *now = spot.circumstance;
	bool is_first = place.position == spot.expansion->stretch->position + now->offset + 1;
	const struct tw_block *block = tw_graph_block(cursor->trace->graph, spot.pass->block);
	bool is_last = place.position ==
		       spot.expansion->stretch->position + spot.pass->offset + block->count;
	cursor->history = cursor->tape.history;
	cursor->levels = place.levels;
	cursor->point = (struct tw_point){ .position = place.position,
					   .address = spot.address,
					   .tsc = now->tsc,
					   .gaps = now->gaps,
					   .thread = cursor->history->thread->id,
					   .space = spot.view,
					   .depth = spot.depth,
					   .mode = tw_block_mode(block, tw_scope_mode(now->scope)),
					   .gap = is_first ? now->gap : 0,
					   .is_skipped = is_last && block->ends_skipped };
	cursor->last_positions[cursor->point.thread - 1] = place.position;
	return NULL;
}

struct tw_error *tw_cursor_end(struct tw_cursor *cursor, struct tw_error *error,
			       struct tw_place place)
{
	if (!error)
		error = land(cursor, place);
	cursor->tape.history = cursor->history;
	return error;
}

struct tw_error *tw_cursor_check_position(const struct tw_cursor *cursor, uint64_t position)
{
	const struct tw_thread_info *thread = cursor->tape.history->thread;
	if (position && position <= thread->instructions)
		return NULL;
	return tw_error_new(TW_ERR_USAGE,
			    "position %" PRIu64 " is %s: thread %" PRIu32
			    " has instructions 1 to %" PRIu64,
			    position, position ? "past the end" : "before the start", thread->id,
			    thread->instructions);
}

struct tw_error *tw_cursor_seek(struct tw_cursor *cursor, tw_thread_id thread, uint64_t position)
{
	TW_TRY(tw_cursor_begin(cursor, thread));
	return tw_cursor_end(cursor, tw_cursor_check_position(cursor, position),
			     (struct tw_place){ position, TW_ALL_LEVELS });
}

struct tw_error *tw_cursor_switch(struct tw_cursor *cursor, tw_thread_id thread)
{
	if (thread == cursor->point.thread)
		return NULL;
	TW_TRY(tw_cursor_begin(cursor, thread));
	uint64_t position = cursor->last_positions[thread - 1];
	const struct tw_history *history = cursor->tape.history;
	struct tw_error *error =
		cursor->point.tsc == TW_UNKNOWN ||
				!history->stretches.items[history->stretches.count - 1].tsc
			? NULL
			: tw_tape_count_until(&cursor->tape, cursor->point.tsc, &position);
	return tw_cursor_end(cursor, error,
			     (struct tw_place){ TW_MAX(position, 1), TW_ALL_LEVELS });
}

struct tw_error *tw_cursor_list_calls(struct tw_cursor *cursor, tw_calls *out)
{
	struct tw_spot spot;
	out->count = 0;
	TW_TRY(tw_tape_read(&cursor->tape, cursor->point.position, &spot));
	for (const struct tw_call *call =
		     tw_expansion_call(spot.expansion, cursor->history, spot.pass->stack);
	     call->kind != TW_CALL_BOTTOM;
	     call = tw_expansion_call(spot.expansion, cursor->history, call->parent))
		TW_TRY(TW_PUSH(out, *call));
	return NULL;
}
