// The instructions in the order they ran, indented by depth.
#include "app/cli/escape.h"
#include "app/tui/rows.h"

// A panel this wide has room for a column that says where each instruction is.
#define WIDE_COLUMNS 64
#define PLACE_COLUMNS 18
#define LEAST_TEXT_COLUMNS 20
// Further than this, the selection jumps by instructions and not by rows.
#define MAX_WALKED_ROWS 100000

// An instruction, or the gap before one.
struct row {
	struct tw_point point;
	bool is_gap;
};

struct page {
	// The selected row is the one in the middle.
	struct row rows[2 * MAX_PANEL_ROWS + 1];
	int above, below;
};

static int height_of(const struct view *view)
{
	return TW_MAX(TW_MIN(view->areas[PANEL_REPLAY].height, MAX_PANEL_ROWS), 1);
}

static struct tw_error *scout_at(struct view *view, uint64_t position, struct tw_point *out)
{
	TW_TRY(tw_cursor_seek(view->scout, view->session.point->thread, position));
	*out = *tw_cursor_point(view->scout);
	return NULL;
}

static int find_shown(const struct view *view, uint64_t position)
{
	for (int row = 0; row < height_of(view); row++)
		if (view->replay.shown[row] == position)
			return row;
	return -1;
}

static struct tw_error *follow(struct view *view)
{
	struct replay_state *state = &view->replay;
	const struct tw_point *point = view->session.point;
	int height = height_of(view), margin = scroller_margin(height);
	int row = state->folds.thread == point->thread ? find_shown(view, point->position) : -1;
	state->folds.thread = point->thread;
	folds_open(&state->folds, point->position, false);
	state->selected = point->position;
	state->holds_row = view->session.moved_to_instance && state->cursor_row >= 0;
	if (state->holds_row)
		state->selected_row = state->cursor_row;
	else
		state->selected_row =
			row < 0 ? height / 2 : TW_MAX(TW_MIN(row, height - 1 - margin), margin);
	// More keys may come before the next drawing.
	memset(state->shown, 0, sizeof state->shown);
	state->cursor_row = state->selected_row;
	return NULL;
}

static struct tw_error *read_above(struct view *view, struct page *page)
{
	struct row *middle = &page->rows[MAX_PANEL_ROWS];
	for (page->above = 0; page->above < height_of(view) - 1; page->above++) {
		const struct row *lower = middle - page->above;
		struct row *row = middle - page->above - 1;
		*row = (struct row){ lower->point, lower->point.gap && !lower->is_gap };
		if (!row->is_gap && lower->point.position == 1)
			break;
		if (!row->is_gap)
			TW_TRY(scout_at(
				view, folds_row_of(&view->replay.folds, lower->point.position - 1),
				&row->point));
	}
	return NULL;
}

static struct tw_error *read_below(struct view *view, struct page *page)
{
	struct row *middle = &page->rows[MAX_PANEL_ROWS];
	const struct tw_thread_info *thread = view_thread(view);
	for (page->below = 0; page->below < height_of(view) - 1; page->below++) {
		const struct row *upper = middle + page->below;
		struct row *row = middle + page->below + 1;
		uint64_t next =
			upper->is_gap ? upper->point.position
				      : folds_row_after(&view->replay.folds, upper->point.position);
		*row = (struct row){ { .position = next }, true };
		// A gap may follow the last instruction.
		if (next > thread->instructions &&
		    (upper->is_gap || upper->point.gaps == thread->gaps))
			break;
		if (next > thread->instructions)
			continue;
		TW_TRY(scout_at(view, next, &row->point));
		row->is_gap = row->point.gap && !upper->is_gap;
	}
	return NULL;
}

// Where the flow went after a call, a return or a jump that does not say so itself.
static struct tw_error *draw_destination(struct view *view, struct pen *pen,
					 const struct tw_point *from)
{
	struct tw_point next;
	struct tw_symbol symbol;
	if (from->position == view_thread(view)->instructions)
		return NULL;
	TW_TRY(scout_at(view, from->position + 1, &next));
	TW_TRY(tw_code_symbol(view->session.trace, next.space, next.address, 0, &symbol));
	if (!next.gap && symbol.image) {
		pen_format(pen, INK_FAINT, " %s ", glyph(GLYPH_LEADS_TO));
		draw_symbol(pen, INK_FAINT, &symbol);
	}
	return NULL;
}

