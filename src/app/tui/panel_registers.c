// The general registers, side by side. Those that the last instruction changed stand out. On a GPU
// the instruction's operands follow, lane by lane.
#include "app/cli/value_text.h"
#include "app/tui/rows.h"

#define NAME_COLUMNS 5
#define OPERAND_COLUMNS 11
// Always as many, so that the other panels keep their places.
#define OPERAND_ROWS 4

static struct tw_error *follow(struct view *view)
{
	const struct tw_register_info *info;
	view->registers.count = 0;
	for (uint32_t i = 0; (info = tw_trace_register(view->session.trace, i)); i++) {
		struct shown_register shown = { info->name, { 0 } };
		if (info->group != TW_REGISTERS_GENERAL)
			continue;
		TW_TRY(tw_cursor_value(view->session.cursor,
				       &(struct tw_target){ true, i, info->size_bytes },
				       &shown.value));
		TW_TRY(TW_PUSH(&view->registers, shown));
	}
	return tw_trace_launch(view->session.trace, 0)
		       ? tw_cursor_operands(view->session.cursor, view->operands,
					    TW_COUNT(view->operands), &view->operand_count)
		       : NULL;
}

static int cell_columns(const struct view *view)
{
	return NAME_COLUMNS + 2 * (int)view->registers.items->value.size_bytes + 2;
}

static int cells_across(const struct view *view, int width)
{
	return TW_MAX(width / cell_columns(view), 1);
}

static int count_general_rows(const struct view *view, int width)
{
	return view->registers.count
		       ? ((int)view->registers.count - 1) / cells_across(view, width) + 1
		       : 0;
}

int count_register_rows(const struct view *view, int width)
{
	return count_general_rows(view, width) +
	       (tw_trace_launch(view->session.trace, 0) ? OPERAND_ROWS : 0);
}

static void draw_operand(const struct view *view, struct pen *pen,
			 const struct tw_named_value *operand)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	bool is_changed = operand->value.is_changed;
	value_add_typed(&text, &operand->value, operand->element);
	pen_format(pen, is_changed ? INK_ALERT : INK_FAINT, "%*s%c ", OPERAND_COLUMNS,
		   operand->name, is_changed ? '*' : ' ');
	pen->hidden = view->pans[PANEL_REGISTERS];
	pen_bytes(pen, is_changed ? INK_ALERT : INK_PLAIN, text.data, text.size);
}

// A change may be scrolled out of sight, so the title names them too.
static struct tw_error *title(struct view *view, struct pen *pen)
{
	const char *lead = "changed:";
	TW_EACH (shown, &view->registers) {
		char text[VALUE_TEXT_BYTES];
		if (!shown->value.is_changed)
			continue;
		pen_text(pen, INK_FAINT, lead);
		pen_format(pen, INK_ALERT, " %s=%s", shown->name,
			   value_hex(&shown->value, text) + 2);
		lead = "";
	}
	return NULL;
}

static struct tw_error *draw(struct view *view, struct area area)
{
	struct scroller *scroller = &view->scrollers[PANEL_REGISTERS];
	int across = cells_across(view, area.width);
	int general = count_general_rows(view, area.width);
	scroller->count = general + (int)view->operand_count;
	scroller_fit(scroller, area.height);
	for (int row = 0; row < area.height; row++) {
		bool is_selected =
			view->focus == PANEL_REGISTERS && scroller->top + row == scroller->selected;
		struct pen pen = pen_at(area, row, is_selected ? PAPER_SELECTED : PAPER_PLAIN);
		if (scroller->top + row >= general && scroller->top + row < scroller->count)
			draw_operand(view, &pen, &view->operands[scroller->top + row - general]);
		size_t first = (size_t)((scroller->top + row) * across);
		for (size_t i = first; i < TW_MIN(first + (size_t)across, view->registers.count);
		     i++) {
			const struct shown_register *shown = &view->registers.items[i];
			bool is_changed = shown->value.is_changed;
			char text[VALUE_TEXT_BYTES];
			pen.x = area.x + (int)(i - first) * cell_columns(view);
			pen_format(&pen, is_changed ? INK_ALERT : INK_FAINT, "%*s%c", NAME_COLUMNS,
				   shown->name, is_changed ? '*' : ' ');
			pen_text(&pen,
				 is_changed                         ? INK_ALERT
				 : value_count_known(&shown->value) ? INK_PLAIN
								    : INK_FAINT,
				 value_hex(&shown->value, text) + 2);
		}
	}
	return NULL;
}

static struct tw_error *locate(struct view *view, struct tw_buffer *out)
{
	(void)view;
	(void)out;
	return tw_error_new(TW_ERR_USAGE, "type :last-write or :watch, and a register's name");
}

const struct panel panel_registers = {
	.name = "Registers",
	.follow = follow,
	.title = title,
	.draw = draw,
	.locate = locate,
};
