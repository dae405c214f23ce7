#include "app/ask/places.h"

#include "app/cli/row_format.h"

struct tw_error *subject_init(struct subject *subject, const struct options *options, size_t index,
			      int *status)
{
	subject->options = *options;
	subject->options.operands.items += index;
	subject->options.operands.count = index < options->operands.count;
	TW_TRY(open_trace(&subject->options, 0, status, &subject->trace));
	tw_thread_id thread;
	TW_TRY(find_first_thread(&subject->options, subject->trace, &thread));
	return task_init(&subject->task, &subject->options, subject->trace);
}

struct tw_error *subject_init_with_cursor(struct subject *subject, const struct options *options,
					  size_t index, int *status)
{
	TW_TRY(subject_init(subject, options, index, status));
	return open_cursor(&subject->options, subject->trace, NULL, &subject->cursor);
}

void subject_deinit(struct subject *subject)
{
	tw_cursor_close(TW_TAKE(subject->cursor));
	tw_trace_close(TW_TAKE(subject->trace));
}

struct tw_error *place_at(struct subject *subject, uint32_t space, uint64_t address,
			  struct place *out)
{
	size_t filled;
	*out = (struct place){ .address = address };
	if (address == TW_UNKNOWN)
		return NULL;
	TW_TRY(tw_code_symbol(subject->trace, space, address, 0, &out->symbol));
	TW_TRY(tw_code_locations(subject->trace, space, address, &out->location, 1, &filled));
	if (!filled)
		out->location = (struct tw_location){ 0 };
	if (!tw_succeeded(tw_code_instruction(subject->trace, space,
					      tw_cursor_point(subject->cursor)->mode, address,
					      subject->options.syntax, &out->instruction)))
		*out->instruction.text = '\0';
	return NULL;
}

struct tw_error *place_read(struct subject *subject, tw_thread_id thread, uint64_t position,
			    struct place *out)
{
	const struct tw_point *point = tw_cursor_point(subject->cursor);
	if (position)
		TW_TRY(tw_cursor_seek(subject->cursor, thread, position));
	TW_TRY(place_at(subject, point->space, position ? point->address : TW_UNKNOWN, out));
	out->thread = thread;
	out->position = position;
	return NULL;
}

static void add_symbol(struct output *output, const struct place *place, bool has_offset)
{
	struct tw_buffer *out = &output->buffer;
	tw_buffer_text(out, output_style(output, STYLE_SYMBOL));
	if (!has_offset && place->location.function)
		escape_text(out, place->location.function);
	else if (place->symbol.image)
		row_add_symbol(out, &place->symbol);
	else
		tw_buffer_format(out, "0x%" PRIx64, place->address);
	tw_buffer_text(out, output_style(output, STYLE_PLAIN));
}

void place_add_line(struct output *output, const struct place *place)
{
	if (!place->location.file) {
		add_symbol(output, place, true);
		return;
	}
	tw_buffer_text(&output->buffer, output_style(output, STYLE_SOURCE));
	row_add_location(&output->buffer, &place->location);
	tw_buffer_text(&output->buffer, output_style(output, STYLE_PLAIN));
}

void place_add(struct output *output, const struct place *place, bool has_offset)
{
	add_symbol(output, place, has_offset);
	if (!place->location.file)
		return;
	tw_buffer_text(&output->buffer, " (");
	place_add_line(output, place);
	tw_buffer_text(&output->buffer, ")");
}

void place_add_position(struct output *output, tw_thread_id thread, uint64_t position)
{
	tw_buffer_text(&output->buffer, output_style(output, STYLE_HEADING));
	position_add(&output->buffer, thread, position);
	tw_buffer_text(&output->buffer, output_style(output, STYLE_PLAIN));
}

struct tw_error *place_add_source(struct output *output, struct tw_trace *trace,
				  const struct place *place)
{
	struct tw_source_line line = { 0 };
	if (place->location.file)
		TW_TRY(tw_code_source(trace, &place->location, &line));
	for (; line.size_bytes && (*line.text == ' ' || *line.text == '\t'); line.size_bytes--)
		line.text++;
	if (!line.size_bytes)
		return NULL;
	tw_buffer_format(&output->buffer, "    %s", output_style(output, STYLE_FAINT));
	tw_escape_terminal(&output->buffer, line.text, line.size_bytes);
	tw_buffer_format(&output->buffer, "%s\n", output_style(output, STYLE_PLAIN));
	return NULL;
}

void json_place(struct tw_buffer *out, const char *key, const struct place *place)
{
	if (place->address == TW_UNKNOWN) {
		json_text(out, key, NULL);
		return;
	}
	tw_buffer_format(out, ",\"%s\":{\"addr\":\"0x%" PRIx64 "\"", key, place->address);
	json_number(out, "thread", place->position ? place->thread : TW_UNKNOWN);
	json_number(out, "pos", place->position ? place->position : TW_UNKNOWN);
	json_text(out, "sym", place->symbol.name);
	json_number(out, "off", place->symbol.name ? place->symbol.offset : TW_UNKNOWN);
	json_text(out, "function", place->location.function);
	row_add_json_location(out, place->location.file ? &place->location : NULL);
	json_text(out, "image", place->symbol.image);
	json_address(out, "image_addr",
		     place->symbol.image ? place->symbol.image_address : TW_UNKNOWN);
	json_text(out, "text", *place->instruction.text ? place->instruction.text : NULL);
	tw_buffer_text(out, "}");
}

const char *duration_text(uint64_t time_ns, char text[DURATION_BYTES])
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double scaled = (double)time_ns;
	size_t unit = 0;
	for (; scaled >= 999.5 && unit + 1 < TW_COUNT(units); unit++)
		scaled /= 1000;
	snprintf(text, DURATION_BYTES, "%.*f%s",
		 !unit            ? 0
		 : scaled < 9.995 ? 2
				  : scaled < 99.95,
		 scaled, units[unit]);
	return text;
}

const char *cost_text(uint64_t cost, enum tw_measure measure, char text[DURATION_BYTES])
{
	if (measure)
		return duration_text(cost, text);
	snprintf(text, DURATION_BYTES, "%" PRIu64, cost);
	return text;
}

void json_figures(struct tw_buffer *out, const uint64_t costs[2], tw_thread_id thread,
		  uint64_t position)
{
	json_number(out, "thread", thread);
	json_number(out, "pos", position);
	json_number(out, "instructions", costs[TW_MEASURE_INSTRUCTIONS]);
	json_number(out, "time_ns", costs[TW_MEASURE_TIME]);
}
