// The commands that only a GPU capture has.
#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/row_format.h"
#include "app/cli/value_text.h"
#include "app/prompt/commands.h"
#include "base/map.h"
#include "base/number.h"

struct tw_error *require_launches(const struct session *session, const char *name)
{
	return tw_trace_launch(session->trace, 0)
		       ? NULL
		       : tw_error_new(TW_ERR_USAGE,
				      "%s needs a GPU capture, and this trace is of a processor; "
				      "nearest: thread, last-write",
				      name);
}

struct tw_error *do_work_item(struct session *session, const struct verb_use *use)
{
	TW_AUTO_FREE char *text = strdup(use->operands);
	struct spot from = session_spot(session);
	uint64_t id[3], launch = tw_trace_launch_of(session->trace, from.thread)->number;
	struct chosen_lane chosen;
	TW_NEED(text);
	char *rest = strstr(text, "launch");
	if (rest) {
		*rest = '\0';
		rest = tw_trim(rest + strlen("launch"));
	}
	if (!work_item_parse(text, id) ||
	    (rest && (!tw_count_parse(rest, strlen(rest), &launch) || !launch)))
		return tw_error_new(TW_ERR_USAGE, "write as in `work-item 17`, `work-item 17,3` or "
						  "`work-item 17,3,0 launch 2`");
	TW_TRY(tw_trace_find_work_item(session->trace, launch, id, &chosen.thread, &chosen.lane));
	TW_TRY(tw_cursor_switch(session->cursor, chosen.thread));
	session->chosen = chosen;
	say_lane(session);
	return arrive_from(session, from);
}

void say_lane(struct session *session)
{
	struct chosen_lane chosen = session->chosen;
	uint64_t id[3];
	if (tw_trace_work_item(session->trace, chosen.thread, chosen.lane, id))
		session_say(session,
			    "Work-item %" PRIu64 ",%" PRIu64 ",%" PRIu64 " is lane %" PRIu32
			    " of thread %" PRIu32 ".",
			    id[0], id[1], id[2], chosen.lane, chosen.thread);
}

struct tw_error *show_operands(struct session *session, const struct verb_use *use)
{
	struct tw_named_value operands[TW_MAX_OPERANDS];
	size_t count;
	(void)use;
	TW_TRY(require_launches(session, "info operands"));
	TW_TRY(tw_cursor_operands(session->cursor, operands, TW_COUNT(operands), &count));
	for (size_t i = 0; i < count; i++) {
		tw_buffer_format(&session->output.buffer, "%-10s ", operands[i].name);
		value_add_typed(&session->output.buffer, &operands[i].value, operands[i].element);
		tw_buffer_text(&session->output.buffer,
			       operands[i].value.is_changed ? "  (changed)\n" : "\n");
	}
	return NULL;
}

struct tw_error *show_buffers(struct session *session, const struct verb_use *use)
{
	size_t start = session->output.buffer.size;
	(void)use;
	TW_TRY(require_launches(session, "info buffers"));
	buffers_add(&session->output.buffer, session->trace,
		    tw_trace_launch_of(session->trace, session->point->thread), "");
	if (session->output.buffer.size == start)
		session_say(session, "No buffer of this launch has a name.");
	return NULL;
}

struct tw_error *say_not_finite(struct session *session)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	struct tw_lane_result found;
	bool does;
	TW_TRY(tw_cursor_gives_not_finite(session->cursor, &does, &found));
	if (!does)
		return NULL;
	result_add_value(&text, session->trace, &found);
	tw_buffer_string(&text, "");
	TW_TRY(tw_buffer_check(&text));
	session_say(session, "This gives %s", (const char *)text.data);
	return NULL;
}

struct finding {
	struct session *session;
	struct spot spot;
};

static bool keep_spot(void *context, const struct tw_lane_result *found)
{
	((struct finding *)context)->spot = (struct spot){ found->thread, found->position };
	return false;
}

static bool goes_on(void *context, uint64_t done, uint64_t total)
{
	(void)done, (void)total;
	return !((struct finding *)context)->session->is_interrupted;
}

struct tw_error *search_other_threads(struct session *session, const char *memory,
				      enum tw_direction direction, struct spot *out)
{
	struct finding finding = { .session = session };
	tw_thread_id own = session->point->thread;
	bool is_forward = direction == TW_FORWARD;
	struct tw_search search = { sizeof search,
				    memory ? TW_SEARCH_WRITES : TW_SEARCH_NOT_FINITE,
				    is_forward ? 0 : TW_SEARCH_ONLY_LAST,
				    memory,
				    is_forward ? own + 1 : 1,
				    is_forward ? 0 : own - 1,
				    goes_on,
				    keep_spot,
				    &finding };
	struct tw_error *error =
		is_forward || own > 1 ? tw_trace_search(session->trace, &search) : NULL;
	*out = finding.spot;
	return error;
}

