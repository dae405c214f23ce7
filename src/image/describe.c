#include "image/describe.h"

#include "image/elf_symbols.h"
#include "image/lines.h"

struct tw_image_names {
	struct tw_debug_file debug;
	struct tw_symbols symbols;
	struct tw_lines lines;
	bool has_lines;
};

static struct tw_error *read_names(const struct tw_images *images, const struct tw_image *image,
				   struct tw_image_names *names)
{
	if (image->name_list) {
		TW_AUTO_BUFFER struct tw_buffer text = { 0 };
		if (tw_succeeded(tw_file_read_text(image->name_list, &text)))
			TW_TRY(tw_symbols_add_list(&names->symbols, tw_buffer_bytes(&text),
						   tw_ends_with(image->name_list, "kallsyms")));
	} else if (tw_is_elf(image->bytes)) {
		tw_debug_file_init(&names->debug, image, images->sysroot);
		if (names->debug.module)
			TW_TRY(tw_elf_symbols_add(&names->symbols, &names->debug));
	}
	tw_symbols_sort(&names->symbols);
	return NULL;
}

// Reads the image's names if need be, and gives the address as they count it.
static struct tw_error *prepare(struct tw_memory *memory, const struct tw_mapping *mapping,
				uint64_t *address)
{
	struct tw_image *image = mapping->image;
	TW_TRY(tw_image_load(&memory->images, image));
	if (!image->names) {
		TW_NEED(image->names = calloc(1, sizeof *image->names));
		TW_TRY(read_names(&memory->images, image, image->names));
	}
	uint64_t offset = *address - mapping->start + mapping->offset;
	if (!image->name_list && image->origin != TW_IMAGE_ABSENT)
		*address = tw_is_elf(image->bytes) ? tw_elf_address(&image->elf, offset) : offset;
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
		mapping->space == TW_SPACE_USER_GIVEN && !tw_is_elf(mapping->image->bytes)
			? tw_memory_find_recorded(memory, view, address)
			: NULL;
	if (beneath && beneath->image->name_list)
		mapping = beneath;
	if (mapping->symbol) {
		*out = (struct tw_symbol){ mapping->symbol, address - mapping->start,
					   mapping->image->name, address };
		return NULL;
	}
	TW_TRY(prepare(memory, mapping, &address));
	*out = (struct tw_symbol){ .image = mapping->image->name, .image_address = address };
	struct tw_symbols *symbols = &mapping->image->names->symbols;
	struct tw_symbol_entry *entry =
		address == TW_UNKNOWN
			? NULL
			: tw_symbols_find(symbols, address, flags & TW_SYMBOL_NEAREST_EXPORT);
	if (!entry)
		return NULL;
	TW_NEED(out->name = entry->is_demangled ? entry->name
						: tw_demangle(&symbols->arena, entry->name));
	entry->name = out->name;
	entry->is_demangled = true;
	out->offset = address - entry->address;
	return NULL;
}

struct tw_error *tw_describe_locations(struct tw_memory *memory, uint32_t view, uint64_t address,
				       struct tw_location *locations, size_t capacity,
				       size_t *filled)
{
	struct tw_extent extent;
	*filled = 0;
	if (!capacity || !tw_memory_find(memory, view, address, &extent))
		return NULL;
	const struct tw_mapping *mapping = extent.mapping;
	if (mapping->symbol) {
		size_t count = tw_rank(mapping->lines, mapping->line_count, sizeof *mapping->lines,
				       offsetof(struct tw_generated_line, address),
				       address - mapping->start);
		if (count)
			locations[(*filled)++] =
				(struct tw_location){ mapping->lines[count - 1].file,
						      mapping->lines[count - 1].line,
						      mapping->symbol };
		return NULL;
	}
	TW_TRY(prepare(memory, mapping, &address));
	struct tw_image_names *names = mapping->image->names;
	if (!names->has_lines && names->debug.module) {
		names->has_lines = true;
		TW_TRY(tw_lines_init(&names->lines, &names->debug));
	}
	return tw_lines_find(&names->lines, address, locations, capacity, filled);
}

void tw_describe_forget(struct tw_memory *memory)
{
	TW_EACH (image, &memory->images.all) {
		struct tw_image_names *names = TW_TAKE((*image)->names);
		if (!names)
			continue;
		tw_lines_deinit(&names->lines);
		tw_symbols_deinit(&names->symbols);
		tw_debug_file_deinit(&names->debug);
		free(names);
	}
}
