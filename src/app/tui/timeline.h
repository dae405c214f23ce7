// The bar that shows the whole thread, with the depth of its stack along the way.
#ifndef TW_TUI_TIMELINE_H
#define TW_TUI_TIMELINE_H

#include "app/tui/view.h"

void timeline_draw(struct view *view, struct area row);

// Depths are looked up while no key is waiting. This does a few more, unless all are known.
struct tw_error *timeline_fill(struct view *view);
bool timeline_is_full(const struct view *view);

// The position that a column of the screen stands for.
uint64_t timeline_position(const struct view *view, int x);

#endif
