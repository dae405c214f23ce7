// Threads, breakpoints and moves.
#include "export/gdb/server.h"

#include "base/escape.h"
#include "base/number.h"

#define LAST_BREAKPOINT_TYPE 1
#define CONSOLE_BYTES 1024

// 0 stands for any thread, and for all.
static struct tw_error *read_thread(const struct tw_gdb_server *server, const char **text,
				    tw_thread_id *out)
{
	uint64_t number = 0;
	if (tw_starts_with(*text, "-1"))
		*text += 2;
	else
		TW_TRY(tw_gdb_number(text, 0, &number));
	*out = (tw_thread_id)number;
	return !number || (number == *out && tw_scene_position(server->scene, *out))
		       ? NULL
		       : tw_error_new(TW_ERR_NOT_FOUND, "there is no such thread");
}

struct tw_error *tw_gdb_set_thread(struct tw_gdb_server *server, const char *text)
{
	char use = *text;
	tw_thread_id thread;
	text += !!use;
	TW_TRY(read_thread(server, &text, &thread));
	if (use == 'g')
		server->read_thread = thread ? thread : server->chosen_thread;
	else
		server->resumed_thread = thread;
	tw_buffer_text(&server->reply, "OK");
	return NULL;
}

// gdb asks this when its user chooses a thread. A step backwards need not name the thread.
struct tw_error *tw_gdb_is_alive(struct tw_gdb_server *server, const char *text)
{
	tw_thread_id thread;
	TW_TRY(read_thread(server, &text, &thread));
	server->chosen_thread = thread ? thread : server->chosen_thread;
	tw_buffer_text(&server->reply, "OK");
	return NULL;
}

static struct tw_error *change_trap(struct tw_gdb_server *server, const char *text, bool is_wanted)
{
	struct tw_gdb_trap given = { .is_wanted = is_wanted };
	TW_TRY(tw_gdb_number(&text, ',', &given.type));
	TW_TRY(tw_gdb_number(&text, ',', &given.address));
	TW_TRY(tw_gdb_number(&text, 0, &given.size_bytes));
	if (given.type > LAST_BREAKPOINT_TYPE + TW_WATCH_ACCESS)
		return NULL;
	if (given.type > LAST_BREAKPOINT_TYPE)
		TW_TRY(tw_values_require(server->cursor->trace));
	tw_buffer_text(&server->reply, "OK");
	TW_EACH (trap, &server->traps) {
		if (trap->type == given.type && trap->address == given.address &&
		    trap->size_bytes == given.size_bytes) {
			trap->is_wanted = is_wanted;
			return NULL;
		}
	}
	return TW_PUSH(&server->traps, given);
}

struct tw_error *tw_gdb_insert(struct tw_gdb_server *server, const char *text)
{
	return change_trap(server, text, true);
}

struct tw_error *tw_gdb_remove(struct tw_gdb_server *server, const char *text)
{
	return change_trap(server, text, false);
}

// One that the trace has no code for can never be met, which is no failure.
static struct tw_error *set_trap(struct tw_cursor *cursor, struct tw_gdb_trap *trap)
{
	char text[48];
	bool watches = trap->type > LAST_BREAKPOINT_TYPE;
	snprintf(text, sizeof text, watches ? "0x%" PRIx64 ",%" PRIu64 : "0x%" PRIx64,
		 trap->address, trap->size_bytes);
	struct tw_error *error =
		watches ? tw_watchpoint_add(cursor, text,
					    (enum tw_watch_kind)(trap->type - LAST_BREAKPOINT_TYPE),
					    &trap->number)
			: tw_breakpoint_add(cursor, text, &trap->number);
	if (!error || tw_error_code(error) != TW_ERR_NOT_FOUND)
		return error;
	tw_error_free(error);
	return NULL;
}

static struct tw_error *settle_traps(struct tw_gdb_server *server)
{
	for (size_t i = server->traps.count; i--;) {
		struct tw_gdb_trap *trap = &server->traps.items[i];
		if (trap->is_wanted && !trap->number)
			TW_TRY(set_trap(server->cursor, trap));
		if (!trap->is_wanted && trap->number)
			TW_TRY(tw_breakpoint_delete(server->cursor, trap->number));
		if (!trap->is_wanted)
			*trap = server->traps.items[--server->traps.count];
	}
	return NULL;
}

