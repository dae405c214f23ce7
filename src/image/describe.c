#include "image/describe.h"

#include "image/names.h"

// Reads those parts of the image's names if need be, and gives the address as they count it.
static struct tw_error *prepare(struct tw_memory *memory, const struct tw_mapping *mapping,
				unsigned parts, uint64_t *address)
{
	TW_TRY(tw_names_read(memory, mapping->image, parts));
	*address = tw_names_address(mapping, *address);
	return NULL;
}

struct tw_error *tw_describe_symbol(struct tw_memory *memory, uint32_t view, uint64_t address,
				    uint32_t flags, struct tw_symbol *out)
{
	struct tw_extent extent;
	*out = (struct tw_symbol){ .image_address = TW_UNKNOWN };
	if (!tw_memory_find(memory, view, address, &extent))
		return NULL;
	const struct tw_mapping *mapping = extent.mapping;
	// Raw code has no names of its own, but there may be a list of them for the memory it was
	// from.
	const struct tw_mapping *beneath =
		mapping->space == TW_SPACE_USER_GIVEN && !mapping->image->layout.format
			? tw_memory_find_recorded(memory, view, address)
			: NULL;
	if (beneath && beneath->image->name_list)
		mapping = beneath;
	if (mapping->symbol) {
		*out = (struct tw_symbol){ mapping->symbol, address - mapping->start,
					   mapping->image->name, address };
		return NULL;
	}
	const struct tw_symbol_entry *entry;
	TW_TRY(prepare(memory, mapping, 0, &address));
	*out = (struct tw_symbol){ .image = mapping->image->name, .image_address = address };
	TW_TRY(tw_names_find_symbol(memory, mapping->image, address, flags, &entry));
	if (!entry)
		return NULL;
	out->name = entry->name;
	out->offset = address - entry->address;
	return (flags & TW_SYMBOL_WITH_MODULE) && mapping->image->layout.format == TW_FORMAT_PE
		       ? tw_names_qualify(mapping->image, &out->name)
		       : NULL;
}

// The line of generated code at `address`, or NULL.
static const struct tw_generated_line *find_generated_line(const struct tw_mapping *mapping,
							   uint64_t address)
{
	size_t count =
		tw_rank(mapping->lines, mapping->line_count, sizeof *mapping->lines,
			offsetof(struct tw_generated_line, address), address - mapping->start);
	return count ? &mapping->lines[count - 1] : NULL;
}

struct tw_error *tw_describe_source(struct tw_memory *memory, uint32_t view, uint64_t address,
				    enum tw_row_choice choice, struct tw_source_facts *out)
{
	struct tw_extent extent;
	tw_source_facts_clear(out);
	return tw_memory_find(memory, view, address, &extent)
		       ? tw_describe_mapped_source(memory, extent.mapping, address, choice, out)
		       : NULL;
}

struct tw_error *tw_describe_mapped_source(struct tw_memory *memory,
					   const struct tw_mapping *mapping, uint64_t address,
					   enum tw_row_choice choice, struct tw_source_facts *out)
{
	tw_source_facts_clear(out);
	if (!mapping->symbol) {
		TW_TRY(prepare(memory, mapping, TW_NAMES_LINES, &address));
		return tw_lines_find(&mapping->image->names->lines, address, choice, out);
	}
	const struct tw_generated_line *row = find_generated_line(mapping, address);
	if (row) {
		out->levels[out->level_count++] =
			(struct tw_source_level){ { row->file, row->line, mapping->symbol },
						  mapping };
		out->starts_row = row->address == address - mapping->start;
		out->is_statement = true;
	}
	return NULL;
}

struct tw_error *tw_describe_unfiled(struct tw_memory *memory, const struct tw_mapping *mapping,
				     uint64_t address, struct tw_location *out)
{
	const struct tw_generated_line *row = find_generated_line(mapping, address);
	*out = (struct tw_location){ row ? row->file : NULL, row ? row->line : 0, mapping->symbol };
	if (mapping->symbol)
		return NULL;
	TW_TRY(prepare(memory, mapping, TW_NAMES_SYMBOLS, &address));
	struct tw_symbols *symbols = &mapping->image->names->symbols;
	struct tw_symbol_entry *entry = tw_symbols_find(symbols, address, false);
	if (entry)
		TW_NEED(out->function = tw_symbols_name(symbols, entry));
	return NULL;
}

struct tw_error *tw_describe_function(struct tw_memory *memory, uint32_t view, uint64_t address,
				      struct tw_function_facts *out)
{
	struct tw_extent extent;
	*out = (struct tw_function_facts){ .start = TW_UNKNOWN, .end = TW_UNKNOWN };
	if (!tw_memory_find(memory, view, address, &extent))
		return NULL;
	const struct tw_mapping *mapping = extent.mapping;
	if (mapping->symbol) {
		*out = (struct tw_function_facts){ .start = mapping->start, .end = mapping->end };
		return NULL;
	}
	uint64_t inside = address;
	TW_TRY(prepare(memory, mapping, TW_NAMES_UNWIND, &inside));
	struct tw_image_names *names = mapping->image->names;
	const struct tw_unwind_entry *entry = tw_unwind_find(&names->unwind, inside);
	uint64_t bias = address - inside;
	if (entry) {
		uint64_t landing = tw_unwind_landing(mapping->image, entry, inside);
		*out = (struct tw_function_facts){ entry->start + bias, entry->end + bias,
						   landing ? landing + bias : 0,
						   entry->call_sites };
		return NULL;
	}
	const struct tw_symbol_entry *symbol;
	TW_TRY(tw_names_find_symbol(memory, mapping->image, inside, 0, &symbol));
	if (symbol)
		*out = (struct tw_function_facts){ .start = symbol->address + bias,
						   .end = symbol->end + bias };
	return NULL;
}

struct tw_error *tw_describe_mode(struct tw_memory *memory, uint32_t view, uint64_t address,
				  enum tw_mode *mode)
{
	struct tw_extent extent;
	if (!tw_memory_find(memory, view, address, &extent))
		return NULL;
	struct tw_image *image = extent.mapping->image;
	TW_TRY(tw_names_read(memory, image, TW_NAMES_SYMBOLS));
	const struct tw_symbols *symbols = &image->names->symbols;
	size_t count = TW_RANK(&symbols->marks, address, tw_names_address(extent.mapping, address));
	if (count && !symbols->marks.items[count - 1].is_data)
		*mode = symbols->marks.items[count - 1].mode;
	return NULL;
}
