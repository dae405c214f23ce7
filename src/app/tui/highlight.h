// Colouring a line of C, or of a language that looks like it.
#ifndef TW_TUI_HIGHLIGHT_H
#define TW_TUI_HIGHLIGHT_H

#include "app/tui/screen.h"

void draw_source_text(struct pen *pen, const char *text, size_t size);

#endif
