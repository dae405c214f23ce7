#include "app/tui/scroller.h"

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
	return TW_MAX(TW_MIN(value, high), low);
}

void scroller_fit(struct scroller *scroller, int height)
{
	height = TW_MAX(height, 1);
	scroller->selected = clamp(scroller->selected, 0, scroller->count - 1);
	scroller->top = clamp(scroller->top, scroller->selected - height + 1, scroller->selected);
	scroller->top = clamp(scroller->top, 0, scroller->count - height);
}

void scroller_move(struct scroller *scroller, int64_t rows, bool scrolls, int height)
{
	rows = clamp(rows, -scroller->count, scroller->count);
	scroller->selected += rows;
	scroller->top += scrolls ? rows : 0;
	scroller_fit(scroller, height);
}

void scroller_show(struct scroller *scroller, int64_t row, int height)
{
	int margin = scroller_margin(height);
	bool is_near = row >= scroller->top - 1 && row <= scroller->top + height;
	scroller->selected = row;
	scroller->top = is_near ? clamp(scroller->top, row - height + 1 + margin, row - margin)
				: row - height / 2;
	scroller_fit(scroller, height);
}
