// The view command: the full screen.
#ifndef TW_TUI_TUI_H
#define TW_TUI_TUI_H

#include "app/cli/options.h"

// As the `run` of a struct command.
struct tw_error *tui_run(struct options *options, int *status);

#endif
