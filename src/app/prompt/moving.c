// The commands that move the cursor.
#include "app/cli/command.h"
#include "app/prompt/commands.h"
#include "base/number.h"

#include <ctype.h>

#define MAX_HINTED_THREADS 32

static const struct tw_stop arrived = { .reason = TW_STOP_DONE };

static void forget_view(struct session *session)
{
	session->frame = 0;
	session->listed.file = NULL;
	session->moved_to_instance = false;
	session->changes++;
}

// Ends any move that began at `from`, but for an undo.
static struct tw_error *arrive(struct session *session, struct spot from,
			       const struct tw_stop *stop, bool with_instruction)
{
	forget_view(session);
	if (from.thread != session->point->thread || from.position != session->point->position) {
		TW_TRY(TW_PUSH(&session->earlier, from));
		session->later.count = 0;
	}
	TW_TRY(show_stop(session, stop, with_instruction));
	return spend_breakpoint(session, stop->breakpoint);
}

struct tw_error *arrive_from(struct session *session, struct spot from)
{
	return arrive(session, from, &arrived, true);
}

static void say_why(struct session *session, const struct tw_move *move, const struct tw_stop *stop)
{
	static const char *const failures[] = {
		[TW_MOTION_STEP] = "",
		[TW_MOTION_OVER] = "",
		[TW_MOTION_OUT] = ", and found no caller",
		[TW_MOTION_RUN] = ", and hit no breakpoint",
		[TW_MOTION_INSTANCE] = ", and found no further instance",
		[TW_MOTION_FIND] = ", and found no further visit",
		[TW_MOTION_ITERATION] = ", and found no round of a loop with another path",
	};
	if (stop->reason == TW_STOP_REQUESTED)
		session_say(session, "Stopped.");
	if (stop->reason == TW_STOP_END)
		session_say(session, "Reached the %s of the %s%s.",
			    move->direction == TW_FORWARD ? "end" : "start",
			    tw_trace_launch(session->trace, 0) ? "thread" : "trace",
			    stop->count ? "" : failures[move->motion]);
	const struct tw_breakpoint *breakpoint;
	for (size_t i = 0; (breakpoint = tw_cursor_breakpoint(session->cursor, i)); i++)
		if (breakpoint->number == stop->breakpoint && !say_watched(session, breakpoint))
			session_say(session, "Breakpoint %" PRIu32 ", %s", breakpoint->number,
				    breakpoint->location);
}

// A run stays in its thread, so one that hits nothing says where else it might.
static struct tw_error *hint_at_other_threads(struct session *session)
{
	const struct tw_thread_info *thread;
	const struct tw_breakpoint *each;
	if (!tw_cursor_breakpoint(session->cursor, 0))
		return NULL;
	for (tw_thread_id id = 1;
	     id <= MAX_HINTED_THREADS && (thread = tw_trace_thread(session->trace, id)); id++) {
		TW_AUTO(tw_cursor) struct tw_cursor *other = NULL;
		if (id == session->point->thread || !thread->instructions)
			continue;
		TW_TRY(tw_cursor_open(session->trace, id, &other));
		for (size_t i = 0; (each = tw_cursor_breakpoint(session->cursor, i)); i++) {
			struct tw_move move = { sizeof move, TW_MOTION_FIND, .sites = each->sites,
						.flags = TW_MOVE_FROM_HERE };
			struct tw_stop stop = { .reason = TW_STOP_END };
			TW_TRY(tw_cursor_seek(other, id, 1));
			if (each->enabled)
				TW_TRY(tw_cursor_move(other, &move, &stop));
			if (stop.reason)
				continue;
			session_say(session,
				    "Another thread comes to %s at t%" PRIu32 ":%" PRIu64 ".",
				    each->location, id, tw_cursor_point(other)->position);
			return NULL;
		}
	}
	return NULL;
}

static bool is_on_not_finite(const struct session *session, const struct tw_breakpoint *breakpoint)
{
	return tw_trace_launch(session->trace, 0) && !strcmp(breakpoint->location, "nan") &&
	       tw_sites_address(breakpoint->sites, 0) == TW_UNKNOWN;
}

// The first NaN may be in any thread of a GPU, so a run goes on into them.
static struct tw_error *run_on(struct session *session, struct tw_move move, struct tw_stop *stop)
{
	const struct tw_breakpoint *each;
	for (size_t i = 0; (each = tw_cursor_breakpoint(session->cursor, i)); i++) {
		while (stop->reason == TW_STOP_END && each->enabled &&
		       is_on_not_finite(session, each)) {
			struct spot found;
			uint64_t count = stop->count;
			TW_TRY(search_other_threads(session, NULL, move.direction, &found));
			if (!found.thread)
				break;
			TW_TRY(tw_cursor_seek(
				session->cursor, found.thread,
				move.direction == TW_FORWARD
					? TW_MAX(found.position - 1, 1)
					: TW_MIN(found.position + 1,
						 tw_trace_thread(session->trace, found.thread)
							 ->instructions)));
			move.count -= TW_MIN(count, move.count - 1);
			TW_TRY(tw_cursor_move(session->cursor, &move, stop));
		}
	}
	return NULL;
}

