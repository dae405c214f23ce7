#include "app/cli/escape.h"
#include "app/cli/row_format.h"

#define ADDRESS_WIDTH 14
#define SYMBOL_WIDTH 30

void row_add_symbol(struct tw_buffer *out, const struct tw_symbol *symbol)
{
	uint64_t offset = symbol->name ? symbol->offset : symbol->image_address;
	escape_text(out, symbol->name    ? symbol->name
			 : symbol->image ? tw_base_name(symbol->image)
					 : "?");
	if (offset != TW_UNKNOWN && (offset || !symbol->name))
		tw_buffer_format(out, "+0x%" PRIx64, offset);
}

static void add_instruction(struct tw_buffer *out, const struct output *output,
			    const struct row_facts *facts)
{
	const char *plain = output_style(output, STYLE_PLAIN);
	tw_buffer_format(out, "%s  %s%#*" PRIx64 "  %s", plain, output_style(output, STYLE_ADDRESS),
			 ADDRESS_WIDTH, facts->address, output_style(output, STYLE_SYMBOL));
	size_t start = out->size;
	row_add_symbol(out, &facts->symbol);
	tw_buffer_fill(out, ' ', 2 + SYMBOL_WIDTH - TW_MIN(out->size - start, SYMBOL_WIDTH));
	tw_buffer_text(out, plain);
	if (facts->instruction.is_branch)
		tw_buffer_text(out, output_style(output, STYLE_BRANCH));
	tw_buffer_text(out, facts->instruction.text);
	if (facts->instruction.is_branch)
		tw_buffer_text(out, plain);
	if (facts->target.name) {
		tw_buffer_text(out, " <");
		row_add_symbol(out, &facts->target);
		tw_buffer_text(out, ">");
	}
	if (facts->is_skipped)
		tw_buffer_format(out, "  %s(skipped)%s", output_style(output, STYLE_FAINT), plain);
	tw_buffer_text(out, "\n");
}

void row_add_location(struct tw_buffer *out, const struct tw_location *location)
{
	escape_text(out, tw_base_name(location->file));
	tw_buffer_format(out, ":%" PRIu32, location->line);
}

static void add_source(struct tw_buffer *out, const struct output *output,
		       const struct row_facts *facts)
{
	const char *plain = output_style(output, STYLE_PLAIN);
	const char *path = facts->source.path ? facts->source.path : facts->locations->file;
	bool is_link = output->has_colour && *path == '/';
	tw_buffer_text(out, output_style(output, STYLE_SOURCE));
	if (is_link) {
		tw_buffer_text(out, "\033]8;;file://");
		escape_url(out, path);
		tw_buffer_format(out, "#%" PRIu32 "\033\\", facts->locations->line);
	}
	tw_buffer_text(out, "[");
	row_add_location(out, facts->locations);
	tw_buffer_format(out, "]%s", is_link ? "\033]8;;\033\\" : "");
	if (facts->source.size_bytes) {
		tw_buffer_text(out, " ");
		tw_escape_terminal(out, facts->source.text, facts->source.size_bytes);
	}
	tw_buffer_text(out, plain);
	for (size_t i = 1; i < facts->location_count; i++) {
		tw_buffer_format(out, i == 1 ? "  %s(inlined at " : "%s, ",
				 output_style(output, STYLE_FAINT));
		row_add_location(out, &facts->locations[i]);
	}
	tw_buffer_format(out, facts->location_count > 1 ? ")%s\n" : "%s\n",
			 facts->location_count > 1 ? plain : "");
}

static void add_place(struct tw_buffer *out, const struct row_note *note)
{
	if (note->item->address != TW_UNKNOWN)
		tw_buffer_format(out, " at 0x%" PRIx64, note->item->address);
	if (note->symbol.image) {
		tw_buffer_text(out, " in ");
		row_add_symbol(out, &note->symbol);
	}
}

static void add_gap(struct tw_buffer *out, const struct row_note *note)
{
	const struct tw_item *gap = note->item;
	tw_buffer_format(out, "gap after t%" PRIu32 ":%" PRIu64 ": %s (%s", note->thread,
			 gap->position, tw_gap_name(gap->kind), tw_gap_description(gap->kind));
	add_place(out, note);
	if (note->file_offset == TW_UNKNOWN)
		tw_buffer_format(out, "), at byte offset %" PRIu64 " of stream %" PRIu32,
				 gap->value, gap->stream + 1);
	else
		tw_buffer_format(out, "), at byte offset %" PRIu64 " of the file",
				 note->file_offset);
}

static void add_note(struct tw_buffer *out, const struct output *output,
		     const struct row_note *note)
{
	const struct tw_item *item = note->item;
	tw_buffer_format(out, "%s--- ",
			 output_style(output, item->type == TW_ITEM_GAP ? STYLE_GAP : STYLE_EVENT));
	if (item->type == TW_ITEM_GAP) {
		add_gap(out, note);
	} else {
		tw_buffer_text(out, tw_event_name(item->kind));
		const char *name = tw_event_value_name(item->kind, item->value);
		if (name)
			tw_buffer_format(out, " %s", name);
		else if (item->value != TW_UNKNOWN)
			tw_buffer_format(out, " 0x%" PRIx64, item->value);
		add_place(out, note);
	}
	tw_buffer_format(out, "%s\n", output_style(output, STYLE_PLAIN));
}

const struct row_format row_format_text = { .needs_symbols = true,
					    .instruction = add_instruction,
					    .source = add_source,
					    .note = add_note };

static void add_address(struct tw_buffer *out, const struct output *output,
			const struct row_facts *facts)
{
	(void)output;
	tw_buffer_format(out, "%" PRIx64 "\n", facts->address);
}

// This one goes to the standard error.
static void add_bare_gap(struct tw_buffer *out, const struct output *output,
			 const struct row_note *note)
{
	(void)output;
	add_gap(out, note);
}

const struct row_format row_format_addresses = { .instruction = add_address, .note = add_bare_gap };
