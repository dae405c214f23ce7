#include "app/report/figures.h"

#include "app/cli/escape.h"

#include <math.h>
#include <stdio.h>

#define LANES_WIDTH 5

const struct tw_event_info *column_event(const struct gathering *gathering, size_t column)
{
	static const struct tw_event_info none = { "samples", TW_UNIT_COUNT, .is_sampled = true };
	return gathering->event_count ? tw_profile_event(gathering->profile, column) : &none;
}

bool column_has_percent(const struct gathering *gathering, size_t column)
{
	return gathering->event_count &&
	       (column == gathering->event || column_event(gathering, column)->is_sampled);
}

enum column_kind column_kind(const struct gathering *gathering, size_t column)
{
	return !gathering->has_lanes               ? COLUMN_COUNT
	       : column == gathering->active_lanes ? COLUMN_LANES
	       : column == gathering->lane_slots   ? COLUMN_HIDDEN
						   : COLUMN_COUNT;
}

static double lane_share(const struct gathering *gathering, const struct tw_cost *costs)
{
	return costs && costs[gathering->lane_slots].weight
		       ? fraction(costs[gathering->active_lanes].weight,
				  costs[gathering->lane_slots].weight)
		       : NAN;
}

void add_lanes_heading(struct tw_buffer *out)
{
	add_heading(out, "lanes", LANES_WIDTH);
}

// Only all of them are 100%, and only none is 0%.
void add_lanes(struct output *output, const struct gathering *gathering,
	       const struct tw_cost *costs)
{
	double share = lane_share(gathering, costs);
	char text[ESTIMATE_TEXT_BYTES] = "";
	if (!isnan(share))
		snprintf(text, sizeof text, "%.0f%%",
			 share > 0 && share < 1 ? fmin(fmax(100 * share, 1), 99) : 100 * share);
	tw_buffer_text(&output->buffer, output_style(output, share < 0.5 ? STYLE_HOT
							     : share < 1 ? STYLE_WARM
									 : STYLE_FAINT));
	add_heading(&output->buffer, text, LANES_WIDTH);
	tw_buffer_text(&output->buffer, output_style(output, STYLE_PLAIN));
}

void json_lanes(struct tw_buffer *out, const struct gathering *gathering,
		const struct tw_cost *costs)
{
	if (gathering->has_lanes)
		json_fraction(out, "lane_share", lane_share(gathering, costs));
}

int column_width(const struct gathering *gathering, size_t column, uint64_t most)
{
	int digits = 1;
	while (most /= 10)
		digits++;
	return TW_MAX(digits, (int)strlen(column_event(gathering, column)->name));
}

const char *heat_style(const struct output *output, double share)
{
	return output_style(output, share >= HOT_SHARE    ? STYLE_HOT
				    : share >= WARM_SHARE ? STYLE_WARM
				    : share >= MILD_SHARE ? STYLE_MILD
				    : share > 0           ? STYLE_PLAIN
							  : STYLE_FAINT);
}

void add_heading(struct tw_buffer *out, const char *text, int width)
{
	tw_buffer_fill(out, ' ', 2 + (size_t)TW_MAX(width - (int)strlen(text), 0));
	if (*text)
		escape_text(out, text);
}

void add_count(struct output *output, uint64_t count, int width, double share)
{
	tw_buffer_text(&output->buffer, heat_style(output, share));
	tw_buffer_decimal(&output->buffer, count, (size_t)width + 2);
	tw_buffer_text(&output->buffer, output_style(output, STYLE_PLAIN));
}

// Long listings would spend most of their time in printf() for these.
static const char *fixed_text(double value, unsigned decimals, char text[ESTIMATE_TEXT_BYTES])
{
	static const double scales[] = { 1, 10, 100 };
	uint64_t scaled = (uint64_t)(fmin(value * scales[decimals], 1e19) + 0.5);
	char *start = text + ESTIMATE_TEXT_BYTES - 1;
	*start = '\0';
	for (unsigned digit = 0; scaled || digit <= decimals; digit++, scaled /= 10) {
		if (digit && digit == decimals)
			*--start = '.';
		*--start = (char)('0' + scaled % 10);
	}
	return start;
}

void add_percent(struct output *output, double share)
{
	char text[ESTIMATE_TEXT_BYTES];
	if (!(share > 0)) {
		add_heading(&output->buffer, "", PERCENT_WIDTH);
		return;
	}
	tw_buffer_text(&output->buffer, heat_style(output, share));
	add_heading(&output->buffer, fixed_text(100 * share, 2, text), PERCENT_WIDTH - 1);
	tw_buffer_text(&output->buffer, "%");
	tw_buffer_text(&output->buffer, output_style(output, STYLE_PLAIN));
}

const char *estimate_text(double value, char text[ESTIMATE_TEXT_BYTES])
{
	return isnan(value) ? "" : fixed_text(value, value < 10 ? 2 : value < 100, text);
}

