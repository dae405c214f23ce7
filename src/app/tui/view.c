// Laying out the screen, and keeping its panels on the cursor.
#include "app/tui/bars.h"
#include "app/tui/pair.h"
#include "app/tui/rows.h"
#include "app/tui/timeline.h"

#define LEAST_COLUMNS 24
#define LEAST_ROWS 7
// A smaller screen shows one panel at a time.
#define SPLIT_COLUMNS 70
#define SPLIT_ROWS 14
#define MAX_FRAMES 10000

const struct panel *const panels[PANEL_COUNT] = { &panel_replay, &panel_source, &panel_code,
						  &panel_stack, &panel_registers };

struct tw_error *view_do(struct view *view, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *line = tw_format_list(format, arguments);
	va_end(arguments);
	TW_NEED(line);
	return session_do(&view->session, line);
}

struct tw_error *view_follow(struct view *view)
{
	view->changes = view->session.changes;
	TW_TRY(frames_read(view->session.cursor, view->session.frame + MAX_FRAMES, &view->frames));
	for (size_t i = 0; i < PANEL_COUNT; i++)
		TW_TRY(panels[i]->follow(view));
	return NULL;
}

// Two panels, one above the other, each under a title.
static void stack_up(struct area column, int lower_height, struct area *upper, struct area *lower)
{
	*upper = (struct area){ column.x, column.y + 1, column.width,
				column.height - lower_height - 2 };
	*lower =
		(struct area){ column.x, upper->y + upper->height + 1, column.width, lower_height };
}

static void draw_wall(struct area column)
{
	for (int row = 0; row < column.height; row++) {
		struct pen pen = pen_at(column, row, PAPER_PLAIN);
		pen_text(&pen, INK_FAINT, glyph(GLYPH_WALL));
	}
}

static bool has_keys(const struct view *view)
{
	return !view->pair || view->pair->views[view->pair->side] == view;
}

// Half of the screen has the instructions, above the source or whichever panel has the focus.
static void lay_out_half(struct view *view, struct area body)
{
	int left = body.width / 2;
	bool is_right = view == view->pair->views[1];
	struct area half = { body.x + (is_right ? left + 1 : 0), body.y,
			     is_right ? body.width - left - 1 : left, body.height };
	draw_wall((struct area){ body.x + left, body.y, 1, body.height });
	if (view->is_zoomed || view->screen.height < SPLIT_ROWS)
		view->areas[view->focus] =
			(struct area){ half.x, half.y + 1, half.width, half.height - 1 };
	else
		stack_up(half, half.height / 2 - 1, &view->areas[PANEL_REPLAY],
			 &view->areas[view->focus ? view->focus : PANEL_SOURCE]);
}

static void lay_out(struct view *view, struct area body)
{
	memset(view->areas, 0, sizeof view->areas);
	if (view->pair) {
		lay_out_half(view, body);
		return;
	}
	if (view->is_zoomed || view->screen.width < SPLIT_COLUMNS ||
	    view->screen.height < SPLIT_ROWS) {
		view->areas[view->focus] =
			(struct area){ body.x, body.y + 1, body.width, body.height - 1 };
		return;
	}
	int rows = TW_MIN(count_register_rows(view, body.width), body.height / 4);
	body.height -= rows + !!rows;
	view->areas[PANEL_REGISTERS] =
		(struct area){ body.x, body.y + body.height + 1, body.width, rows };
	int left = body.width * (body.width < 100 ? 50 : 54) / 100;
	stack_up((struct area){ body.x, body.y, left, body.height }, TW_MAX(body.height / 4, 2),
		 &view->areas[PANEL_REPLAY], &view->areas[PANEL_STACK]);
	stack_up((struct area){ body.x + left + 1, body.y, body.width - left - 1, body.height },
		 body.height * 2 / 5 - 1, &view->areas[PANEL_SOURCE], &view->areas[PANEL_CODE]);
	draw_wall((struct area){ body.x + left, body.y, 1, body.height });
}