// The steps of a loop are shown for one round.
struct telling {
	struct session *session;
	struct tw_cursor *scout;
	struct tw_map shown;
	uint64_t left_out;
	struct tw_error *error;
};

static void deinit_telling(struct telling *telling)
{
	tw_cursor_close(telling->scout);
	tw_map_deinit(&telling->shown);
}

static struct tw_error *add_record(struct telling *telling, const struct tw_origin_step *step)
{
	static const char *const kinds[] = { NULL,      "copied", "loaded", "stored",
					     "carried", "made",   "given" };
	struct session *session = telling->session;
	struct tw_buffer *out = &session->output.buffer;
	TW_TRY(result_add(&session->output, session->options, session->trace, telling->scout,
			  &step->at, "origin"));
	json_text(out, "kind", kinds[step->kind]);
	tw_buffer_text(out, ",\"sources\":[");
	for (uint32_t i = 0; i < step->source_count; i++) {
		tw_buffer_text(out, i ? ",{\"type\":\"value\"" : "{\"type\":\"value\"");
		json_named_value(out, &step->sources[i]);
		tw_buffer_text(out, "}");
	}
	tw_buffer_text(out, "]}\n");
	return NULL;
}

static struct tw_error *add_text(struct telling *telling, const struct tw_origin_step *step)
{
	static const char *const kinds[] = { NULL,
					     "copied",
					     "loaded",
					     "stored",
					     "carried on",
					     "made here",
					     "as the launch found it" };
	struct session *session = telling->session;
	struct tw_buffer *out = &session->output.buffer;
	const struct tw_point *point = tw_cursor_point(telling->scout);
	struct tw_instruction instruction;
	if (telling->left_out)
		session_say(session, "... %" PRIu64 " more step%s at those instructions",
			    telling->left_out, telling->left_out > 1 ? "s" : "");
	telling->left_out = 0;
	if (step->at.position) {
		TW_TRY(point_add(&session->output, session->options, session->trace, telling->scout,
				 NULL));
		TW_TRY(tw_code_instruction(session->trace, point->space, point->mode,
					   point->address, session->options->syntax, &instruction));
		tw_buffer_format(out, "    %s%s%s\n    ",
				 output_style(&session->output, STYLE_FAINT), instruction.text,
				 output_style(&session->output, STYLE_PLAIN));
	}
	result_add_value(out, session->trace, &step->at);
	tw_buffer_format(out, ", %s", kinds[step->kind]);
	for (uint32_t i = 0; i < step->source_count; i++) {
		tw_buffer_text(out, i ? ", " : " from ");
		tw_buffer_text(out, step->sources[i].name);
		if (step->kind < TW_ORIGIN_CARRIED)
			continue;
		tw_buffer_text(out, " = ");
		value_add_typed(out, &step->sources[i].value, step->sources[i].element);
	}
	tw_buffer_text(out, "\n");
	return NULL;
}

static struct tw_error *add_step(struct telling *telling, const struct tw_origin_step *step)
{
	if (telling->session->options->json)
		return add_record(telling, step);
	if (step->at.position)
		TW_TRY(tw_cursor_seek(telling->scout, step->at.thread, step->at.position));
	uint64_t address = tw_cursor_point(telling->scout)->address;
	if (step->kind < TW_ORIGIN_MADE && tw_map_get(&telling->shown, address, 0)) {
		telling->left_out++;
		return NULL;
	}
	TW_TRY(tw_map_set(&telling->shown, address, 0, 1));
	return add_text(telling, step);
}

static bool tell(void *context, const struct tw_origin_step *step)
{
	struct telling *telling = context;
	if (!(telling->error = add_step(telling, step)))
		telling->error = output_drain(&telling->session->output);
	return !telling->error && output_wants_more(&telling->session->output);
}

struct tw_error *do_origin(struct session *session, const struct verb_use *use)
{
	TW_CLEANUP(deinit_telling) struct telling telling = { .session = session };
	struct spot from = session_spot(session);
	if (!*use->operands)
		return tw_error_new(TW_ERR_USAGE,
				    "origin needs a value, such as r24.9:f or out[17]");
	TW_TRY(tw_cursor_open(session->trace, from.thread, &telling.scout));
	struct tw_error *error = tw_cursor_origin(session->cursor, use->operands, tell, &telling);
	tw_error_keep_first(&error, telling.error);
	TW_TRY(error);
	return arrive_from(session, from);
}
