// The replay command's loop.
#ifndef TW_PROMPT_PROMPT_H
#define TW_PROMPT_PROMPT_H

#include "app/prompt/session.h"

// Runs the commands of the options, and then, unless they say --batch, those of the standard input.
struct tw_error *prompt_run(struct session *session);

#endif
