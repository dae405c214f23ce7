#include "app/tui/rows.h"

#include "app/report/figures.h"

#include <stdio.h>

#define MNEMONIC_COLUMNS 5
#define NARROW_COLUMNS 44
#define COUNT_COLUMNS 6
// Counts leave at least this much for the code.
#define CODE_COLUMNS 32

struct pen row_start(const struct view *view, enum panel_id panel, int row, struct row_signs signs)
{
	bool is_innermost = panel == PANEL_REPLAY || panel == PANEL_STACK || !view->session.frame;
	struct pen pen = pen_at(view->areas[panel], row,
				signs.is_current                            ? PAPER_CURRENT
				: signs.is_selected && view->focus == panel ? PAPER_SELECTED
									    : PAPER_PLAIN);
	pen_text(&pen, INK_ALERT,
		 !signs.breakpoint
			 ? " "
			 : glyph(signs.breakpoint->enabled ? GLYPH_BREAKPOINT : GLYPH_DISABLED));
	pen_text(&pen, INK_ACCENT,
		 !signs.is_current ? " " : glyph(is_innermost ? GLYPH_CURRENT : GLYPH_CALLER));
	pen_text(&pen, INK_PLAIN, view->areas[panel].width > NARROW_COLUMNS ? " " : "");
	return pen;
}

static size_t count_columns(const struct view *view, enum panel_id panel)
{
	const struct counts *counts = &view->session.counts;
	size_t room = (size_t)TW_MAX(view->areas[panel].width - CODE_COLUMNS, 0) / COUNT_COLUMNS;
	return counts_are_ready(counts) ? TW_MIN(counts->gathering.event_count, room) : 0;
}

// Five digits, or else three with k, M, G and so on.
static void draw_count(struct pen *pen, enum ink ink, uint64_t count)
{
	const char *prefix = "kMGTPE";
	double scaled = (double)count / 1000;
	for (; scaled >= 999.5; prefix++)
		scaled /= 1000;
	if (count < 100000)
		pen_format(pen, ink, "%5" PRIu64 " ", count);
	else
		pen_format(pen, ink, "%4.*f%c ", scaled < 9.995 ? 2 : scaled < 99.95, scaled,
			   *prefix);
}

void draw_counts(struct pen *pen, const struct view *view, enum panel_id panel, bool has_costs)
{
	const struct counts *counts = &view->session.counts;
	for (size_t i = 0; i < count_columns(view, panel); i++) {
		double share = fraction(counts->costs[i].weight,
					column_event(&counts->gathering, i)->total.weight);
		enum column_kind kind = column_kind(&counts->gathering, i);
		uint64_t slots =
			has_costs && kind ? counts->costs[counts->gathering.lane_slots].count : 0;
		if (kind == COLUMN_HIDDEN)
			continue;
		if (slots)
			pen_format(pen, counts->costs[i].count < slots ? INK_SYMBOL : INK_FAINT,
				   "%4.0f%% ", 100 * fraction(counts->costs[i].count, slots));
		else if (has_costs && counts->costs[i].count)
			draw_count(pen,
				   share >= HOT_SHARE    ? INK_ALERT
				   : share >= WARM_SHARE ? INK_SYMBOL
							 : INK_FAINT,
				   counts->costs[i].count);
		else
			pen_format(pen, INK_FAINT, "%*s", COUNT_COLUMNS, "");
	}
}

void draw_count_names(struct pen *pen, const struct view *view, enum panel_id panel)
{
	const struct gathering *gathering = &view->session.counts.gathering;
	size_t count = count_columns(view, panel);
	for (size_t i = 0; i < count; i++)
		if (column_kind(gathering, i) != COLUMN_HIDDEN)
			pen_format(pen, INK_FAINT, "%s%s", i ? ", " : " (",
				   column_kind(gathering, i) ? "lanes"
							     : column_event(gathering, i)->name);
	pen_text(pen, INK_FAINT, count ? ")" : "");
}

const struct tw_breakpoint *find_breakpoint(const struct view *view, uint64_t address,
					    const struct tw_location *line)
{
	const struct tw_breakpoint *each, *found = NULL;
	for (size_t i = 0; (each = tw_cursor_breakpoint(view->session.cursor, i)); i++)
		if ((line ? tw_sites_have_line(each->sites, line->file, line->line)
			  : tw_sites_have_address(each->sites, address)) &&
		    (!found || each->enabled))
			found = each;
	return found;
}

void draw_symbol(struct pen *pen, enum ink ink, const struct tw_symbol *symbol)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	row_add_symbol(&text, symbol);
	pen_bytes(pen, ink, text.data, text.size);
}

void draw_location(struct pen *pen, enum ink ink, const struct tw_location *location)
{
	pen_format(pen, ink, "%s:%" PRIu32, tw_base_name(location->file), location->line);
}

struct tw_error *draw_frame_name(struct pen *pen, struct tw_trace *trace,
				 const struct tw_frame *frame)
{
	TW_AUTO_BUFFER struct tw_buffer name = { 0 };
	TW_TRY(frame_add_name(&name, trace, frame));
	pen_bytes(pen, frame_has_code(frame) ? INK_SYMBOL : INK_KEYWORD, name.data, name.size);
	return NULL;
}

void draw_instruction(struct pen *pen, const struct row_facts *facts)
{
	const char *text = facts->instruction.text, *last = strrchr(text, ' ');
	const char *mnemonic = mnemonic_of(&facts->instruction);
	size_t size =
		(size_t)((facts->target.name && last ? last : strchrnul(mnemonic, ' ')) - text);
	pen_bytes(pen, facts->instruction.is_branch ? INK_BRANCH : INK_STRONG, text, size);
	pen_format(pen, INK_PLAIN, "%*s", text[size] ? TW_MAX(MNEMONIC_COLUMNS - (int)size, 1) : 0,
		   "");
	if (facts->target.name)
		draw_symbol(pen, INK_SYMBOL, &facts->target);
	else
		pen_text(pen, INK_PLAIN, text + size + !!text[size]);
}

// As much as fits, cut after a space if there is one, and never inside a character.
static size_t measure_row(struct tw_bytes text, int width)
{
	size_t size = TW_MIN(text.size, (size_t)TW_MAX(width, 1));
	if (size == text.size)
		return size;
	const uint8_t *space = memrchr(text.data, ' ', size);
	if (space)
		return (size_t)(space - text.data) + 1;
	while (size > 1 && (text.data[size] & 0xc0) == 0x80)
		size--;
	return size;
}

int draw_wrapped(struct area area, enum ink ink, struct tw_bytes text)
{
	int row = 0;
	for (size_t size; text.size; text.data += size, text.size -= size) {
		struct pen pen = pen_at(area, row++, PAPER_PLAIN);
		pen_bytes(&pen, ink, text.data, size = measure_row(text, area.width));
	}
	return row;
}

void draw_excuse(struct area area, const char *text)
{
	draw_wrapped((struct area){ area.x + 2, area.y + 1, area.width - 3, area.height - 1 },
		     INK_FAINT, (struct tw_bytes){ (const uint8_t *)text, strlen(text) });
}
