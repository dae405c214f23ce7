// The actions that ask for more, or hand over the terminal.
#ifndef TW_TUI_DIALOGS_H
#define TW_TUI_DIALOGS_H

#include "app/tui/view.h"

typedef struct tw_error *action_fn(struct view *view, const struct verb_use *use);

action_fn ask_for_index, ask_for_command, ask_for_search, search_again, ask_for_mark, open_editor;

#endif
