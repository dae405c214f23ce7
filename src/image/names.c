#include "image/names.h"

#include "image/elf_symbols.h"
#include "image/pdb_file.h"
#include "image/pe_names.h"
#include "isa/isa.h"

static bool has_pdb(const struct tw_image_names *names)
{
	return names->pdb.id.size;
}

static struct tw_error *read_list(const struct tw_image *image, struct tw_symbols *symbols)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	if (tw_succeeded(tw_file_read_text(image->name_list, &text)))
		TW_TRY(tw_symbols_add_list(symbols, tw_buffer_bytes(&text),
					   tw_ends_with(image->name_list, "kallsyms")));
	return NULL;
}

static struct tw_error *read_elf(const struct tw_images *images, const struct tw_image *image,
				 unsigned parts)
{
	struct tw_image_names *names = image->names;
	if ((parts & (TW_NAMES_SYMBOLS | TW_NAMES_LINES)) && !names->debug.image)
		tw_debug_file_init(&names->debug, image, images->sysroot);
	names->lines.starts_at_zero = tw_mode_is_gpu(image->layout.mode);
	if ((parts & TW_NAMES_SYMBOLS) && names->debug.module)
		TW_TRY(tw_elf_symbols_add(&names->symbols, &names->debug));
	if ((parts & TW_NAMES_LINES) && names->debug.module) {
		Dwarf *dwarf = NULL;
		TW_TRY(tw_debug_file_dwarf(&names->debug, &names->lines.bias, &dwarf));
		TW_TRY(tw_lines_init(&names->lines, dwarf));
	}
	return parts & TW_NAMES_UNWIND ? tw_unwind_read(image, &names->unwind) : NULL;
}

static struct tw_error *read_pe_lines(const struct tw_image *image, struct tw_image_names *names)
{
	if (has_pdb(names)) {
		names->lines.pdb = &names->pdb;
		return NULL;
	}
	TW_TRY(tw_pe_wrap_dwarf(image, &names->wrapped));
	if (names->wrapped.size && (names->wrapper = tw_elf_open(tw_buffer_bytes(&names->wrapped))))
		names->dwarf = dwarf_begin_elf(names->wrapper, DWARF_C_READ, NULL);
	return tw_lines_init(&names->lines, names->dwarf);
}

static struct tw_error *read_pe(const struct tw_images *images, const struct tw_image *image,
				unsigned parts)
{
	struct tw_image_names *names = image->names;
	if (parts & TW_NAMES_PDB)
		TW_TRY(tw_pdb_file_open(&names->pdb, images, image, &names->pdb_problem));
	if (parts & TW_NAMES_UNWIND)
		TW_TRY(tw_pe_read_functions(image, &names->unwind));
	if (parts & TW_NAMES_SYMBOLS)
		TW_TRY(has_pdb(names) ? tw_pdb_add_symbols(&names->pdb, &names->symbols)
				      : tw_pe_add_symbols(&names->symbols, image, &names->unwind));
	return parts & TW_NAMES_LINES ? read_pe_lines(image, names) : NULL;
}

struct tw_error *tw_names_read(struct tw_memory *memory, struct tw_image *image, unsigned parts)
{
	TW_TRY(tw_image_load(&memory->images, image));
	if (!image->names)
		TW_NEED(image->names = calloc(1, sizeof *image->names));
	struct tw_image_names *names = image->names;
	enum tw_image_format format = image->name_list ? TW_FORMAT_RAW : image->layout.format;
	if (format == TW_FORMAT_PE)
		parts |= TW_NAMES_PDB | (parts & TW_NAMES_SYMBOLS ? TW_NAMES_UNWIND : 0);
	parts &= ~names->parts;
	names->parts |= parts;
	if (format)
		TW_TRY((format == TW_FORMAT_PE ? read_pe : read_elf)(&memory->images, image,
								     parts));
	if ((parts & TW_NAMES_SYMBOLS) && image->name_list)
		TW_TRY(read_list(image, &names->symbols));
	if (parts & TW_NAMES_SYMBOLS)
		tw_symbols_sort(&names->symbols);
	return NULL;
}

