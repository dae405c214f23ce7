#include "app/tui/dialogs.h"

#include "app/prompt/commands.h"
#include "app/prompt/complete.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

// The index box and a search complete as the commands that they stand for.
static struct tw_error *complete(struct view *view)
{
	struct field *field = &view->field;
	TW_CLEANUP(completions_deinit) struct completions found = { 0 };
	char line[FIELD_BYTES + VERB_NAME_BYTES];
	snprintf(line, sizeof line, "%s%.*s", field->kind == FIELD_COMMAND ? "" : "goto ",
		 (int)field->at, field->text);
	TW_TRY(completions_find(&view->session, line, &found));
	field_insert(field, (const char *)found.addition.data);
	view->is_paging = !*found.addition.data && found.words.count > 1;
	view->message.size = 0;
	view->pager.top = 0;
	if (view->is_paging)
		completions_add(&found, (size_t)view->screen.width - 1, &view->message);
	return NULL;
}

static struct tw_error *edit_field(struct view *view, bool *is_accepted)
{
	for (struct key key;;) {
		TW_TRY(view_draw(view));
		if (!key_take(&view->typed_ahead, KEYS_WAIT, &key))
			continue;
		view->is_paging = false;
		view->message.size = 0;
		*is_accepted = key_is(&key, "Enter");
		if (*is_accepted || key_cancels(&key) || key_is(&key, "Click") ||
		    (key_is(&key, "Backspace") && !*view->field.text &&
		     view->field.kind != FIELD_INDEX))
			return NULL;
		if (key_is(&key, "Tab"))
			TW_TRY(complete(view));
		else
			field_press(&view->field, &key);
	}
}

// `answer` is NULL if the user gave up.
static struct tw_error *ask(struct view *view, enum field_kind kind, const char *label,
			    const char *text, const char **answer)
{
	bool is_accepted = false;
	field_open(&view->field, kind, label, text);
	struct tw_error *error = edit_field(view, &is_accepted);
	tw_error_keep_first(&error, field_close(&view->field, is_accepted));
	*answer = is_accepted ? tw_trim(view->field.text) : NULL;
	view->busy_since_ns = tw_now_ns();
	return error;
}

struct tw_error *ask_for_index(struct view *view, const struct verb_use *use)
{
	char position[32];
	const char *answer;
	(void)use;
	snprintf(position, sizeof position, "%" PRIu64, view->session.point->position);
	TW_TRY(ask(view, FIELD_INDEX, "", position, &answer));
	return answer && *answer ? view_do(view, "goto %s", answer) : NULL;
}

struct tw_error *ask_for_command(struct view *view, const struct verb_use *use)
{
	const char *answer;
	(void)use;
	TW_TRY(ask(view, FIELD_COMMAND, ":", "", &answer));
	view->was_typed = true;
	if (answer && !*answer)
		answer = view->session.repeat;
	return answer ? view_do(view, "%s", answer) : NULL;
}

// Letter case counts only if the text has a capital.
static struct tw_error *search_text(struct view *view, enum tw_direction direction)
{
	struct scroller *scroller = &view->scrollers[view->focus];
	bool is_exact = strpbrk(view->search, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	for (int64_t i = 1; i <= scroller->count; i++) {
		int64_t row =
			(scroller->selected + (direction == TW_FORWARD ? i : scroller->count - i)) %
			scroller->count;
		text.size = 0;
		TW_TRY(panels[view->focus]->read(view, (size_t)row, &text));
		tw_buffer_string(&text, "");
		TW_TRY(tw_buffer_check(&text));
		if (is_exact ? strstr((char *)text.data, view->search)
			     : strcasestr((char *)text.data, view->search)) {
			scroller_show(scroller, row, view->areas[view->focus].height);
			return NULL;
		}
	}
	return tw_error_new(TW_ERR_NOT_FOUND, "this panel does not hold '%s'", view->search);
}

struct tw_error *search_again(struct view *view, const struct verb_use *use)
{
	if (!view->search)
		return tw_error_new(TW_ERR_USAGE, "nothing has been searched for; press / or ?");
	if (panels[view->focus]->read)
		return search_text(view, use->direction);
	bool is_found;
	TW_TRY(visit_nearest(&view->session, view->search, use->direction, &is_found));
	return is_found ? NULL
			: tw_error_new(TW_ERR_NOT_FOUND, "this thread has no %s visit to %s",
				       use->direction == TW_FORWARD ? "later" : "earlier",
				       view->search);
}

struct tw_error *ask_for_search(struct view *view, const struct verb_use *use)
{
	const char *answer;
	TW_TRY(ask(view, FIELD_SEARCH, use->direction == TW_FORWARD ? "/" : "?", "", &answer));
	if (answer && *answer) {
		free(view->search);
		TW_NEED(view->search = strdup(answer));
	}
	return answer ? search_again(view, use) : NULL;
}

struct tw_error *ask_for_mark(struct view *view, const struct verb_use *use)
{
	struct key key;
	bool sets = use->verb->action == ACTION_MARK;
	view->is_message_alert = false;
	tw_buffer_text(&view->message,
		       sets ? "Mark this with which letter?" : "Go to the mark of which letter?");
	do
		TW_TRY(view_draw(view));
	while (!key_take(&view->typed_ahead, KEYS_WAIT, &key) || key_is(&key, "Resize"));
	view->message.size = 0;
	if (!*key.text || *key.text == ' ')
		return NULL;
	if (key_is(&key, "'") && !sets)
		return view_do(view, "undo");
	return view_do(view, sets ? "mark %s" : "goto '%s", key.text);
}

// The editor's name is the user's own shell text. The file's name comes from the trace, so it is
// passed as an argument, and in a form that cannot be taken for an option.
static struct tw_error *run_editor(const char *path, int64_t line)
{
	char jump[32];
	TW_AUTO_FREE char *whole = realpath(path, NULL);
	if (!whole)
		return tw_error_errno("cannot open %s", path);
	snprintf(jump, sizeof jump, "+%" PRId64, line);
	char *const argv[] = { "sh", "-c", "eval \"${EDITOR:-${VISUAL:-vi}}\" '\"$1\" \"$2\"'",
			       "sh", jump, whole,
			       NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;
	sigfillset(&all);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, screen_input(), STDIN_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
	pid_t child;
	int status = -1;
	if (!posix_spawn(&child, "/bin/sh", &actions, &attributes, argv, environ))
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return status ? tw_error_new(TW_ERR_SYSTEM,
				     "the editor failed; set EDITOR to one that takes +LINE FILE")
		      : NULL;
}

struct tw_error *open_editor(struct view *view, const struct verb_use *use)
{
	struct sigaction ignored = { .sa_handler = SIG_IGN }, interrupt, quit;
	(void)use;
	if (!view->found_file)
		return tw_error_new(TW_ERR_NOT_FOUND, "there is no source file here to edit");
	screen_suspend();
	sigaction(SIGINT, &ignored, &interrupt);
	sigaction(SIGQUIT, &ignored, &quit);
	struct tw_error *error =
		run_editor(view->found_file, view->scrollers[PANEL_SOURCE].selected + 1);
	sigaction(SIGINT, &interrupt, NULL);
	sigaction(SIGQUIT, &quit, NULL);
	return error;
}
