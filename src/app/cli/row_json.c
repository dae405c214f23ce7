#include "app/cli/escape.h"
#include "app/cli/row_format.h"

void row_add_json_location(struct tw_buffer *out, const struct tw_location *location)
{
	json_text(out, "file", location ? tw_base_name(location->file) : NULL);
	json_number(out, "line", location ? location->line : TW_UNKNOWN);
	json_text(out, "path", location ? location->file : NULL);
}

static void add_line(struct tw_buffer *out, const struct row_facts *facts)
{
	json_text(out, "function", facts->location_count ? facts->locations->function : NULL);
	tw_buffer_text(out, ",\"source\":");
	tw_escape_json(out, facts->source.text, facts->source.size_bytes);
	tw_buffer_text(out, ",\"inlined_at\":[");
	for (size_t i = 1; i < facts->location_count; i++) {
		const char *function = facts->locations[i].function;
		tw_buffer_text(out, i > 1 ? ",{\"function\":" : "{\"function\":");
		tw_escape_json(out, function, function ? strlen(function) : 0);
		row_add_json_location(out, &facts->locations[i]);
		tw_buffer_text(out, "}");
	}
	tw_buffer_text(out, "]");
}

static void add_instruction(struct tw_buffer *out, const struct output *output,
			    const struct row_facts *facts)
{
	(void)output;
	json_address(out, "addr", facts->address);
	json_text(out, "sym", facts->symbol.name);
	json_number(out, "off", facts->symbol.name ? facts->symbol.offset : TW_UNKNOWN);
	row_add_json_location(out, facts->location_count ? facts->locations : NULL);
	json_text(out, "text", facts->instruction.text);
	json_text(out, "image", facts->symbol.image);
	if (facts->is_skipped)
		tw_buffer_text(out, ",\"skipped\":true");
	if (facts->wants_source)
		add_line(out, facts);
	tw_buffer_text(out, "}\n");
}

static void add_source(struct tw_buffer *out, const struct output *output,
		       const struct row_facts *facts)
{
	(void)output;
	row_add_json_location(out, facts->locations);
	add_line(out, facts);
	tw_buffer_text(out, "}\n");
}

static void add_note(struct tw_buffer *out, const struct output *output,
		     const struct row_note *note)
{
	(void)output;
	const struct tw_item *item = note->item;
	if (item->type == TW_ITEM_GAP) {
		json_text(out, "reason", tw_gap_name(item->kind));
		json_number(out, "offset", note->file_offset);
		json_number(out, "stream", item->stream + 1);
		json_number(out, "stream_offset", item->value);
	} else {
		json_text(out, "kind", tw_event_name(item->kind));
		json_address(out, "value", item->value);
		json_text(out, "name", tw_event_value_name(item->kind, item->value));
	}
	json_address(out, "addr", item->address);
	json_text(out, "sym", note->symbol.name);
	json_text(out, "image", note->symbol.image);
	tw_buffer_text(out, "}\n");
}

const struct row_format row_format_json = { .needs_symbols = true,
					    .needs_locations = true,
					    .instruction = add_instruction,
					    .source = add_source,
					    .note = add_note };
