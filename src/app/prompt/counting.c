// The counts in what `list` and `disassemble` show.
#include "app/cli/escape.h"
#include "app/prompt/commands.h"
#include "app/report/figures.h"

// Where the counts after an instruction start, if it leaves room.
#define COUNTS_COLUMN 88

struct tw_error *do_counts(struct session *session, const struct verb_use *use)
{
	struct counts *counts = &session->counts;
	bool is_on = !strcmp(use->operands, "on"), is_off = !strcmp(use->operands, "off");
	if (*use->operands && !is_on && !is_off)
		return tw_error_new(TW_ERR_USAGE, "counts takes on or off, not '%s'",
				    use->operands);
	counts->is_off = *use->operands ? is_off : !counts->is_off;
	counts->is_chosen = true;
	session_say(session, "Counts are %s.", counts->is_off ? "off" : "on");
	return NULL;
}

bool lists_counts(const struct session *session)
{
	return !session->counts.is_off && (!session->options->batch || session->counts.is_chosen ||
					   session->options->profiles.count);
}

void add_line_counts(struct session *session, const struct tw_location *line)
{
	const struct gathering *gathering = &session->counts.gathering;
	struct output *output = &session->output;
	bool has_costs = line && counts_on_line(&session->counts, line);
	for (size_t i = 0; i < gathering->event_count; i++) {
		const struct tw_event_info *event = column_event(gathering, i);
		struct tw_cost cost = session->counts.costs[i];
		int width = column_width(gathering, i, event->total.count);
		if (column_kind(gathering, i) == COLUMN_LANES && line)
			add_lanes(output, gathering, has_costs ? session->counts.costs : NULL);
		else if (column_kind(gathering, i) == COLUMN_LANES)
			add_lanes_heading(&output->buffer);
		if (column_kind(gathering, i))
			continue;
		if (has_costs)
			add_count(output, cost.count, width,
				  fraction(cost.weight, event->total.weight));
		else
			add_heading(&output->buffer, line ? "" : event->name, width);
	}
	tw_buffer_text(&output->buffer, line ? "  " : "\n");
}

struct tw_error *add_instruction_counts(struct session *session, uint32_t space, uint64_t address,
					size_t start)
{
	const struct gathering *gathering = &session->counts.gathering;
	struct output *output = &session->output;
	struct tw_buffer *out = &output->buffer;
	size_t width = 0;
	TW_TRY(tw_buffer_check(out));
	TW_TRY(counts_at(&session->counts, space, address));
	out->size--;
	for (size_t at = start; at < out->size; at++, width++)
		for (; at < out->size && out->data[at] == '\033'; at++)
			at += strcspn((const char *)out->data + at, "m\n");
	tw_buffer_fill(out, ' ', COUNTS_COLUMN - TW_MIN(width, COUNTS_COLUMN));
	for (size_t i = 0; i < gathering->event_count; i++) {
		const struct tw_event_info *event = column_event(gathering, i);
		struct tw_cost cost = session->counts.costs[i];
		if (column_kind(gathering, i) == COLUMN_LANES &&
		    session->counts.costs[gathering->lane_slots].count)
			tw_buffer_format(
				out, ", lanes %.0f%%",
				100 * fraction(cost.count,
					       session->counts.costs[gathering->lane_slots].count));
		if (column_kind(gathering, i) || (gathering->has_lanes && i && !cost.count))
			continue;
		tw_buffer_text(out, i ? ", " : "  ; ");
		tw_buffer_text(out, heat_style(output, fraction(cost.weight, event->total.weight)));
		escape_text(out, event->name);
		tw_buffer_format(out, " %" PRIu64 "%s", cost.count,
				 output_style(output, STYLE_PLAIN));
	}
	tw_buffer_text(out, "\n");
	return NULL;
}