struct tw_error *tw_names_find_symbol(struct tw_memory *memory, struct tw_image *image,
				      uint64_t address, uint32_t flags,
				      const struct tw_symbol_entry **out)
{
	struct tw_symbol_entry *entry = NULL;
	TW_TRY(tw_names_read(memory, image, TW_NAMES_PDB));
	struct tw_image_names *names = image->names;
	if (address != TW_UNKNOWN && has_pdb(names)) {
		TW_TRY(tw_pdb_find_symbol(&names->pdb, address, &entry));
	} else if (address != TW_UNKNOWN) {
		TW_TRY(tw_names_read(memory, image, TW_NAMES_SYMBOLS));
		entry = tw_symbols_find(&names->symbols, address, flags & TW_SYMBOL_NEAREST_EXPORT);
	}
	if (entry && entry->is_exported && image->layout.format == TW_FORMAT_PE &&
	    (flags & TW_SYMBOL_NO_PE_EXPORTS))
		entry = NULL;
	*out = entry;
	TW_NEED(!entry || tw_symbols_name(&names->symbols, entry));
	return NULL;
}

struct tw_error *tw_names_qualify(const struct tw_image *image, const char **name)
{
	struct tw_image_names *names = image->names;
	uint32_t number = tw_map_get(&names->qualified_numbers, (uintptr_t)*name, 0);
	if (!number) {
		struct tw_bytes module = tw_image_module_name(image);
		const char *made =
			tw_arena_format(&names->symbols.arena, "%.*s!%s", (int)module.size,
					(const char *)module.data, *name);
		TW_NEED(made);
		TW_TRY(TW_PUSH(&names->qualified, made));
		number = (uint32_t)names->qualified.count;
		TW_TRY(tw_map_set(&names->qualified_numbers, (uintptr_t)*name, 0, number));
	}
	*name = names->qualified.items[number - 1];
	return NULL;
}

static bool counts_mapped_addresses(const struct tw_image *image)
{
	return image->name_list || image->origin == TW_IMAGE_ABSENT;
}

uint64_t tw_names_address(const struct tw_mapping *mapping, uint64_t address)
{
	const struct tw_image *image = mapping->image;
	uint64_t offset = address - mapping->start + mapping->offset;
	if (counts_mapped_addresses(image))
		return address;
	return image->layout.format ? tw_layout_address(&image->layout, offset) : offset;
}

uint64_t tw_names_mapped_address(const struct tw_mapping *mapping, uint64_t image_address)
{
	const struct tw_image *image = mapping->image;
	uint64_t offset = image->layout.format ? tw_layout_offset(&image->layout, image_address)
					       : image_address;
	uint64_t address = counts_mapped_addresses(image)
				   ? image_address
				   : offset - mapping->offset + mapping->start;
	bool is_in_file = offset != TW_UNKNOWN || counts_mapped_addresses(image);
	return is_in_file && address >= mapping->start && address < mapping->end ? address
										 : TW_UNKNOWN;
}

void tw_names_forget(struct tw_memory *memory)
{
	TW_EACH (image, &memory->images.all) {
		struct tw_image_names *names = TW_TAKE((*image)->names);
		if (!names)
			continue;
		free(names->unwind.items);
		tw_lines_deinit(&names->lines);
		tw_symbols_deinit(&names->symbols);
		tw_debug_file_deinit(&names->debug);
		tw_pdb_deinit(&names->pdb);
		dwarf_end(names->dwarf);
		elf_end(names->wrapper);
		tw_buffer_deinit(&names->wrapped);
		free(names->qualified.items);
		tw_map_deinit(&names->qualified_numbers);
		free(names);
	}
}
