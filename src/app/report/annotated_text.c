#include "app/cli/escape.h"
#include "app/cli/row_format.h"
#include "app/prompt/terminal.h"
#include "app/report/annotated.h"
#include "app/report/arrows.h"

#include <math.h>

#define BLOCK_WIDTH 7

struct listing {
	const struct gathering *gathering;
	const struct tw_annotation *annotation;
	const struct tw_annotation_info *info;
	struct output *output;
	struct arrows arrows;
	int address_width;
	// By line: its totals have been shown.
	bool *is_totalled;
	// A source file that was not found, or NULL.
	const char *missing;
};

static void deinit_listing(struct listing *listing)
{
	arrows_deinit(&listing->arrows);
	free(listing->is_totalled);
}

static struct tw_error *add_title(const struct listing *listing)
{
	const struct gathering *gathering = listing->gathering;
	const struct tw_annotation_info *info = listing->info;
	struct output *output = listing->output;
	struct tw_buffer *out = &output->buffer;
	struct tw_location location = { 0 };
	if (info->line_count)
		TW_TRY(tw_profile_locate(gathering->profile, info->procedure, &location));
	tw_buffer_text(out, output_style(output, STYLE_HEADING));
	add_procedure_name(out, info->procedure);
	tw_buffer_format(out, "%s at 0x%" PRIx64 " in ", output_style(output, STYLE_PLAIN),
			 info->procedure->address);
	escape_text(out, info->procedure->image);
	tw_buffer_text(out, location.file ? ", " : "");
	if (location.file)
		row_add_location(out, &location);
	for (size_t i = 0; i < gathering->event_count + !!info->method; i++) {
		TW_AUTO_BUFFER struct tw_buffer line = { 0 };
		if (i < gathering->event_count) {
			const struct tw_event_info *event = column_event(gathering, i);
			tw_buffer_format(&line, "%s: ", event->name);
			describe_cost(&line, event, info->costs[i]);
			tw_buffer_format(
				&line, ", %.2f%% of the profile",
				100 * fraction(info->costs[i].weight, event->total.weight));
		} else {
			tw_buffer_text(&line, "estimates: ");
			describe_method(&line, gathering, info);
		}
		tw_buffer_text(out, "\n  ");
		escape_buffer(out, &line, tw_escape_terminal);
	}
	tw_buffer_text(out, "\n\n");
	return NULL;
}

static int width_of(const struct listing *listing, size_t column)
{
	return column_width(listing->gathering, column, listing->info->costs[column].count);
}

static void add_headings(const struct listing *listing, bool has_code)
{
	const struct gathering *gathering = listing->gathering;
	struct tw_buffer *out = &listing->output->buffer;
	tw_buffer_text(out, output_style(listing->output, STYLE_HEADING));
	for (size_t i = 0; i < column_count(gathering); i++) {
		if (column_kind(gathering, i) == COLUMN_LANES)
			add_lanes_heading(out);
		if (column_kind(gathering, i))
			continue;
		add_heading(out, column_event(gathering, i)->name, width_of(listing, i));
		if (column_has_percent(gathering, i))
			add_heading(out, "%", PERCENT_WIDTH);
	}
	if (listing->info->method)
		add_heading(out, estimate_heading(listing->info), 0);
	if (listing->info->method && has_code)
		add_heading(out, "block", BLOCK_WIDTH);
	add_heading(out, has_code ? "address" : "source", has_code ? listing->address_width : 0);
	tw_buffer_format(out, "%s\n", output_style(listing->output, STYLE_PLAIN));
}

// Without costs the columns are blank. Percentages are of the procedure.
static void add_figures(const struct listing *listing, const struct tw_cost *costs, double each)
{
	const struct gathering *gathering = listing->gathering;
	struct output *output = listing->output;
	char text[ESTIMATE_TEXT_BYTES];
	for (size_t i = 0; i < column_count(gathering); i++) {
		if (column_kind(gathering, i) == COLUMN_LANES)
			add_lanes(output, gathering, costs);
		if (column_kind(gathering, i))
			continue;
		double share =
			costs ? fraction(costs[i].weight, listing->info->costs[i].weight) : 0;
		if (costs)
			add_count(output, costs[i].count, width_of(listing, i), share);
		else
			add_heading(&output->buffer, "", width_of(listing, i));
		if (column_has_percent(gathering, i))
			add_percent(output, share);
	}
	if (listing->info->method)
		add_heading(&output->buffer, estimate_text(each, text),
			    (int)strlen(estimate_heading(listing->info)));
}

static void add_block_figure(const struct listing *listing, double each)
{
	char text[ESTIMATE_TEXT_BYTES];
	if (listing->info->method)
		add_heading(&listing->output->buffer, estimate_text(each, text), BLOCK_WIDTH);
}

static struct tw_error *add_source(struct listing *listing, const struct tw_location *locations,
				   size_t count)
{
	struct row_facts facts = { .location_count = TW_MIN(count, MAX_INLINE_DEPTH) };
	memcpy(facts.locations, locations, facts.location_count * sizeof *locations);
	TW_TRY(tw_profile_source(listing->gathering->profile, locations, &facts.source));
	listing->missing =
		facts.source.path || listing->missing ? listing->missing : facts.locations->file;
	row_format_text.source(&listing->output->buffer, listing->output, &facts);
	return NULL;
}

static void add_gutter_above(const struct listing *listing, uint32_t index)
{
	add_block_figure(listing, NAN);
	tw_buffer_fill(&listing->output->buffer, ' ', (size_t)listing->address_width + 4);
	arrows_add(&listing->arrows, index, true, &listing->output->buffer);
}

