#include "app/prompt/session.h"

#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/prompt/commands.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_NESTING 16

struct tw_error *session_init(struct session *session, const struct options *options,
			      struct tw_trace *trace)
{
	session->options = options;
	session->trace = trace;
	TW_TRY(open_cursor(options, trace, options->from, &session->cursor));
	TW_TRY(find_chosen_lane(options, trace, &session->chosen));
	session->point = tw_cursor_point(session->cursor);
	return counts_init(&session->counts, options, trace, &session->is_interrupted);
}

void session_deinit(struct session *session)
{
	counts_deinit(&session->counts);
	output_deinit(&session->output);
	tw_cursor_close(session->cursor);
	free(session->marks.items);
	free(session->earlier.items);
	free(session->later.items);
	free(session->temporaries.items);
	free(session->repeat);
	tw_arena_deinit(&session->arena);
}

void session_interrupt(struct session *session)
{
	session->is_interrupted = session->output.is_cut_short = true;
	tw_cursor_stop(session->cursor);
}

void session_recover(struct session *session)
{
	session->is_interrupted = session->output.is_cut_short = false;
}

struct mark *session_find_mark(const struct session *session, const char *name)
{
	TW_EACH (mark, &session->marks)
		if (!strcmp(mark->name, name))
			return mark;
	return NULL;
}

static void add_line(struct session *session, const char *type, const char *text)
{
	struct tw_buffer *out = &session->output.buffer;
	if (session->options->json) {
		tw_buffer_format(out, "{\"type\":\"%s\"", type);
		json_text(out, "text", text);
		tw_buffer_text(out, "}");
	} else {
		escape_text(out, text);
	}
	tw_buffer_text(out, "\n");
}

void session_say(struct session *session, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *text = tw_format_list(format, arguments);
	va_end(arguments);
	if (text)
		add_line(session, "text", text);
	else
		session->output.buffer.failed = true;
}

// A command that has only text to show gives a record for each of its lines.
static struct tw_error *run_as_text(struct session *session, const struct verb_use *use)
{
	const struct options *given = session->options;
	struct options plain = *given;
	struct output *output = &session->output;
	TW_AUTO_BUFFER struct tw_buffer text = output->buffer;
	bool had_colour = output->has_colour;
	plain.json = output->has_colour = false;
	output->is_kept = true;
	output->buffer = (struct tw_buffer){ 0 };
	session->options = &plain;
	struct tw_error *error = use->verb->run(session, use);
	session->options = given;
	output->has_colour = had_colour;
	output->is_kept = false;
	struct tw_buffer records = text;
	text = output->buffer;
	output->buffer = records;
	struct tw_reader in = tw_reader_of(tw_buffer_bytes(&text));
	for (struct tw_bytes line; tw_reader_line(&in, &line);)
		session_say(session, "%.*s", (int)line.size, (const char *)line.data);
	if (output->is_cut_short && !session->is_interrupted) {
		output->is_cut_short = false;
		session_say(session, "(There is more than can be shown here.)");
	}
	return error;
}

struct tw_error *session_do(struct session *session, const char *line)
{
	TW_AUTO_FREE char *copy = strdup(line);
	TW_NEED(copy);
	char *text = tw_trim(copy);
	if (!*text || *text == '#')
		return NULL;
	free(TW_TAKE(session->repeat));
	size_t size = strcspn(text, " \t/");
	struct verb_use use;
	TW_TRY(verbs_find(text, size ? size : strcspn(text, " \t"), &use));
	use.operands = tw_trim(text + size);
	if (use.verb->flags & VERB_NEEDS_VALUES)
		TW_TRY(require_values(session, use.name));
	if (use.verb->flags & VERB_NEEDS_LAUNCHES)
		TW_TRY(require_launches(session, use.name));
	if (*use.operands && !use.verb->operands)
		return tw_error_new(TW_ERR_USAGE, "%s takes nothing after it", use.name);
	TW_TRY(session->options->json && (use.verb->flags & VERB_ONLY_TEXT)
		       ? run_as_text(session, &use)
		       : use.verb->run(session, &use));
	if (use.verb->flags & (VERB_REPEATS | VERB_CONTINUES))
		TW_NEED(session->repeat = strdup(use.verb->flags & VERB_REPEATS ? text : use.name));
	return NULL;
}

static void report(struct session *session, struct tw_error *error, const char *where)
{
	tw_error_keep_first(&error, output_flush(&session->output));
	if (!error)
		return;
	session->failures++;
	error = where ? tw_error_about(where, error) : error;
	if (session->is_on_screen || session->options->json)
		add_line(session, "error", tw_error_message(error));
	if (!session->is_on_screen)
		say("", tw_error_message(error));
	tw_error_free(error);
}

void session_try(struct session *session, const char *line, const char *where)
{
	report(session, session_do(session, line), where);
}

static bool goes_on(const struct session *session)
{
	return !session->wants_quit && !session->is_interrupted && !session->output.is_abandoned;
}

struct tw_error *session_do_file(struct session *session, const char *path)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	if (session->nesting == MAX_NESTING) {
		// Every level would go on to its next line, which may well be the same again.
		session->wants_unwind = true;
		return tw_error_new(
			TW_ERR_USAGE,
			"%s: files of commands are nested over %d deep; does one run itself?", path,
			MAX_NESTING);
	}
	TW_AUTO_FILE struct tw_file file = { 0 };
	struct tw_bytes plain;
	TW_TRY(tw_file_init_input(&file, path));
	TW_TRY(tw_error_about(path, tw_text_of(file.bytes, &text, &plain)));
	struct tw_reader in = tw_reader_of(plain);
	TW_CLEANUP(tw_arena_deinit) struct tw_arena arena = { 0 };
	struct tw_bytes line;
	for (size_t number = 1;
	     goes_on(session) && !session->wants_unwind && tw_reader_line(&in, &line); number++) {
		const char *command = tw_arena_text(&arena, (const char *)line.data, line.size);
		const char *where = tw_arena_format(&arena, "%s:%zu", path, number);
		TW_NEED(command && where);
		session->nesting++;
		session_try(session, command, where);
		session->nesting--;
	}
	session->wants_unwind &= !!session->nesting;
	return NULL;
}

void session_do_script(struct session *session)
{
	TW_EACH (step, &session->options->script)
		if (goes_on(session))
			report(session,
			       step->is_file ? session_do_file(session, step->text)
					     : session_do(session, step->text),
			       NULL);
	free(TW_TAKE(session->repeat));
}
