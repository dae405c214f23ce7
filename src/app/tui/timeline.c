#include "app/tui/timeline.h"

#define LABEL_COLUMNS 8
#define LEVELS (GLYPH_COUNT - GLYPH_LEVEL)
#define FILL_NS 15000000

uint64_t timeline_position(const struct view *view, int x)
{
	struct area area = view->timeline.area;
	long double share = area.width > 1 ? (long double)(x - area.x) / (area.width - 1) : 0;
	return 1 + (uint64_t)(share * (view_thread(view)->instructions - 1) + 0.5L);
}

static long double share_of(const struct view *view, uint64_t position)
{
	uint64_t total = view_thread(view)->instructions;
	return total > 1 ? (long double)(position - 1) / (total - 1) : 0;
}

static int column_of(const struct view *view, uint64_t position)
{
	return (int)(share_of(view, position) * (view->timeline.area.width - 1) + 0.5L);
}

bool timeline_is_full(const struct view *view)
{
	return view->timeline.known >= view->timeline.area.width;
}

struct tw_error *timeline_fill(struct view *view)
{
	struct timeline *timeline = &view->timeline;
	for (uint64_t end_ns = tw_now_ns() + FILL_NS;
	     !timeline_is_full(view) && tw_now_ns() < end_ns; timeline->known++) {
		TW_TRY(tw_cursor_seek(view->scout, timeline->thread,
				      timeline_position(view, timeline->area.x + timeline->known)));
		timeline->depths[timeline->known] = tw_cursor_point(view->scout)->depth;
	}
	return NULL;
}

static void draw_at(struct pen pen, int column, enum ink ink, const char *text)
{
	pen.x += column;
	pen.end = pen.x + 1;
	pen_text(&pen, ink, text);
}

void timeline_draw(struct view *view, struct area row)
{
	struct timeline *timeline = &view->timeline;
	const struct session *session = &view->session;
	struct area area = { row.x + 1, row.y,
			     TW_MIN(row.width - 1 - LABEL_COLUMNS, MAX_TIMELINE_COLUMNS), 1 };
	if (area.width != timeline->area.width || timeline->thread != session->point->thread)
		timeline->known = 0;
	timeline->area = area;
	timeline->thread = session->point->thread;
	uint64_t position = view->busy_position ? view->busy_position : session->point->position;
	uint32_t deepest = 1;
	for (int i = 0; i < timeline->known; i++)
		deepest = TW_MAX(deepest, timeline->depths[i]);
	struct pen pen = pen_at(row, 0, PAPER_PLAIN);
	int current = column_of(view, position);
	pen.x = area.x;
	for (int i = 0; i < area.width; i++) {
		uint64_t level = i < timeline->known
					 ? (uint64_t)timeline->depths[i] * (LEVELS - 1) / deepest
					 : 0;
		draw_at(pen, i, i < current ? INK_BRANCH : INK_FAINT, glyph(GLYPH_LEVEL + level));
	}
	TW_EACH (mark, &session->marks)
		if (mark->spot.thread == session->point->thread)
			draw_at(pen, column_of(view, mark->spot.position), INK_KEYWORD, mark->name);
	draw_at(pen, current, INK_SYMBOL, glyph(GLYPH_FULL));
	pen.x += area.width;
	pen_format(&pen, INK_FAINT, " %5.1Lf%%", 100 * share_of(view, position));
}