// A line's instructions may be scattered. Its totals stand above the first of them.
static struct tw_error *add_line_above(struct listing *listing, uint32_t instruction,
				       uint32_t index)
{
	const struct tw_annotated_line *line = tw_annotation_line(listing->annotation, index);
	struct tw_location locations[MAX_INLINE_DEPTH];
	size_t count = 0;
	bool is_first = !listing->is_totalled[index];
	listing->is_totalled[index] = true;
	add_figures(listing, is_first ? line->inclusive : NULL,
		    is_first ? line->estimate.each : NAN);
	add_gutter_above(listing, instruction);
	for (; line && count < MAX_INLINE_DEPTH;
	     line = tw_annotation_line(listing->annotation, line->parent))
		locations[count++] = line->location;
	return add_source(listing, locations, count);
}

// The line of an inlined call is shown before the first of its code, even if it has none itself.
static struct tw_error *add_lines_above(struct listing *listing, uint32_t instruction,
					uint32_t index)
{
	uint32_t parent = tw_annotation_line(listing->annotation, index)->parent;
	if (parent != TW_NO_INDEX && !listing->is_totalled[parent])
		TW_TRY(add_lines_above(listing, instruction, parent));
	return add_line_above(listing, instruction, index);
}

static void add_instruction(const struct listing *listing, uint32_t index)
{
	const struct tw_annotated_instruction *instruction =
		tw_annotation_instruction(listing->annotation, index);
	const struct tw_annotated_block *block =
		tw_annotation_block(listing->annotation, instruction->block);
	struct output *output = listing->output;
	struct tw_buffer *out = &output->buffer;
	const char *plain = output_style(output, STYLE_PLAIN);
	TW_AUTO_BUFFER struct tw_buffer target = { 0 }, taken = { 0 };
	add_figures(listing, instruction->costs, instruction->estimate.each);
	add_block_figure(listing, block->first == index ? block->estimate.each : NAN);
	tw_buffer_text(out, output_style(output, STYLE_ADDRESS));
	tw_buffer_hex(out, instruction->address, (size_t)listing->address_width + 2);
	tw_buffer_text(out, plain);
	tw_buffer_text(out, "  ");
	arrows_add(&listing->arrows, index, false, out);
	tw_buffer_text(out, instruction->is_branch ? output_style(output, STYLE_BRANCH) : "");
	tw_buffer_text(out, instruction->text);
	tw_buffer_text(out, instruction->is_branch ? plain : "");
	describe_target(&target, instruction);
	escape_buffer(out, &target, tw_escape_terminal);
	describe_taken(&taken, listing->info, instruction);
	if (taken.size)
		tw_buffer_format(out, "  %s%.*s%s", output_style(output, STYLE_EVENT),
				 (int)taken.size, (const char *)taken.data, plain);
	tw_buffer_text(out, "\n");
}

static struct tw_error *add_code(struct listing *listing, bool has_source)
{
	struct output *output = listing->output;
	const struct tw_annotated_instruction *instruction;
	TW_TRY(arrows_init(&listing->arrows, listing->annotation, terminal_has_unicode()));
	TW_NEED(listing->is_totalled = calloc(listing->info->line_count + 1, sizeof(bool)));
	listing->address_width = (int)strlen("address");
	for (uint32_t i = 0; (instruction = tw_annotation_instruction(listing->annotation, i));
	     i++) {
		int width = 2 + (67 - __builtin_clzll(instruction->address | 1)) / 4;
		listing->address_width = TW_MAX(listing->address_width, width);
	}
	add_headings(listing, true);
	for (uint32_t i = 0, line = TW_NO_INDEX;
	     (instruction = tw_annotation_instruction(listing->annotation, i)); i++) {
		if (instruction->part) {
			add_figures(listing, NULL, NAN);
			add_gutter_above(listing, i);
			tw_buffer_text(&output->buffer, output_style(output, STYLE_SYMBOL));
			escape_text(&output->buffer, instruction->part);
			tw_buffer_format(&output->buffer, ":%s\n",
					 output_style(output, STYLE_PLAIN));
		}
		if (has_source && (instruction->line != line || instruction->part) &&
		    instruction->line != TW_NO_INDEX)
			TW_TRY(add_lines_above(listing, i, instruction->line));
		line = instruction->line;
		add_instruction(listing, i);
		TW_TRY(output_drain(output));
	}
	return NULL;
}

static struct tw_error *add_lines(struct listing *listing)
{
	TW_CLEANUP(source_rows_deinit) source_rows rows = { 0 };
	struct tw_buffer *out = &listing->output->buffer;
	const char *bar = terminal_has_unicode() ? "│ " : "| ";
	TW_TRY(source_rows_list(listing->gathering, listing->annotation, &rows));
	add_headings(listing, false);
	TW_EACH (row, &rows) {
		const struct tw_annotated_line *line =
			tw_annotation_line(listing->annotation, row->index);
		add_figures(listing, line ? line->inclusive : NULL,
			    line ? line->estimate.each : NAN);
		tw_buffer_text(out, "  ");
		for (uint32_t i = 0; i < row->depth; i++)
			tw_buffer_text(out, bar);
		TW_TRY(add_source(listing, &row->location, 1));
		TW_TRY(output_drain(listing->output));
	}
	return NULL;
}

struct tw_error *annotated_text_add(const struct gathering *gathering,
				    const struct tw_annotation *annotation, struct output *output)
{
	const struct options *options = gathering->options;
	TW_CLEANUP(deinit_listing)
	struct listing listing = { gathering, annotation, tw_annotation_info(annotation),
				   .output = output };
	TW_TRY(add_title(&listing));
	TW_TRY(options->source_only && listing.info->line_count
		       ? add_lines(&listing)
		       : add_code(&listing, options->source));
	if (listing.missing)
		warn(options, "%s: source not found; pass --source-map OLD=NEW", listing.missing);
	return NULL;
}
