// A move is answered at once, and ends with a `stopped` event whatever becomes of it.
#include "app/dap/adapter.h"

// Tells the client that the run has stopped. `reason` is for a stop that has none of its own.
static void tell_stop(struct adapter *adapter, struct tw_stop stop, const char *reason)
{
	struct tw_buffer *out = &adapter->body;
	const struct tw_point *point = adapter->session.point;
	adapter_end_work(adapter);
	adapter->frames.count = adapter->session.frame = out->size = 0;
	reason = stop.breakpoint                    ? "breakpoint"
		 : stop.reason == TW_STOP_REQUESTED ? "pause"
						    : reason;
	TW_EACH (owned, &adapter->breakpoints)
		if (owned->number == stop.breakpoint &&
		    (!strcmp(owned->group, FUNCTION_GROUP) || !strcmp(owned->group, ADDRESS_GROUP)))
			reason = owned->group;
	json_text(out, "reason", reason);
	json_number(out, "threadId", point->thread);
	if (stop.breakpoint)
		tw_buffer_format(out, ",\"hitBreakpointIds\":[%" PRIu32 "]", stop.breakpoint);
	if (stop.reason == TW_STOP_END)
		json_text(out, "description",
			  point->position == 1 ? "At the start of the trace"
					       : "At the end of the trace");
	tw_buffer_text(out, ",\"allThreadsStopped\":true");
	wire_tell(&adapter->wire, "stopped", out);
}

static struct tw_error *select_thread(struct adapter *adapter, json_object *arguments)
{
	int64_t thread = number_of(arguments, "threadId", adapter->session.point->thread);
	return tw_scene_select(adapter->scene,
			       thread == (tw_thread_id)thread ? (tw_thread_id)thread : 0);
}

static struct tw_error *run(struct adapter *adapter, enum tw_direction direction)
{
	struct tw_stop stop = { 0 };
	adapter_begin_work(adapter, direction == TW_FORWARD ? "Running" : "Running backwards");
	struct tw_error *error = tw_scene_run(adapter->scene, direction, &stop);
	tell_stop(adapter, stop, "pause");
	return error;
}

struct tw_error *adapter_start(struct adapter *adapter)
{
	if (!adapter->stops_on_entry)
		return run(adapter, TW_FORWARD);
	tell_stop(adapter, (struct tw_stop){ 0 }, "entry");
	return NULL;
}

struct tw_error *dap_continue(struct adapter *adapter, json_object *arguments)
{
	TW_TRY(select_thread(adapter, arguments));
	tw_buffer_text(&adapter->body, ",\"allThreadsContinued\":true");
	adapter_respond(adapter);
	return run(adapter, TW_FORWARD);
}

struct tw_error *dap_reverse_continue(struct adapter *adapter, json_object *arguments)
{
	TW_TRY(select_thread(adapter, arguments));
	adapter_respond(adapter);
	return run(adapter, TW_BACKWARD);
}

// Where there are no lines, it goes by instruction.
static struct tw_error *step(struct adapter *adapter, json_object *arguments, enum tw_motion motion,
			     enum tw_direction direction)
{
	struct tw_cursor *cursor = adapter->session.cursor;
	const char *granularity = text_of(arguments, "granularity");
	struct tw_move move = { sizeof move, motion, direction, 0, NULL, 0 };
	struct tw_stop stop = { 0 };
	struct tw_frame frame;
	TW_TRY(select_thread(adapter, arguments));
	TW_TRY(frame_read(cursor, 0, &frame));
	bool by_line = frame.location.file && !(granularity && !strcmp(granularity, "instruction"));
	if (by_line && (motion != TW_MOTION_OUT || frame.kind == TW_FRAME_INLINED))
		move.flags = TW_MOVE_BY_LINE;
	adapter_respond(adapter);
	adapter_begin_work(adapter, "Stepping");
	struct tw_error *error = tw_cursor_move(cursor, &move, &stop);
	tw_error_keep_first(&error, tw_scene_sync(adapter->scene));
	tell_stop(adapter, stop, "step");
	return error;
}

struct tw_error *dap_next(struct adapter *adapter, json_object *arguments)
{
	return step(adapter, arguments, TW_MOTION_OVER, TW_FORWARD);
}

struct tw_error *dap_step_in(struct adapter *adapter, json_object *arguments)
{
	return step(adapter, arguments, TW_MOTION_STEP, TW_FORWARD);
}

struct tw_error *dap_step_out(struct adapter *adapter, json_object *arguments)
{
	return step(adapter, arguments, TW_MOTION_OUT, TW_FORWARD);
}

struct tw_error *dap_step_back(struct adapter *adapter, json_object *arguments)
{
	return step(adapter, arguments, TW_MOTION_OVER, TW_BACKWARD);
}

// Its mere arrival has stopped any move, which has said so.
struct tw_error *dap_pause(struct adapter *adapter, json_object *arguments)
{
	(void)adapter, (void)arguments;
	return NULL;
}

static struct tw_error *select_frame(struct adapter *adapter, json_object *arguments)
{
	struct tw_cursor *cursor;
	int64_t id = number_of(arguments, "frameId", 0);
	// An editor may still have the frame of before the last move.
	if (id < 1 || (uint64_t)id > adapter->frames.count)
		return NULL;
	TW_TRY(adapter_find_frame(adapter, id, &cursor, &adapter->session.frame));
	return tw_scene_select(adapter->scene, tw_cursor_point(cursor)->thread);
}

// Outside the console, the text is only looked at: hovering over `next` must not move.
struct tw_error *dap_evaluate(struct adapter *adapter, json_object *arguments)
{
	struct session *session = &adapter->session;
	TW_AUTO_BUFFER struct tw_buffer line = { 0 };
	const char *text = text_of(arguments, "expression"),
		   *context = text_of(arguments, "context"), *answer;
	if (!text)
		return tw_error_new(TW_ERR_USAGE, "there is no expression");
	tw_buffer_format(&line, "%s%s%c", !context || !strcmp(context, "repl") ? "" : "print ",
			 text, '\0');
	TW_TRY(tw_buffer_check(&line));
	TW_TRY(select_frame(adapter, arguments));
	struct spot before = session_spot(session);
	adapter_begin_work(adapter, "Running a command");
	bool has_worked = console_do(session, (const char *)line.data, &answer);
	size_t size = strlen(answer) - tw_ends_with(answer, "\n");
	if (!has_worked)
		return tw_error_new(TW_ERR_USAGE, "%.*s", (int)size, answer);
	tw_buffer_text(&adapter->body, ",\"variablesReference\":0,\"result\":");
	tw_escape_json(&adapter->body, answer, size);
	adapter_respond(adapter);
	if (session->wants_quit)
		wire_tell(&adapter->wire, "terminated", NULL);
	if (before.thread == session->point->thread && before.position == session->point->position)
		return NULL;
	struct tw_error *error = tw_scene_sync(adapter->scene);
	tell_stop(adapter, (struct tw_stop){ 0 }, "goto");
	return error;
}