// `last` is the place on the row above, which is not repeated.
static struct tw_error *draw_place(struct view *view, struct pen pen, const struct tw_point *point,
				   const struct row_facts *facts, struct tw_location *last)
{
	struct tw_location place = { facts->symbol.name ? facts->symbol.name : facts->symbol.image,
				     0, NULL };
	size_t filled;
	TW_TRY(tw_code_locations(view->session.trace, point->space, point->address, &place, 1,
				 &filled));
	if (place.file && (place.file != last->file || place.line != last->line)) {
		TW_AUTO_BUFFER struct tw_buffer text = { 0 };
		tw_buffer_text(&text, facts->symbol.name == place.file ? place.file
								       : tw_base_name(place.file));
		if (filled)
			tw_buffer_format(&text, ":%" PRIu32, place.line);
		size_t cut = text.size - TW_MIN(text.size, PLACE_COLUMNS - 1);
		pen.x = TW_MAX(
			pen.end - text_width(text.data + (filled ? cut : 0), text.size - cut) - 1,
			pen.x);
		pen_bytes(&pen, filled ? INK_PLACE : INK_FAINT, text.data + (filled ? cut : 0),
			  text.size - cut);
	}
	*last = place;
	return NULL;
}

struct layout {
	int digits;
	// The depth that has no indent, and the most levels that there is room for.
	uint32_t base_depth, max_indent;
	struct tw_location last_place;
};

static struct tw_error *draw_row(struct view *view, int row, const struct tw_point *point,
				 struct layout *layout)
{
	const struct session *session = &view->session;
	const struct fold *fold = folds_find(&view->replay.folds, point->position);
	struct row_facts facts = { .address = point->address };
	TW_TRY(row_facts_read(session->trace, session->options, point->space, point->mode, true,
			      &facts));
	struct pen pen = row_start(view, PANEL_REPLAY, row,
				   (struct row_signs){ find_breakpoint(view, point->address, NULL),
						       point->position == session->point->position,
						       point->position == view->replay.selected });
	if (view->areas[PANEL_REPLAY].width >= WIDE_COLUMNS) {
		TW_TRY(draw_place(view, pen, point, &facts, &layout->last_place));
		pen.end -= PLACE_COLUMNS + 1;
	}
	pen_format(&pen, INK_FAINT, "%*" PRIu64 " ", layout->digits, point->position);
	TW_AUTO_BUFFER struct tw_buffer mask = { 0 };
	TW_TRY(mask_add_at(&mask, session->trace, point, lane_in(session->chosen, point->thread),
			   false));
	tw_buffer_text(&mask, mask.size ? " " : "");
	pen_bytes(&pen, INK_KEYWORD, mask.data, mask.size);
	pen.hidden = view->pans[PANEL_REPLAY];
	for (uint32_t i = 0; i < TW_MIN(point->depth - layout->base_depth, layout->max_indent); i++)
		pen_text(&pen, INK_FAINT, glyph(GLYPH_GUIDE));
	if (fold)
		pen_format(&pen, INK_KEYWORD, "[+%" PRIu64 "] ", fold->last - fold->call);
	draw_instruction(&pen, &facts);
	pen_text(&pen, INK_FAINT, point->is_skipped ? "  (skipped)" : "");
	return facts.instruction.is_branch && facts.instruction.target == TW_UNKNOWN &&
			       !tw_starts_with(facts.instruction.text, "sys")
		       ? draw_destination(view, &pen, point)
		       : NULL;
}

static void draw_gap(struct area area, int row, enum tw_gap_reason reason)
{
	struct pen pen = pen_at(area, row, PAPER_PLAIN);
	pen_fill(&pen, INK_ALERT, glyph(GLYPH_RULE), area.x + 2);
	pen_format(&pen, INK_ALERT, " gap%s%s ", reason ? ": " : "",
		   reason ? tw_gap_name(reason) : "");
	pen_fill(&pen, INK_ALERT, glyph(GLYPH_RULE), pen.end);
}

