// The rows around the panels.
#ifndef TW_TUI_BARS_H
#define TW_TUI_BARS_H

#include "app/tui/view.h"

// The file, the thread, the time and the index box.
void title_bar_draw(struct view *view, struct area row);
void button_bar_draw(struct view *view, struct area row);
// The field being typed in, or progress, or the message, or hints. A long message covers rows
// above.
void status_bar_draw(struct view *view, struct area row);

#endif
