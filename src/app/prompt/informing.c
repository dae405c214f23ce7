// The commands that tell of the trace and of the prompt itself.
#include "app/cli/command.h"
#include "app/prompt/commands.h"
#include "base/nearest.h"

#define HELP_COLUMN 30
#define KEYS_COLUMN 22

static struct tw_error *show_threads(struct session *session, const struct verb_use *use)
{
	const struct tw_thread_info *thread;
	tw_thread_id own = session->point->thread;
	const struct tw_launch *launch = tw_trace_launch_of(session->trace, own);
	tw_thread_id first = launch ? own - (own - launch->first_thread) % launch->threads : 1;
	(void)use;
	if (launch)
		session_say(session, "Of %" PRIu32 " threads, this work-group has:",
			    tw_trace_info(session->trace)->thread_count);
	for (tw_thread_id id = first; (!launch || id < first + launch->threads) &&
				      (thread = tw_trace_thread(session->trace, id));
	     id++) {
		TW_AUTO_BUFFER struct tw_buffer tid = { 0 };
		thread_add_items(&tid, session->trace, id);
		if (thread->tid != TW_UNKNOWN)
			tw_buffer_format(&tid, ", tid %" PRIu64, thread->tid);
		tw_buffer_string(&tid, "");
		TW_TRY(tw_buffer_check(&tid));
		session_say(session, "%c thread %" PRIu32 "%s%s%s: %" PRIu64 " instructions",
			    id == session->point->thread ? '*' : ' ', id, (const char *)tid.data,
			    thread->name ? ", " : "", thread->name ? thread->name : "",
			    thread->instructions);
	}
	return NULL;
}

static struct tw_error *show_marks(struct session *session, const struct verb_use *use)
{
	(void)use;
	if (!session->marks.count)
		session_say(session, "No marks.");
	TW_EACH (mark, &session->marks)
		session_say(session, "%-12s t%" PRIu32 ":%" PRIu64, mark->name, mark->spot.thread,
			    mark->spot.position);
	return NULL;
}

static struct tw_error *show_trace(struct session *session, const struct verb_use *use)
{
	(void)use;
	info_add(session->options, session->trace, NULL, &session->output);
	for (uint32_t i = 0; tw_trace_warning(session->trace, i); i++)
		session_say(session, "warning: %s", tw_trace_warning(session->trace, i));
	return NULL;
}

const struct info_subject info_subjects[] = {
	{ "breakpoints", show_breakpoints, false },
	{ "threads", show_threads, false },
	{ "marks", show_marks, false },
	{ "bookmarks", show_marks, false },
	{ "frame", do_frame, false },
	{ "stack", do_backtrace, false },
	{ "trace", show_trace, false },
	{ "registers", show_registers, true },
	{ "all-registers", show_all_registers, true },
	{ "watchpoints", show_breakpoints, false },
	{ "operands", show_operands, false },
	{ "buffers", show_buffers, false },
	{ 0 },
};

struct tw_error *do_info(struct session *session, const struct verb_use *use)
{
	struct tw_nearest nearest = { .wanted = use->operands };
	struct verb_use bare = *use;
	size_t size = strcspn(use->operands, " \t");
	bare.operands = use->operands + size + strspn(use->operands + size, " \t");
	if (!*use->operands)
		return tw_error_new(TW_ERR_USAGE, "info takes a subject: %s", use->verb->help);
	for (const struct info_subject *subject = info_subjects; subject->name; subject++) {
		if (!strncasecmp(subject->name, use->operands, size) &&
		    (subject->takes_operands || !*bare.operands))
			return subject->run(session, &bare);
		tw_nearest_offer(&nearest, subject->name, strlen(subject->name));
	}
	return tw_nearest_error(&nearest, TW_ERR_USAGE, "subject", "");
}

// Writes a list's first word, and then any others in brackets.
static void add_names(struct tw_buffer *out, const char *list, bool with_others)
{
	size_t size = strcspn(list, " ");
	tw_buffer_add(out, list, size);
	if (with_others && list[size])
		tw_buffer_format(out, " (%s)", list + size + 1);
}

static void add_command(struct tw_buffer *out, const struct verb *verb, bool in_full)
{
	size_t start = out->size;
	tw_buffer_text(out, "  ");
	add_names(out, verb->names[TW_FORWARD], in_full);
	if (verb->names[TW_BACKWARD]) {
		tw_buffer_text(out, ", ");
		add_names(out, verb->names[TW_BACKWARD], in_full);
	}
	if (verb->operands)
		tw_buffer_format(out, " %s", verb->operands);
	end_help_row(out, start, HELP_COLUMN, verb->help);
}

static void add_keys(struct tw_buffer *out, const struct verb *verb)
{
	size_t start = out->size;
	tw_buffer_format(out, "  %s", verb->keys[TW_FORWARD]);
	if (verb->keys[TW_BACKWARD])
		tw_buffer_format(out, "  %s", verb->keys[TW_BACKWARD]);
	end_help_row(out, start, KEYS_COLUMN, verb->help);
}

static void add_table(struct output *output, bool of_keys)
{
	const char *heading = NULL;
	for (const struct verb *verb = verbs; verb->help; verb++) {
		heading = verb->heading ? verb->heading : heading;
		if (!(of_keys ? verb->keys : verb->names)[TW_FORWARD])
			continue;
		if (heading)
			tw_buffer_format(&output->buffer, "%s%s%s\n",
					 output_style(output, STYLE_HEADING), heading,
					 output_style(output, STYLE_PLAIN));
		heading = NULL;
		if (of_keys)
			add_keys(&output->buffer, verb);
		else
			add_command(&output->buffer, verb, false);
	}
}

void show_keys(struct session *session)
{
	session_say(session,
		    "Of two keys, the second goes backwards. A number before a key repeats it.");
	add_table(&session->output, true);
}

struct tw_error *do_help(struct session *session, const struct verb_use *use)
{
	struct verb_use subject;
	if (*use->operands) {
		TW_TRY(verbs_find(use->operands, strlen(use->operands), &subject));
		add_command(&session->output.buffer, subject.verb, true);
		return NULL;
	}
	add_table(&session->output, false);
	session_say(session, "Enter repeats a motion, Ctrl-C stops one, and Tab completes.");
	session_say(session,
		    "`help COMMAND` gives its short forms; any start that is unique will do too.");
	return NULL;
}

struct tw_error *do_source(struct session *session, const struct verb_use *use)
{
	return *use->operands
		       ? session_do_file(session, use->operands)
		       : tw_error_new(TW_ERR_USAGE, "source needs the name of a file of commands");
}

struct tw_error *do_quit(struct session *session, const struct verb_use *use)
{
	(void)use;
	session->wants_quit = true;
	return NULL;
}