static void tell_stop(struct tw_gdb_server *server, struct tw_stop stop,
		      enum tw_direction direction)
{
	static const char *const causes[] = { "swbreak", "hwbreak", "watch", "rwatch", "awatch" };
	server->chosen_thread = server->read_thread = server->cursor->point.thread;
	tw_buffer_format(&server->reply, "T%sthread:%" PRIx32 ";",
			 stop.reason == TW_STOP_REQUESTED ? "02" : "05", server->chosen_thread);
	if (stop.reason == TW_STOP_END)
		tw_buffer_format(&server->reply, "replaylog:%s;",
				 direction == TW_FORWARD ? "end" : "begin");
	TW_EACH (trap, &server->traps)
		if (stop.breakpoint && trap->number == stop.breakpoint)
			tw_buffer_format(&server->reply,
					 trap->type > LAST_BREAKPOINT_TYPE ? "%s:%" PRIx64 ";"
									   : "%s:;",
					 causes[trap->type], trap->address);
}

struct tw_error *tw_gdb_why(struct tw_gdb_server *server, const char *text)
{
	(void)text;
	TW_TRY(tw_scene_select(server->scene, server->chosen_thread));
	tell_stop(server, (struct tw_stop){ 0 }, TW_FORWARD);
	return NULL;
}

struct resumption {
	enum tw_direction direction;
	bool steps;
	// For a run, 0 means all.
	tw_thread_id thread;
	// Stepping goes on for as long as it is between these.
	uint64_t start, end;
};

static bool has_breakpoint(const struct tw_gdb_server *server, uint64_t address)
{
	TW_EACH (trap, &server->traps)
		if (trap->is_wanted && trap->address == address)
			return true;
	return false;
}

static struct tw_error *step(struct tw_gdb_server *server, struct resumption how,
			     struct tw_stop *out)
{
	struct tw_cursor *cursor = server->cursor;
	const struct tw_point *point = &cursor->point;
	struct tw_move move = { sizeof move, TW_MOTION_STEP, how.direction, 0, NULL, 0 };
	do {
		uint64_t before = point->position;
		TW_TRY(tw_cursor_move(cursor, &move, out));
		if (cursor->watches.list.count && !out->reason) {
			uint64_t position = point->position;
			TW_TRY(tw_watches_meet(cursor, before, &position, &out->breakpoint));
			out->reason = out->breakpoint ? TW_STOP_BREAKPOINT : TW_STOP_DONE;
		}
		if (tw_lookout_stops(&cursor->lookout, &cursor->tape, point->position))
			out->reason = TW_STOP_REQUESTED;
	} while (!out->reason && point->address >= how.start && point->address < how.end &&
		 !has_breakpoint(server, point->address));
	return NULL;
}

// gdb waits for a stop whatever happens, so a failure is told on its console.
static void tell_console(struct tw_gdb_server *server, const char *text)
{
	for (size_t left = strlen(text), size; left; left -= size, text += size) {
		tw_buffer_text(&server->reply, "O");
		tw_gdb_add_hex(&server->reply, text, size = TW_MIN(left, CONSOLE_BYTES));
		tw_gdb_send(server);
	}
}

static struct tw_error *move(struct tw_gdb_server *server, struct resumption how,
			     struct tw_stop *out)
{
	TW_TRY(tw_scene_select(server->scene, how.thread ? how.thread : server->chosen_thread));
	TW_TRY(settle_traps(server));
	if (how.steps)
		return step(server, how, out);
	if (!how.thread)
		return tw_scene_run(server->scene, how.direction, out);
	return tw_cursor_move(server->cursor,
			      &(struct tw_move){ sizeof(struct tw_move), TW_MOTION_RUN,
						 how.direction, 0, NULL, 0 },
			      out);
}