static struct tw_error *draw(struct view *view, struct area area)
{
	struct replay_state *state = &view->replay;
	TW_AUTO_FREE struct page *page = malloc(sizeof *page);
	TW_NEED(page);
	struct row *middle = &page->rows[MAX_PANEL_ROWS];
	int height = height_of(view), *row = &state->selected_row;
	middle->is_gap = false;
	TW_TRY(scout_at(view, state->selected, &middle->point));
	TW_TRY(read_above(view, page));
	TW_TRY(read_below(view, page));
	*row = TW_MAX(TW_MIN(*row, height - 1), 0);
	if (!state->holds_row)
		*row = TW_MIN(TW_MAX(*row, height - 1 - page->below), page->above);
	int first = -TW_MIN(page->above, *row), last = TW_MIN(page->below, height - 1 - *row);
	struct layout layout = {
		count_digits(view_thread(view)->instructions), UINT32_MAX, 0, { 0 }
	};
	layout.max_indent =
		(uint32_t)TW_MAX(area.width - layout.digits - LEAST_TEXT_COLUMNS -
					 (area.width >= WIDE_COLUMNS ? PLACE_COLUMNS : 0),
				 2) /
		2;
	for (int i = first; i <= last; i++)
		layout.base_depth = TW_MIN(layout.base_depth,
					   middle[i].is_gap ? UINT32_MAX : middle[i].point.depth);
	memset(state->shown, 0, sizeof state->shown);
	for (int i = first; i <= last; i++) {
		if (middle[i].is_gap) {
			draw_gap(area, *row + i, middle[i].point.gap);
			continue;
		}
		state->shown[*row + i] = middle[i].point.position;
		TW_TRY(draw_row(view, *row + i, &middle[i].point, &layout));
	}
	state->cursor_row = find_shown(view, view->session.point->position);
	return NULL;
}

static struct tw_error *title(struct view *view, struct pen *pen)
{
	TW_TRY(draw_frame_name(pen, view->session.trace, view->frames.items));
	pen_format(pen, INK_FAINT, ", depth %" PRIu32, view->session.point->depth);
	return NULL;
}

static struct tw_error *select_row(struct view *view, int64_t rows, bool scrolls)
{
	struct replay_state *state = &view->replay;
	uint64_t total = view_thread(view)->instructions,
		 count = rows < 0 ? -(uint64_t)rows : (uint64_t)rows;
	if (count > MAX_WALKED_ROWS)
		state->selected = folds_row_of(
			&state->folds,
			rows < 0 ? state->selected - TW_MIN(count, state->selected - 1)
				 : state->selected + TW_MIN(count, total - state->selected));
	for (uint64_t i = 0; i < count && count <= MAX_WALKED_ROWS; i++) {
		uint64_t next = rows < 0 ? folds_row_of(&state->folds, state->selected - 1)
					 : folds_row_after(&state->folds, state->selected);
		if (!next || next > total)
			break;
		state->selected = next;
		state->selected_row += scrolls ? 0 : rows < 0 ? -1 : 1;
	}
	state->holds_row = false;
	return NULL;
}

static bool pick(struct view *view, int row)
{
	if (row >= MAX_PANEL_ROWS || !view->replay.shown[row])
		return false;
	view->replay.selected = view->replay.shown[row];
	view->replay.selected_row = row;
	return true;
}

static struct tw_error *locate(struct view *view, struct tw_buffer *out)
{
	struct tw_point point;
	TW_TRY(scout_at(view, view->replay.selected, &point));
	tw_buffer_format(out, "0x%" PRIx64, point.address);
	return NULL;
}

// The row stays under the pointer.
static struct tw_error *enter(struct view *view)
{
	int row = view->replay.selected_row;
	TW_TRY(view_do(view, "goto %" PRIu64, view->replay.selected));
	TW_TRY(view_follow(view));
	view->replay.selected_row = row;
	return NULL;
}

const struct panel panel_replay = {
	.name = "Replay",
	.follow = follow,
	.title = title,
	.draw = draw,
	.select = select_row,
	.pick = pick,
	.locate = locate,
	.enter = enter,
};
