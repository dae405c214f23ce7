// The source file of the selected frame.
#include "app/cli/escape.h"
#include "app/tui/highlight.h"
#include "app/tui/rows.h"

static struct tw_error *read_line(struct view *view, int64_t row, struct tw_source_line *out)
{
	return tw_code_source(view->session.trace,
			      &(struct tw_location){ view->file, (uint32_t)row + 1, NULL }, out);
}

static struct tw_error *open_file(struct view *view)
{
	struct scroller *scroller = &view->scrollers[PANEL_SOURCE];
	struct tw_source_line line = { 0 };
	*scroller = (struct scroller){ .top = INT32_MIN };
	for (int64_t stride = 1 << 30; stride && view->file; stride /= 2) {
		TW_TRY(read_line(view, scroller->count + stride - 1, &line));
		scroller->count += line.text ? stride : 0;
	}
	view->found_file = line.path;
	return NULL;
}

static struct tw_error *follow(struct view *view)
{
	const struct tw_location *location = &view_frame(view)->location;
	if (location->file != view->file) {
		view->file = location->file;
		TW_TRY(open_file(view));
	}
	scroller_show(&view->scrollers[PANEL_SOURCE], (int64_t)location->line - 1,
		      view->areas[PANEL_SOURCE].height);
	return NULL;
}

static struct tw_error *title(struct view *view, struct pen *pen)
{
	if (view->file)
		draw_location(pen, INK_PLACE, &view_frame(view)->location);
	if (view->scrollers[PANEL_SOURCE].count)
		draw_count_names(pen, view, PANEL_SOURCE);
	return NULL;
}

static struct tw_error *excuse(const struct view *view, struct area area)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	if (!view->file)
		tw_buffer_text(&text,
			       "No line information here. Press s to step to code that has some.");
	else if (view->found_file)
		tw_buffer_format(&text, "%s is empty.", view->found_file);
	else
		tw_buffer_format(&text, "Source not found. Pass --source-map OLD=NEW for %s",
				 view->file);
	tw_buffer_string(&text, "");
	TW_TRY(tw_buffer_check(&text));
	draw_excuse(area, (const char *)text.data);
	return NULL;
}

// A breakpoint on a function or an address is shown on the line of its first address.
static struct tw_error *find_on_line(struct view *view, const struct tw_location *line,
				     const struct tw_breakpoint **out)
{
	const struct tw_breakpoint *each;
	*out = find_breakpoint(view, 0, line);
	for (size_t i = 0; !*out && (each = tw_cursor_breakpoint(view->session.cursor, i)); i++) {
		struct tw_location place;
		size_t filled = 0;
		if (!tw_sites_line(each->sites, &place))
			TW_TRY(tw_code_locations(view->session.trace, view->session.point->space,
						 tw_sites_address(each->sites, 0), &place, 1,
						 &filled));
		if (filled && place.line == line->line && !strcmp(place.file, line->file))
			*out = each;
	}
	return NULL;
}

static struct tw_error *draw(struct view *view, struct area area)
{
	const struct scroller *scroller = &view->scrollers[PANEL_SOURCE];
	if (!scroller->count)
		return excuse(view, area);
	for (int row = 0; row < area.height && scroller->top + row < scroller->count; row++) {
		struct tw_location line = { view->file, (uint32_t)(scroller->top + row + 1), NULL };
		struct row_signs signs = { NULL, line.line == view_frame(view)->location.line,
					   scroller->top + row == scroller->selected };
		struct tw_source_line text;
		TW_TRY(read_line(view, scroller->top + row, &text));
		TW_TRY(find_on_line(view, &line, &signs.breakpoint));
		struct pen pen = row_start(view, PANEL_SOURCE, row, signs);
		draw_counts(&pen, view, PANEL_SOURCE,
			    counts_are_ready(&view->session.counts) &&
				    counts_on_line(&view->session.counts, &line));
		pen_format(&pen, INK_FAINT, "%*" PRIu32 " ",
			   count_digits((uint64_t)scroller->count), line.line);
		pen.column = 0;
		pen.hidden = view->pans[PANEL_SOURCE];
		draw_source_text(&pen, text.text, text.size_bytes);
	}
	return NULL;
}

static struct tw_error *locate(struct view *view, struct tw_buffer *out)
{
	const struct scroller *scroller = &view->scrollers[PANEL_SOURCE];
	if (view->file)
		tw_buffer_format(out, "%s:%" PRId64, view->file,
				 scroller->count ? scroller->selected + 1
						 : view_frame(view)->location.line);
	return NULL;
}

static struct tw_error *read_text(struct view *view, size_t row, struct tw_buffer *out)
{
	struct tw_source_line line;
	TW_TRY(read_line(view, (int64_t)row, &line));
	tw_buffer_add(out, line.text, line.size_bytes);
	return NULL;
}

const struct panel panel_source = {
	.name = "Source",
	.follow = follow,
	.title = title,
	.draw = draw,
	.locate = locate,
	.read = read_text,
};
