#include "app/prompt/editor.h"

#include "app/prompt/complete.h"
#include "app/prompt/terminal.h"

#include <histedit.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <wchar.h>

#define HISTORY_LINES 1000

struct editor {
	struct session *session;
	EditLine *line;
	History *history;
	// "" if there is no place for it.
	char history_path[PATH_MAX];
};

static char *prompt_text(EditLine *line)
{
	(void)line;
	return "(tw) ";
}

static unsigned char complete(EditLine *line, wint_t key)
{
	struct editor *editor;
	const LineInfo *info = el_line(line);
	TW_AUTO_FREE char *typed = strndup(info->buffer, (size_t)(info->cursor - info->buffer));
	TW_CLEANUP(completions_deinit) struct completions found = { 0 };
	(void)key;
	el_get(line, EL_CLIENTDATA, &editor);
	if (!typed || !tw_succeeded(completions_find(editor->session, typed, &found)) ||
	    !found.words.count)
		return CC_ERROR;
	if (*found.addition.data)
		return el_insertstr(line, (const char *)found.addition.data) ? CC_ERROR
									     : CC_REFRESH;
	TW_AUTO_BUFFER struct tw_buffer list = { 0 };
	tw_buffer_text(&list, "\n");
	completions_add(&found, terminal_width(), &list);
	fwrite(list.data, 1, list.size, stdout);
	return CC_REDISPLAY;
}

static void find_history(char path[PATH_MAX])
{
	char folder[PATH_MAX];
	if (!tw_user_folder("XDG_STATE_HOME", ".local/state", folder, sizeof folder) ||
	    snprintf(path, PATH_MAX, "%s/history", folder) >= PATH_MAX ||
	    !tw_succeeded(tw_make_folders(folder)))
		*path = '\0';
}

struct tw_error *editor_open(struct session *session, struct editor **out)
{
	struct editor *editor = *out = calloc(1, sizeof *editor);
	HistEvent event;
	TW_NEED(editor);
	setlocale(LC_CTYPE, "");
	editor->session = session;
	TW_NEED(editor->history = history_init());
	TW_NEED(editor->line = el_init("tracewalk", stdin, stdout, stderr));
	history(editor->history, &event, H_SETSIZE, HISTORY_LINES);
	history(editor->history, &event, H_SETUNIQUE, 1);
	find_history(editor->history_path);
	if (tw_is_file(editor->history_path))
		history(editor->history, &event, H_LOAD, editor->history_path);
	el_set(editor->line, EL_CLIENTDATA, editor);
	el_set(editor->line, EL_PROMPT, prompt_text);
	el_set(editor->line, EL_EDITOR, "emacs");
	// libedit's own handlers would pass a signal on to the whole process group.
	terminal_guard_stops();
	el_set(editor->line, EL_HIST, history, editor->history);
	// The narrow form of this call makes copies that it never frees.
	el_wset(editor->line, EL_ADDFN, L"tw-complete", L"Complete a command or a name", complete);
	el_set(editor->line, EL_BIND, "^I", "tw-complete", NULL);
	el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
	el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
	el_source(editor->line, NULL);
	return NULL;
}

void editor_close(struct editor *editor)
{
	if (editor && editor->line)
		el_end(editor->line);
	if (editor && editor->history)
		history_end(editor->history);
	free(editor);
}

const char *editor_read(struct editor *editor)
{
	HistEvent event;
	int size;
	el_resize(editor->line);
	const char *line = el_gets(editor->line, &size);
	if (!line) {
		el_reset(editor->line);
		fputs("\n", stdout);
	}
	fflush(stdout);
	TW_AUTO_FREE char *copy = line ? strdup(line) : NULL;
	if (copy && *tw_trim(copy)) {
		history(editor->history, &event, H_ENTER, tw_trim(copy));
		if (*editor->history_path)
			history(editor->history, &event, H_SAVE, editor->history_path);
	}
	return line;
}
