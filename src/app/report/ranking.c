#include "app/report/ranking.h"

#include "app/cli/escape.h"
#include "app/cli/row_format.h"
#include "base/map.h"

#define IMAGE_WIDTH 20
#define LINE_WIDTH 24
#define INCLUSIVE "inclusive"

// Whether the rows of that event have an inclusive cost that says more than the self cost.
static bool has_inclusive_costs(const struct gathering *gathering, size_t event)
{
	const struct tw_profile_row *row;
	if (column_event(gathering, event)->has_stacks)
		return true;
	for (size_t i = 0;
	     !gathering->options->self && (row = tw_profile_row(gathering->profile, i)); i++)
		if (row->inclusive[event].weight != row->self[event].weight)
			return true;
	return false;
}

void ranking_add_totals(const struct gathering *gathering, const char *side, struct output *output)
{
	for (size_t i = 0; i < gathering->event_count; i++) {
		const struct tw_event_info *event = column_event(gathering, i);
		TW_AUTO_BUFFER struct tw_buffer line = { 0 };
		tw_buffer_format(&line, "%s%s: ", side, event->name);
		describe_cost(&line, event, event->total);
		escape_buffer(&output->buffer, &line, tw_escape_terminal);
		tw_buffer_text(&output->buffer, "\n");
	}
}

void ranking_add_subject_heading(const struct options *options, struct output *output)
{
	struct tw_buffer *out = &output->buffer;
	tw_buffer_format(out, "  %-*s", options->grouping == TW_BY_IMAGE ? 0 : IMAGE_WIDTH,
			 "image");
	if (options->grouping == TW_BY_LINE)
		tw_buffer_format(out, "  %-*s", LINE_WIDTH, "line");
	tw_buffer_format(out, "%s%s\n", options->grouping == TW_BY_IMAGE ? "" : "  procedure",
			 output_style(output, STYLE_PLAIN));
}

static void pad(struct tw_buffer *out, size_t start, size_t width)
{
	tw_buffer_fill(out, ' ', 2 + width - TW_MIN(out->size - start, width));
}

void ranking_add_subject(const struct options *options, const struct tw_profile_row *row,
			 bool has_address, struct output *output)
{
	struct tw_buffer *out = &output->buffer;
	tw_buffer_text(out, "  ");
	size_t start = out->size;
	escape_text(out, options->grouping == TW_BY_IMAGE ? row->image : image_name(row->image));
	if (options->grouping != TW_BY_IMAGE)
		pad(out, start, IMAGE_WIDTH);
	start = out->size;
	if (row->location.file)
		row_add_location(out, &row->location);
	if (options->grouping == TW_BY_LINE)
		pad(out, start, LINE_WIDTH);
	tw_buffer_text(out, output_style(output, STYLE_SYMBOL));
	if (row->location.function)
		escape_text(out, row->location.function);
	else if (options->grouping != TW_BY_IMAGE)
		add_procedure_name(out, row->procedure);
	if (has_address)
		tw_buffer_format(out, " (0x%" PRIx64 ")", row->procedure->address);
	tw_buffer_format(out, "%s\n", output_style(output, STYLE_PLAIN));
}

void ranking_start_record(const struct options *options, const struct tw_profile_row *row,
			  struct tw_buffer *out)
{
	static const char *const types[] = {
		[TW_BY_PROCEDURE] = "procedure", [TW_BY_IMAGE] = "image", [TW_BY_LINE] = "line"
	};
	tw_buffer_format(out, "{\"type\":\"%s\"", types[options->grouping]);
	json_text(out, "image", row->image);
	if (options->grouping != TW_BY_IMAGE)
		json_text(out, "sym",
			  row->procedure ? row->procedure->name : row->location.function);
	if (options->grouping == TW_BY_PROCEDURE)
		json_address(out, "addr", row->procedure ? row->procedure->address : TW_UNKNOWN);
	if (options->grouping == TW_BY_LINE)
		row_add_json_location(out, row->location.file ? &row->location : NULL);
}

