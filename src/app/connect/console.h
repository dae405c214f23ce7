// Our prompt, within another program's console.
#ifndef TW_CONNECT_CONSOLE_H
#define TW_CONNECT_CONSOLE_H

#include "app/prompt/session.h"

// As session_init(), for a session whose output is taken from its buffer.
struct tw_error *console_init(struct session *session, const struct options *options,
			      struct tw_trace *trace);

// Runs one command. `answer` is what it printed, and then any failure. It lives until the next.
bool console_do(struct session *session, const char *line, const char **answer);

#endif
