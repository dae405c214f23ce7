// Which rows of a list are shown, and which is selected.
#ifndef TW_TUI_SCROLLER_H
#define TW_TUI_SCROLLER_H

#include "base/util.h"

struct scroller {
	int64_t count, top, selected;
};

// Each keeps the selected row among the `height` that are shown.
void scroller_fit(struct scroller *scroller, int height);
void scroller_move(struct scroller *scroller, int64_t rows, bool scrolls, int height);
// Selects a row, and scrolls only if that is near an edge.
void scroller_show(struct scroller *scroller, int64_t row, int height);

// How many rows are kept between the row of interest and the edge.
static inline int scroller_margin(int height)
{
	return TW_MIN(height / 4, 4);
}

#endif
