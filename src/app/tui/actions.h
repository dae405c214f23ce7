// What keys and clicks do.
#ifndef TW_TUI_ACTIONS_H
#define TW_TUI_ACTIONS_H

#include "app/tui/view.h"

struct tw_error *actions_press(struct view *view, const struct key *key);

// The button at a click, or NULL.
const struct button *actions_find_button(const struct view *view, const struct key *key);
// Does what a key or the wheel does, if that only moves the view.
struct tw_error *actions_browse(struct view *view, const struct key *key, bool *is_done);

#endif