static struct tw_error *draw_panel(struct view *view, enum panel_id id)
{
	struct area area = view->areas[id];
	struct pen pen = pen_at((struct area){ area.x, area.y - 1, area.width, 1 }, 0, PAPER_PLAIN);
	bool has_focus = id == view->focus && has_keys(view);
	pen_text(&pen, has_focus ? INK_BRANCH : INK_FAINT, glyph(GLYPH_RULE));
	pen_format(&pen, has_focus ? INK_ACCENT : INK_PLAIN, has_focus ? "[%s] " : " %s  ",
		   view->pair && !id ? tw_base_name(view->session.options->operands.items[0])
				     : panels[id]->name);
	int before = pen.x;
	TW_TRY(panels[id]->title(view, &pen));
	pen_text(&pen, INK_PLAIN, pen.x > before ? " " : "");
	pen_fill(&pen, has_focus ? INK_BRANCH : INK_FAINT, glyph(GLYPH_RULE), pen.end);
	scroller_fit(&view->scrollers[id], area.height);
	return panels[id]->draw(view, area);
}

static void draw_pager(struct view *view, struct area body)
{
	struct tw_reader in = tw_reader_of(tw_buffer_bytes(&view->message));
	struct tw_bytes line;
	for (view->pager.count = 0; tw_reader_line(&in, &line);)
		view->pager.count++;
	view->pager.top = TW_MAX(TW_MIN(view->pager.top, view->pager.count - body.height), 0);
	in = tw_reader_of(tw_buffer_bytes(&view->message));
	for (int64_t row = -view->pager.top; row < body.height; row++) {
		bool has_line = tw_reader_line(&in, &line);
		struct pen pen = pen_at(body, (int)row, PAPER_PLAIN);
		pen.x++;
		if (has_line)
			pen_bytes(&pen, INK_PLAIN, line.data, line.size);
	}
}

static struct tw_error *draw_panels(struct view *view, struct area body)
{
	struct area before[PANEL_COUNT];
	memcpy(before, view->areas, sizeof before);
	lay_out(view, body);
	// While the cursor moves, it cannot be asked for its stack.
	if (!view->busy_position && view->changes != view->session.changes)
		TW_TRY(view_follow(view));
	for (enum panel_id id = 0; id < PANEL_COUNT; id++) {
		if (view->areas[id].height != before[id].height)
			scroller_show(&view->scrollers[id], view->scrollers[id].selected,
				      view->areas[id].height);
		if (view->areas[id].height)
			TW_TRY(draw_panel(view, id));
	}
	return NULL;
}

struct tw_error *view_draw(struct view *view)
{
	struct area screen = screen_clear(), body = { 0, 2, screen.width, screen.height - 4 };
	view->screen = screen;
	if (screen.width < LEAST_COLUMNS || screen.height < LEAST_ROWS) {
		draw_excuse((struct area){ -2, -1, screen.width + 3, screen.height + 1 },
			    "Too small. Press q to quit.");
		screen_show(-1, 0);
		return NULL;
	}
	TW_TRY(draw_panels(view, body));
	if (view->pair) {
		view->pair->views[!view->pair->side]->screen = screen;
		TW_TRY(draw_panels(view->pair->views[!view->pair->side], body));
	}
	title_bar_draw(view, (struct area){ 0, 0, screen.width, 1 });
	button_bar_draw(view, (struct area){ 0, 1, screen.width, 1 });
	timeline_draw(view, (struct area){ 0, screen.height - 2, screen.width, 1 });
	if (view->is_paging)
		draw_pager(view, (struct area){ 0, 1, screen.width, screen.height - 2 });
	status_bar_draw(view, (struct area){ 0, screen.height - 1, screen.width, 1 });
	screen_show(view->field.kind ? view->field.x : -1, view->field.y);
	return NULL;
}
