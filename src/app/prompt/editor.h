// Reading commands from a terminal, with editing, history and completion.
#ifndef TW_PROMPT_EDITOR_H
#define TW_PROMPT_EDITOR_H

#include "app/prompt/session.h"

struct editor;

struct tw_error *editor_open(struct session *session, struct editor **out);
void editor_close(struct editor *editor);

// The line lives until the next call. NULL at the end of input, and after Ctrl-C.
const char *editor_read(struct editor *editor);

TW_DEFINE_AUTO(editor);

#endif