// A watchpoint sees only its own work-group.
static struct tw_error *hint_at_other_writers(struct session *session, enum tw_direction direction)
{
	const struct tw_breakpoint *each;
	for (size_t i = 0; (each = tw_cursor_breakpoint(session->cursor, i)); i++) {
		struct tw_target target;
		enum tw_watch_kind kind;
		struct spot found = { 0 };
		char memory[48];
		if (!each->enabled ||
		    !tw_watchpoint_target(session->cursor, each->number, &target, &kind) ||
		    target.is_register || target.address >= TW_SHARED_MEMORY ||
		    kind == TW_WATCH_READ)
			continue;
		snprintf(memory, sizeof memory, "0x%" PRIx64 ",%" PRIu64, target.address,
			 target.size_bytes);
		TW_TRY(search_other_threads(session, memory, direction, &found));
		if (found.thread)
			session_say(session,
				    "Another thread writes %s at t%" PRIu32 ":%" PRIu64 ".",
				    each->location, found.thread, found.position);
	}
	return NULL;
}

static struct tw_error *travel(struct session *session, struct spot from, struct tw_move move)
{
	struct tw_stop stop;
	uint64_t gaps = session->point->gaps;
	move.size = sizeof move;
	TW_TRY(tw_cursor_move(session->cursor, &move, &stop));
	if (move.motion == TW_MOTION_RUN)
		TW_TRY(run_on(session, move, &stop));
	gaps = TW_MAX(gaps, session->point->gaps) - TW_MIN(gaps, session->point->gaps);
	if (gaps)
		session_say(session, "Passed %" PRIu64 " gap%s in the trace.", gaps,
			    gaps > 1 ? "s" : "");
	say_why(session, &move, &stop);
	if (move.motion == TW_MOTION_RUN && stop.reason == TW_STOP_END && !stop.count)
		TW_TRY(hint_at_other_threads(session));
	if (move.motion == TW_MOTION_RUN && stop.reason == TW_STOP_END &&
	    tw_trace_launch(session->trace, 0))
		TW_TRY(hint_at_other_writers(session, move.direction));
	if (stop.breakpoint && tw_trace_launch(session->trace, 0))
		TW_TRY(say_not_finite(session));
	TW_TRY(arrive(session, from, &stop, !(move.flags & TW_MOVE_BY_LINE) && !stop.breakpoint));
	session->moved_to_instance = move.motion == TW_MOTION_INSTANCE && !stop.reason;
	return NULL;
}

struct tw_error *do_motion(struct session *session, const struct verb_use *use)
{
	struct tw_move move = { .motion = use->verb->motion,
				.direction = use->direction,
				.flags = use->verb->by_line ? TW_MOVE_BY_LINE : 0 };
	TW_TRY(verb_count(use, 1, &move.count));
	if (move.motion == TW_MOTION_OUT && !use->verb->by_line && session->frame) {
		struct tw_frame frame;
		TW_TRY(frame_read(session->cursor, session->frame, &frame));
		move.count = tw_add_clamped(move.count, session->point->depth - frame.depth);
	}
	return travel(session, session_spot(session), move);
}

struct tw_error *do_advance(struct session *session, const struct verb_use *use)
{
	TW_AUTO_BUFFER struct tw_buffer location = { 0 };
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	if (!*use->operands)
		return tw_error_new(TW_ERR_USAGE, "%s needs a location, such as parse or http.c:74",
				    use->name);
	TW_TRY(spell_location(session, use->operands, &location));
	TW_TRY(tw_sites_open(session->trace, (const char *)location.data, &sites));
	return travel(session, session_spot(session),
		      (struct tw_move){ .motion = TW_MOTION_FIND,
					.direction = use->direction,
					.sites = sites });
}

struct tw_error *visit_nearest(struct session *session, const char *location,
			       enum tw_direction direction, bool *is_found)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	TW_TRY(tw_sites_open(session->trace, location, &sites));
	struct tw_move move = { sizeof move, TW_MOTION_FIND, direction, .sites = sites };
	struct spot from = session_spot(session);
	struct tw_stop stop;
	TW_TRY(tw_cursor_move(session->cursor, &move, &stop));
	*is_found = stop.reason != TW_STOP_END;
	if (!*is_found)
		return tw_cursor_seek(session->cursor, from.thread, from.position);
	say_why(session, &move, &stop);
	return arrive(session, from, &stop, true);
}