static void add_headings(const struct gathering *gathering, const bool *has_inclusive,
			 struct output *output)
{
	struct tw_buffer *out = &output->buffer;
	ranking_add_totals(gathering, "", output);
	tw_buffer_format(out, "\n%s", output_style(output, STYLE_HEADING));
	for (size_t i = 0; i < gathering->event_count; i++) {
		if (column_kind(gathering, i) == COLUMN_LANES)
			add_lanes_heading(out);
		if (column_kind(gathering, i))
			continue;
		const struct tw_event_info *event = column_event(gathering, i);
		int width = column_width(gathering, i, event->total.count);
		for (int kind = 0; kind <= has_inclusive[i]; kind++) {
			add_heading(out, kind ? INCLUSIVE : event->name,
				    kind ? TW_MAX(width, (int)strlen(INCLUSIVE)) : width);
			if (column_has_percent(gathering, i))
				add_heading(out, "%", PERCENT_WIDTH);
		}
	}
	ranking_add_subject_heading(gathering->options, output);
}

static void add_row(const struct gathering *gathering, const bool *has_inclusive,
		    const struct tw_profile_row *row, bool has_address, struct output *output)
{
	for (size_t i = 0; i < gathering->event_count; i++) {
		if (column_kind(gathering, i) == COLUMN_LANES)
			add_lanes(output, gathering, row->self);
		if (column_kind(gathering, i))
			continue;
		struct tw_cost total = column_event(gathering, i)->total;
		int width = column_width(gathering, i, total.count);
		for (int kind = 0; kind <= has_inclusive[i]; kind++) {
			struct tw_cost cost = (kind ? row->inclusive : row->self)[i];
			double share = fraction(cost.weight, total.weight);
			add_count(output, cost.count,
				  kind ? TW_MAX(width, (int)strlen(INCLUSIVE)) : width, share);
			if (column_has_percent(gathering, i))
				add_percent(output, share);
		}
	}
	ranking_add_subject(gathering->options, row, has_address, output);
}

// An event without stacks has no inclusive cost to give.
static void add_record(const struct gathering *gathering, const bool *has_inclusive,
		       const struct tw_profile_row *row, struct tw_buffer *out)
{
	ranking_start_record(gathering->options, row, out);
	json_costs(out, gathering, "counts", "weights", row->self, NULL);
	json_lanes(out, gathering, row->self);
	json_costs(out, gathering, "inclusive", "inclusive_weights", row->inclusive, has_inclusive);
	tw_buffer_text(out, "}\n");
}

static uint64_t key_of(const struct tw_profile_row *row)
{
	return tw_hash((uintptr_t)row->image, row->procedure->name, strlen(row->procedure->name));
}

static uint32_t count_namesakes(const struct tw_map *names, const struct tw_profile_row *row)
{
	return row->procedure && row->procedure->name ? tw_map_get(names, key_of(row), 0) : 0;
}

// Procedures that share a name are told apart by their addresses.
static struct tw_error *count_names(const struct gathering *gathering, struct tw_map *names)
{
	const struct tw_profile_row *row;
	for (size_t i = 0; (row = tw_profile_row(gathering->profile, i)); i++)
		if (row->procedure && row->procedure->name && row->procedure->address != TW_UNKNOWN)
			TW_TRY(tw_map_set(names, key_of(row), 0, count_namesakes(names, row) + 1));
	return NULL;
}

struct tw_error *ranking_add(const struct gathering *gathering, struct output *output)
{
	const struct options *options = gathering->options;
	TW_AUTO_FREE bool *has_inclusive = calloc(column_count(gathering), sizeof *has_inclusive);
	TW_CLEANUP(tw_map_deinit) struct tw_map names = { 0 };
	TW_NEED(has_inclusive);
	TW_TRY(count_names(gathering, &names));
	for (size_t i = 0; i < gathering->event_count; i++)
		has_inclusive[i] = has_inclusive_costs(gathering, i);
	if (options->json) {
		json_header(&output->buffer, "profile");
		json_events(&output->buffer, gathering, NULL);
	} else if (gathering->event_count) {
		add_headings(gathering, has_inclusive, output);
	}
	size_t count = 0;
	for (const struct tw_profile_row *row;
	     count < row_limit(options, SIZE_MAX) && !output->is_abandoned &&
	     (row = tw_profile_row(gathering->profile, count));
	     count++) {
		if (options->json)
			add_record(gathering, has_inclusive, row, &output->buffer);
		else
			add_row(gathering, has_inclusive, row, count_namesakes(&names, row) > 1,
				output);
		TW_TRY(output_drain(output));
	}
	if (options->json)
		json_summary(&output->buffer, gathering, "rows", count);
	return NULL;
}
