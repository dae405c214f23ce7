// The disassembly of the selected frame's function.
#include "app/tui/rows.h"

// In a narrower panel, only the last digits of an address are shown.
#define WIDE_COLUMNS 56
#define SHORT_DIGITS 4

static struct tw_error *follow(struct view *view)
{
	struct scroller *scroller = &view->scrollers[PANEL_CODE];
	const struct tw_frame *frame = view_frame(view);
	enum tw_mode mode;
	TW_TRY(disassembly_mode(view->session.trace, view->session.point, frame, &mode));
	if (!frame_has_code(frame)) {
		view->code.addresses.count = 0;
	} else if (!disassembly_has(&view->code, frame) || view->code.mode != mode) {
		TW_TRY(disassembly_read(&view->code, view->session.trace, mode, frame));
		scroller->top = INT32_MIN;
	}
	scroller->count = (int64_t)view->code.addresses.count;
	scroller_show(scroller, (int64_t)disassembly_find(&view->code, frame->code_address),
		      view->areas[PANEL_CODE].height);
	return NULL;
}

static struct tw_error *title(struct view *view, struct pen *pen)
{
	const struct tw_frame *frame = view_frame(view);
	struct tw_symbol symbol;
	if (!frame_has_code(frame))
		return NULL;
	TW_TRY(tw_code_symbol(view->session.trace, frame->space, frame->address, 0, &symbol));
	if (symbol.image)
		draw_symbol(pen, INK_SYMBOL, &symbol);
	draw_count_names(pen, view, PANEL_CODE);
	return NULL;
}

static struct tw_error *read_facts(struct view *view, size_t row, struct row_facts *facts)
{
	facts->address = view->code.addresses.items[row];
	return row_facts_read(view->session.trace, view->session.options, view->code.space,
			      view->code.mode, true, facts);
}

static struct tw_error *draw(struct view *view, struct area area)
{
	const struct scroller *scroller = &view->scrollers[PANEL_CODE];
	size_t current = disassembly_find(&view->code, view_frame(view)->code_address);
	if (!scroller->count)
		draw_excuse(area, "This frame has no code to show.");
	for (int row = 0; row < area.height && scroller->top + row < scroller->count; row++) {
		size_t index = (size_t)(scroller->top + row);
		struct row_facts facts;
		TW_TRY(read_facts(view, index, &facts));
		struct pen pen =
			row_start(view, PANEL_CODE, row,
				  (struct row_signs){ find_breakpoint(view, facts.address, NULL),
						      index == current,
						      index == (size_t)scroller->selected });
		if (counts_are_ready(&view->session.counts))
			TW_TRY(counts_at(&view->session.counts, view->code.space, facts.address));
		draw_counts(&pen, view, PANEL_CODE, true);
		if (area.width >= WIDE_COLUMNS)
			pen_format(&pen, INK_ADDRESS, "%" PRIx64 "  ", facts.address);
		else
			pen_format(&pen, INK_ADDRESS, "%0*" PRIx64 " ", SHORT_DIGITS,
				   facts.address & tw_low_bits(4 * SHORT_DIGITS));
		pen.hidden = view->pans[PANEL_CODE];
		draw_instruction(&pen, &facts);
	}
	return NULL;
}

static struct tw_error *locate(struct view *view, struct tw_buffer *out)
{
	if (view->code.addresses.count)
		tw_buffer_format(out, "0x%" PRIx64,
				 view->code.addresses.items[view->scrollers[PANEL_CODE].selected]);
	return NULL;
}

static struct tw_error *read_text(struct view *view, size_t row, struct tw_buffer *out)
{
	struct row_facts facts;
	TW_TRY(read_facts(view, row, &facts));
	tw_buffer_format(out, "0x%" PRIx64 " %s %s", facts.address, facts.instruction.text,
			 facts.target.name ? facts.target.name : "");
	return NULL;
}

const struct panel panel_code = {
	.name = "Disassembly",
	.follow = follow,
	.title = title,
	.draw = draw,
	.locate = locate,
	.read = read_text,
};