const char *estimate_heading(const struct tw_annotation_info *info)
{
	return !strcmp(info->unit, TW_UNIT_CYCLES)        ? "cycles/exec"
	       : !strcmp(info->unit, TW_UNIT_NANOSECONDS) ? "ns/exec"
							  : TW_UNIT_RELATIVE;
}

void describe_method(struct tw_buffer *out, const struct gathering *gathering,
		     const struct tw_annotation_info *info)
{
	const char *time = column_event(gathering, info->time_event)->name;
	if (strcmp(info->unit, TW_UNIT_RELATIVE) != 0)
		tw_buffer_format(out, "%s per execution, from ", info->unit);
	else
		tw_buffer_text(
			out, "time per execution relative to unstalled code, with no unit, from ");
	if (info->method == TW_METHOD_CYCLE_PACKETS)
		tw_buffer_text(out, "the trace's cycle packets");
	else if (info->method == TW_METHOD_BRANCH_STACKS)
		tw_buffer_text(out, "timed branch stacks");
	else if (info->method == TW_METHOD_SAMPLES_AND_COUNTS)
		tw_buffer_format(out, "%s samples x period / exact %s counts of the same work",
				 time, column_event(gathering, info->flow_event)->name);
	else
		tw_buffer_format(
			out,
			"%s samples alone (DCPI's method; rough: add a trace or a callgrind file)",
			time);
}

void describe_cost(struct tw_buffer *out, const struct tw_event_info *event, struct tw_cost cost)
{
	bool has_unit = strcmp(event->unit, TW_UNIT_COUNT) != 0;
	if (event->is_sampled)
		tw_buffer_format(out, "%" PRIu64 " sample%s", cost.count, plural(cost.count));
	if (event->is_sampled && !has_unit && cost.weight == cost.count)
		return;
	tw_buffer_format(out, "%s%" PRIu64 "%s%s", event->is_sampled ? ", " : "", cost.weight,
			 has_unit || event->is_sampled ? " " : "",
			 has_unit            ? event->unit
			 : event->is_sampled ? "events"
					     : "");
}

const char *image_name(const char *path)
{
	return *path == '[' ? path : tw_base_name(path);
}

void describe_procedure(struct tw_buffer *out, const struct tw_procedure *procedure)
{
	if (procedure && !procedure->name)
		tw_buffer_format(out, "%s+0x%" PRIx64, image_name(procedure->image),
				 procedure->address);
	else
		tw_buffer_text(out, procedure ? procedure->name : "[unknown]");
}

void add_procedure_name(struct tw_buffer *out, const struct tw_procedure *procedure)
{
	TW_AUTO_BUFFER struct tw_buffer name = { 0 };
	describe_procedure(&name, procedure);
	escape_buffer(out, &name, tw_escape_terminal);
}

void json_fraction(struct tw_buffer *out, const char *key, double value)
{
	if (isfinite(value))
		tw_buffer_format(out, ",\"%s\":%.6g", key, value);
	else
		json_text(out, key, NULL);
}

void json_costs(struct tw_buffer *out, const struct gathering *gathering, const char *key,
		const char *weights_key, const struct tw_cost *costs, const bool *is_known)
{
	for (int is_weight = 0; is_weight < 2; is_weight++) {
		tw_buffer_format(out, ",\"%s\":{", is_weight ? weights_key : key);
		for (size_t i = 0; i < column_count(gathering); i++) {
			const char *name = column_event(gathering, i)->name;
			struct tw_cost cost =
				gathering->event_count ? costs[i] : (struct tw_cost){ 0 };
			tw_buffer_text(out, i ? "," : "");
			tw_escape_json(out, name, strlen(name));
			tw_buffer_format(out, is_known && !is_known[i] ? ":null" : ":%" PRIu64,
					 is_weight ? cost.weight : cost.count);
		}
		tw_buffer_text(out, "}");
	}
}

void json_summary(struct tw_buffer *out, const struct gathering *gathering, const char *key,
		  size_t count)
{
	TW_AUTO_FREE struct tw_cost *totals = calloc(column_count(gathering), sizeof *totals);
	if ((out->failed |= !totals))
		return;
	for (size_t i = 0; i < gathering->event_count; i++)
		totals[i] = column_event(gathering, i)->total;
	tw_buffer_format(out, "{\"type\":\"summary\",\"%s\":%zu", key, count);
	json_costs(out, gathering, "counts", "weights", totals, NULL);
	tw_buffer_text(out, "}\n");
}

void json_events(struct tw_buffer *out, const struct gathering *gathering, const char *side)
{
	for (size_t i = 0; i < gathering->event_count; i++) {
		const struct tw_event_info *event = column_event(gathering, i);
		tw_buffer_text(out, "{\"type\":\"event\"");
		if (side)
			json_text(out, "side", side);
		json_text(out, "name", event->name);
		json_text(out, "unit", event->unit);
		json_number(out, "count", event->total.count);
		json_number(out, "weight", event->total.weight);
		tw_buffer_format(out, ",\"sampled\":%s,\"stacks\":%s}\n",
				 event->is_sampled ? "true" : "false",
				 event->has_stacks ? "true" : "false");
	}
}
