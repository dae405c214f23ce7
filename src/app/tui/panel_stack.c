// The call stack.
#include "app/cli/escape.h"
#include "app/tui/rows.h"

static struct tw_error *follow(struct view *view)
{
	view->scrollers[PANEL_STACK].count = (int64_t)view->frames.count;
	scroller_show(&view->scrollers[PANEL_STACK], (int64_t)view->session.frame,
		      view->areas[PANEL_STACK].height);
	return NULL;
}

static struct tw_error *title(struct view *view, struct pen *pen)
{
	pen_format(pen, INK_FAINT, "%zu frame%s", view->frames.count,
		   view->frames.count > 1 ? "s" : "");
	return NULL;
}

static struct tw_error *draw(struct view *view, struct area area)
{
	const struct scroller *scroller = &view->scrollers[PANEL_STACK];
	for (int row = 0; row < area.height && scroller->top + row < scroller->count; row++) {
		size_t number = (size_t)(scroller->top + row);
		const struct tw_frame *frame = &view->frames.items[number];
		struct pen pen =
			row_start(view, PANEL_STACK, row,
				  (struct row_signs){ NULL, number == view->session.frame,
						      number == (size_t)scroller->selected });
		pen_format(&pen, INK_FAINT, "#%-*zu ", count_digits(view->frames.count - 1),
			   number);
		pen.hidden = view->pans[PANEL_STACK];
		TW_TRY(draw_frame_name(&pen, view->session.trace, frame));
		pen_text(&pen, INK_PLAIN, " ");
		if (frame->location.file)
			draw_location(&pen, INK_PLACE, &frame->location);
		pen_text(&pen, INK_FAINT, frame->kind == TW_FRAME_INLINED ? " inlined" : "");
	}
	return NULL;
}

static struct tw_error *locate(struct view *view, struct tw_buffer *out)
{
	const struct tw_frame *frame = &view->frames.items[view->scrollers[PANEL_STACK].selected];
	if (frame_has_code(frame))
		tw_buffer_format(out, "0x%" PRIx64, frame->address);
	return NULL;
}

static struct tw_error *enter(struct view *view)
{
	return view_do(view, "frame %" PRId64, view->scrollers[PANEL_STACK].selected);
}

const struct panel panel_stack = {
	.name = "Stack",
	.follow = follow,
	.title = title,
	.draw = draw,
	.locate = locate,
	.enter = enter,
};