struct tw_error *do_run(struct session *session, const struct verb_use *use)
{
	struct spot from = session_spot(session);
	(void)use;
	TW_TRY(tw_cursor_seek(session->cursor, from.thread, 1));
	return travel(session, from,
		      (struct tw_move){ .motion = TW_MOTION_RUN, .flags = TW_MOVE_FROM_HERE });
}

struct tw_error *do_start(struct session *session, const struct verb_use *use)
{
	struct spot from = session_spot(session);
	(void)use;
	if (!tw_succeeded(tw_cursor_goto(session->cursor, "main@1", 0)))
		TW_TRY(tw_cursor_seek(session->cursor, from.thread, 1));
	return arrive(session, from, &arrived, false);
}

struct tw_error *do_goto(struct session *session, const struct verb_use *use)
{
	struct spot from = session_spot(session);
	bool is_quoted = *use->operands == '\'' && !strchr(use->operands + 1, '\'');
	const struct mark *mark = session_find_mark(session, use->operands + is_quoted);
	if (is_quoted && !mark)
		return tw_error_new(TW_ERR_USAGE, "there is no mark '%s'; `info marks` lists them",
				    use->operands + 1);
	TW_TRY(mark ? tw_cursor_seek(session->cursor, mark->spot.thread, mark->spot.position)
		    : tw_cursor_goto(session->cursor, use->operands, 0));
	return arrive_from(session, from);
}

struct tw_error *do_last_write(struct session *session, const struct verb_use *use)
{
	struct spot from = session_spot(session);
	struct tw_target target;
	TW_TRY(tw_target_parse(session->cursor, use->operands, false, 1, &target));
	TW_TRY(tw_cursor_last_write(session->cursor, &target));
	return arrive_from(session, from);
}

struct tw_error *do_thread(struct session *session, const struct verb_use *use)
{
	struct spot from = session_spot(session);
	struct verb_use bare = *use;
	uint64_t thread;
	bare.operands += *use->operands == 't' && isdigit((unsigned char)use->operands[1]);
	TW_TRY(verb_count(&bare, from.thread, &thread));
	bool has_time = session->point->tsc != TW_UNKNOWN;
	TW_TRY(tw_cursor_switch(session->cursor, (tw_thread_id)TW_MIN(thread, UINT32_MAX)));
	session_say(session, "Thread %" PRIu64 " of %" PRIu32 "%s.", thread,
		    tw_trace_info(session->trace)->thread_count,
		    thread == from.thread ? ""
		    : has_time            ? ", at the same time"
					  : ", where you left it: the trace has no time here");
	return arrive_from(session, from);
}

static bool is_position(const char *name)
{
	return isdigit((unsigned char)*name) || strpbrk(name, ":@'% \t") ||
	       !strcasecmp(name, "start") || !strcasecmp(name, "end");
}

struct tw_error *do_mark(struct session *session, const struct verb_use *use)
{
	const char *name =
		*use->operands ? tw_arena_string(&session->arena, use->operands)
			       : tw_arena_format(&session->arena, "m%zu", session->marks.count + 1);
	TW_NEED(name);
	if (is_position(name))
		return tw_error_new(TW_ERR_USAGE,
				    "'%s' could be taken for a position; name a mark by one word "
				    "that starts with a letter",
				    name);
	struct mark mark = { name, session_spot(session) }, *old = session_find_mark(session, name);
	if (old)
		*old = mark;
	else
		TW_TRY(TW_PUSH(&session->marks, mark));
	session_say(session, "Mark %s is at t%" PRIu32 ":%" PRIu64 ".", name, mark.spot.thread,
		    mark.spot.position);
	return NULL;
}

struct tw_error *do_undo(struct session *session, const struct verb_use *use)
{
	spot_list *from = use->direction == TW_BACKWARD ? &session->earlier : &session->later;
	spot_list *to = use->direction == TW_BACKWARD ? &session->later : &session->earlier;
	uint64_t count;
	TW_TRY(verb_count(use, 1, &count));
	if (!from->count)
		return tw_error_new(TW_ERR_USAGE, "there is no move to %s", use->name);
	count = TW_MIN(count, from->count);
	TW_NEED(TW_RESERVE(to, count));
	struct spot left = session_spot(session), target = from->items[from->count - count];
	TW_TRY(tw_cursor_seek(session->cursor, target.thread, target.position));
	for (; count; count--) {
		to->items[to->count++] = left;
		left = from->items[--from->count];
	}
	forget_view(session);
	return show_stop(session, &arrived, true);
}

struct tw_error *do_position(struct session *session, const struct verb_use *use)
{
	struct tw_buffer *out = &session->output.buffer;
	(void)use;
	if (session->options->json)
		TW_TRY(point_add(&session->output, session->options, session->trace,
				 session->cursor, "position"));
	else
		position_add(out, session->point->thread, session->point->position);
	tw_buffer_text(out, session->options->json ? "}\n" : "\n");
	return NULL;
}
