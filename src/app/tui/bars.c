#include "app/tui/bars.h"

#include "app/cli/escape.h"
#include "app/tui/rows.h"

#define LEAST_BOX_COLUMNS 10
#define MAX_MESSAGE_ROWS 4

// Since the first instruction of any thread, which is how `goto` counts it.
static void add_time(const struct view *view, struct tw_buffer *out)
{
	uint64_t time_ns = tw_trace_time_ns(view->session.trace, view->session.point->tsc);
	if (time_ns == TW_UNKNOWN || view->start_ns == TW_UNKNOWN)
		return;
	time_ns -= TW_MIN(view->start_ns, time_ns);
	tw_buffer_format(out, "  %" PRIu64 ".%03" PRIu64 "ms", time_ns / 1000000,
			 time_ns / 1000 % 1000);
}

void title_bar_draw(struct view *view, struct area row)
{
	const struct session *session = &view->session;
	const struct tw_thread_info *thread = view_thread(view);
	TW_AUTO_BUFFER struct tw_buffer total = { 0 };
	tw_buffer_format(&total, " of %" PRIu64 " ", thread->instructions);
	int box_width = TW_MAX(count_digits(thread->instructions) + 1, LEAST_BOX_COLUMNS);
	if (view->field.kind == FIELD_INDEX)
		box_width = TW_MAX(box_width, TW_MIN(field_width(&view->field), row.width / 2));
	view->index_box = (struct area){ row.x + row.width - (int)total.size - box_width - 1, row.y,
					 box_width, 1 };
	struct pen pen = pen_at(row, 0, PAPER_BAR), right = pen;
	TW_AUTO_BUFFER struct tw_buffer when = { 0 };
	add_time(view, &when);
	right.x = pen.end = view->index_box.x - (int)when.size - (int)strlen("  index [");
	pen_text(&pen, INK_ACCENT, " tracewalk ");
	pen_format(&pen, INK_STRONG, " %s ", tw_base_name(session->options->operands.items[0]));
	pen_format(&pen, INK_PLAIN, " thread %" PRIu32 "/%" PRIu32, thread->id,
		   tw_trace_info(session->trace)->thread_count);
	pen_format(&pen, INK_FAINT, " %s", thread->name ? thread->name : "");
	TW_AUTO_BUFFER struct tw_buffer items = { 0 };
	thread_add_items(&items, session->trace, thread->id);
	pen_bytes(&pen, INK_FAINT, items.data, items.size);
	pen_bytes(&right, INK_FAINT, when.data, when.size);
	pen_text(&right, INK_PLAIN, "  index [");
	if (view->field.kind == FIELD_INDEX)
		field_draw(&view->field, view->index_box);
	else
		pen_format(&right, INK_STRONG, "%*" PRIu64, box_width, session->point->position);
	right.x = view->index_box.x + box_width;
	pen_text(&right, INK_PLAIN, "]");
	pen_bytes(&right, INK_FAINT, total.data, total.size);
}

static void add_button(struct view *view, struct pen *pen, enum ink ink, const char *text,
		       struct verb_use use)
{
	int x = pen->x;
	pen_text(pen, ink, text);
	if (view->button_count < MAX_BUTTONS)
		view->buttons[view->button_count++] =
			(struct button){ { x, pen->y, pen->x - x, 1 }, use };
}

// A motion's arrows go backwards and forwards, and so does its label with the arrow after it.
static void draw_buttons(struct view *view, struct pen *pen, int gap, bool is_short)
{
	view->button_count = 0;
	for (const struct verb *verb = verbs; verb->help; verb++) {
		struct verb_use back = verb_use_of(verb, TW_BACKWARD),
				on = verb_use_of(verb, TW_FORWARD);
		bool is_stop = verb->action == ACTION_STOP;
		if (!verb->button)
			continue;
		pen_fill(pen, INK_PLAIN, " ", pen->x + (view->button_count ? gap : !is_short));
		if (verb->run) {
			add_button(view, pen, INK_BRANCH, glyph(GLYPH_BACK), back);
			add_button(view, pen, INK_PLAIN, is_short ? "" : " ", back);
		}
		add_button(view, pen,
			   !is_stop              ? INK_PLAIN
			   : view->busy_position ? INK_ALERT
						 : INK_FAINT,
			   is_short && verb->short_button ? verb->short_button : verb->button, on);
		if (verb->run) {
			add_button(view, pen, INK_PLAIN, is_short ? "" : " ", on);
			add_button(view, pen, INK_BRANCH, glyph(GLYPH_ON), on);
		}
	}
}

void button_bar_draw(struct view *view, struct area row)
{
	static const struct {
		int gap;
		bool is_short;
	} spacings[] = { { 3, false }, { 2, false }, { 2, true }, { 1, true } };
	for (size_t i = 0; i < TW_COUNT(spacings); i++) {
		struct pen pen = pen_at(row, 0, PAPER_PLAIN);
		draw_buttons(view, &pen, spacings[i].gap, spacings[i].is_short);
		if (pen.x < pen.end)
			break;
	}
}

static void draw_hints(struct pen *pen)
{
	static const char *const hints[][2] = { { "h", "help" },          { "i", "step" },
						{ "n", "next" },          { "c", "run" },
						{ "Shift", "backwards" }, { "b", "break" },
						{ ":", "prompt" },        { "q", "quit" } };
	for (size_t i = 0; i < TW_COUNT(hints); i++) {
		pen_format(pen, INK_STRONG, " %s", hints[i][0]);
		pen_format(pen, INK_FAINT, " %s ", hints[i][1]);
	}
}

void status_bar_draw(struct view *view, struct area row)
{
	struct pen pen = pen_at(row, 0, PAPER_PLAIN);
	struct tw_bytes message = tw_buffer_bytes(&view->message);
	if (view->field.kind > FIELD_INDEX) {
		pen_text(&pen, INK_ACCENT, view->field.label);
		field_draw(&view->field, (struct area){ pen.x, row.y, pen.end - pen.x, 1 });
	} else if (view->busy_position) {
		pen_format(&pen, INK_SYMBOL, " Searching%s at %" PRIu64 ".", glyph(GLYPH_MORE),
			   view->busy_position);
		pen_text(&pen, INK_FAINT, " Esc stops here.");
	} else if (view->count) {
		pen_format(&pen, INK_ACCENT, " %" PRIu64, view->count);
	} else if (view->is_paging) {
		pen_text(&pen, INK_FAINT, " j, k and Space scroll. Any other key closes this.");
	} else if (message.size) {
		struct area area = { row.x + 1, row.y, row.width - 1, 0 };
		area.height = TW_MIN(draw_wrapped(area, INK_PLAIN, message), MAX_MESSAGE_ROWS);
		area.y -= area.height - 1;
		for (int i = 0; i < area.height; i++)
			pen_at((struct area){ row.x, area.y, 1, area.height }, i, PAPER_PLAIN);
		draw_wrapped(area, view->is_message_alert ? INK_ALERT : INK_SYMBOL, message);
	} else {
		draw_hints(&pen);
	}
}
