// Opening the trace on another thread, while the screen shows how far that has got.
#ifndef TW_TUI_OPENING_H
#define TW_TUI_OPENING_H

#include "app/tui/view.h"

// Opens `trace` and sets up the view on it. If the user gives up, the program ends here: the thread
// may be waiting on a pipe, and cannot be called back.
struct tw_error *opening_run(struct view *view, const struct options *options,
			     struct tw_trace **trace);

#endif
