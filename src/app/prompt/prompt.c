#include "app/prompt/prompt.h"

#include "app/cli/escape.h"
#include "app/prompt/commands.h"
#include "app/prompt/editor.h"
#include "app/prompt/terminal.h"

#include <signal.h>
#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// For the signal handler.
static struct session *volatile current;

static void interrupt(int signal)
{
	(void)signal;
	session_interrupt(current);
}

// Ctrl-C may come while a command is still preparing its move.
static bool goes_on(void *context, uint64_t position, uint64_t total)
{
	(void)position, (void)total;
	return !((struct session *)context)->is_interrupted;
}

static void take_line(struct session *session, const char *line)
{
	TW_AUTO_FREE char *repeat = session->repeat ? strdup(session->repeat) : NULL;
	line += tw_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	session_try(session, repeat && !line[strspn(line, " \t\r\n")] ? repeat : line, NULL);
	session_recover(session);
}

static struct tw_error *read_terminal(struct session *session)
{
	TW_AUTO(editor) struct editor *editor = NULL;
	TW_TRY(editor_open(session, &editor));
	while (!session->wants_quit) {
		const char *line = editor_read(editor);
		if (!line && !session->is_interrupted)
			break;
		session_recover(session);
		if (line)
			take_line(session, line);
	}
	return NULL;
}

static struct tw_error *read_stream(struct session *session)
{
	TW_AUTO_FREE char *line = NULL;
	for (size_t capacity = 0; !session->wants_quit && !session->output.is_abandoned &&
				  getline(&line, &capacity, stdin) >= 0;)
		take_line(session, line);
	return NULL;
}

static struct tw_error *greet(struct session *session)
{
	const struct tw_trace_info *info = tw_trace_info(session->trace);
	if (!session->options->quiet)
		session_say(session,
			    "%" PRIu64 " instructions in %" PRIu32
			    " thread%s. Type `help` for the commands.",
			    info->instructions, info->thread_count, plural(info->thread_count));
	say_lane(session);
	TW_TRY(show_stop(session, &(struct tw_stop){ 0 }, true));
	return output_flush(&session->output);
}

static struct tw_error *converse(struct session *session, bool is_on_terminal)
{
	if (is_on_terminal)
		TW_TRY(greet(session));
	session_do_script(session);
	if (session->options->batch)
		return NULL;
	session_recover(session);
	return is_on_terminal ? read_terminal(session) : read_stream(session);
}

struct tw_error *prompt_run(struct session *session)
{
	bool is_on_terminal =
		!session->options->batch && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
	struct sigaction before;
	if (session->options->json)
		json_header(&session->output.buffer, "replay");
	if (is_on_terminal)
		terminal_guard(STDIN_FILENO);
	current = session;
	tw_cursor_watch(session->cursor, goes_on, session);
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = interrupt }, &before);
	struct tw_error *error = converse(session, is_on_terminal);
	sigaction(SIGINT, &before, NULL);
	terminal_release();
	if (session->options->json)
		tw_buffer_format(&session->output.buffer,
				 "{\"type\":\"summary\",\"failures\":%" PRIu64 "}\n",
				 session->failures);
	return error;
}