static struct tw_error *resume(struct tw_gdb_server *server, struct resumption how)
{
	struct tw_stop stop = { 0 };
	struct tw_error *error = move(server, how, &stop);
	if (error) {
		TW_AUTO_BUFFER struct tw_buffer text = { 0 };
		tw_escape_terminal(&text, tw_error_message(error), strlen(tw_error_message(error)));
		tw_buffer_string(&text, "\n");
		tell_console(server, text.failed ? "out of memory\n" : (const char *)text.data);
		tw_error_free(error);
	}
	if (error || (server->is_interrupted && !stop.reason))
		stop = (struct tw_stop){ .reason = TW_STOP_REQUESTED };
	server->is_interrupted = false;
	tell_stop(server, stop, how.direction);
	return NULL;
}

// A step comes first among the actions, and the other threads then wait.
struct tw_error *tw_gdb_resume(struct tw_gdb_server *server, const char *text)
{
	struct resumption how = { TW_FORWARD, .steps = *text && strchr("sSr", *text) };
	uint64_t signal;
	char action = *text;
	if (!action || !strchr("cCsSr", *text++))
		return tw_error_new(TW_ERR_FORMAT, "there is no such action");
	if (action == 'C' || action == 'S')
		TW_TRY(tw_gdb_number(&text, 0, &signal));
	if (action == 'r') {
		TW_TRY(tw_gdb_number(&text, ',', &how.start));
		TW_TRY(tw_gdb_number(&text, 0, &how.end));
	}
	if (*text == ':') {
		text++;
		TW_TRY(read_thread(server, &text, &how.thread));
	}
	if (!how.steps && *text == ';')
		how.thread = 0;
	return resume(server, how);
}

#define DEFINE_RESUME(name, direction, steps)                                                      \
	struct tw_error *name(struct tw_gdb_server *server, const char *text)                      \
	{                                                                                          \
		(void)text;                                                                        \
		return resume(server, (struct resumption){ direction, steps,                       \
							   server->resumed_thread, 0, 0 });        \
	}

DEFINE_RESUME(tw_gdb_continue, TW_FORWARD, false)
DEFINE_RESUME(tw_gdb_step, TW_FORWARD, true)
DEFINE_RESUME(tw_gdb_continue_back, TW_BACKWARD, false)
DEFINE_RESUME(tw_gdb_step_back, TW_BACKWARD, true)

static struct tw_error *obey(struct tw_gdb_server *server, const struct tw_gdb_command *command)
{
	const struct tw_thread_info *thread =
		tw_trace_thread(server->cursor->trace, command->thread);
	if (!thread || thread->pid != server->cursor->history->thread->pid) {
		tell_console(server, "That is another process, so gdb stays where it was. Start it "
				     "again with --from.\n");
		return NULL;
	}
	TW_TRY(tw_cursor_seek(server->cursor, command->thread, command->position));
	// gdb goes on believing in its own thread, which must then still be there.
	if (command->thread != server->chosen_thread)
		tell_console(server, "That is another thread: see `info threads`.\n");
	TW_TRY(tw_scene_sync(server->scene));
	if (!tw_scene_position(server->scene, server->chosen_thread))
		server->chosen_thread = server->read_thread = command->thread;
	return NULL;
}

struct tw_error *tw_gdb_monitor(struct tw_gdb_server *server, const char *text)
{
	size_t size = strlen(text) / 2;
	TW_AUTO_FREE char *line = calloc(size + 1, 1);
	TW_NEED(line);
	if (text[2 * size] || !tw_hex_parse(text, size, (uint8_t *)line))
		return tw_error_new(TW_ERR_FORMAT, "the packet is malformed");
	if (!server->options.monitor)
		return NULL;
	tw_thread_id thread = server->chosen_thread;
	uint64_t position = tw_scene_position(server->scene, thread);
	struct tw_gdb_command command = { line, thread, position, "" };
	server->options.monitor(server->options.context, &command);
	tell_console(server, command.answer);
	if (command.thread != thread || command.position != position)
		TW_TRY(obey(server, &command));
	tw_buffer_text(&server->reply, "OK");
	return NULL;
}
