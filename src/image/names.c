#include "image/names.h"

#include "image/elf_symbols.h"

static struct tw_error *read_symbols(const struct tw_image *image, struct tw_image_names *names)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	if (image->name_list && tw_succeeded(tw_file_read_text(image->name_list, &text)))
		TW_TRY(tw_symbols_add_list(&names->symbols, tw_buffer_bytes(&text),
					   tw_ends_with(image->name_list, "kallsyms")));
	if (names->debug.module)
		TW_TRY(tw_elf_symbols_add(&names->symbols, &names->debug));
	tw_symbols_sort(&names->symbols);
	return NULL;
}

struct tw_error *tw_names_read(struct tw_memory *memory, struct tw_image *image, unsigned parts)
{
	TW_TRY(tw_image_load(&memory->images, image));
	if (!image->names)
		TW_NEED(image->names = calloc(1, sizeof *image->names));
	struct tw_image_names *names = image->names;
	bool is_elf = !image->name_list && tw_is_elf(image->bytes);
	parts &= ~names->parts;
	names->parts |= parts;
	if (is_elf && (parts & ~(unsigned)TW_NAMES_UNWIND) && !names->debug.image)
		tw_debug_file_init(&names->debug, image, memory->images.sysroot);
	if (parts & TW_NAMES_SYMBOLS)
		TW_TRY(read_symbols(image, names));
	if ((parts & TW_NAMES_LINES) && names->debug.module)
		TW_TRY(tw_lines_init(&names->lines, &names->debug));
	return (parts & TW_NAMES_UNWIND) && is_elf ? tw_unwind_read(image, &names->unwind) : NULL;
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
	return tw_is_elf(image->bytes) ? tw_elf_address(&image->elf, offset) : offset;
}

uint64_t tw_names_mapped_address(const struct tw_mapping *mapping, uint64_t image_address)
{
	const struct tw_image *image = mapping->image;
	uint64_t offset =
		tw_is_elf(image->bytes) ? tw_elf_offset(&image->elf, image_address) : image_address;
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
		free(names);
	}
}
