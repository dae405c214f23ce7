#include "image/program.h"

static bool is_marked_as_program(struct tw_reader dynamic, size_t word_bytes)
{
	for (; tw_reader_left(&dynamic) >= 2 * word_bytes; dynamic.at += 2 * word_bytes) {
		uint64_t tag = tw_load(dynamic.at, word_bytes);
		if (tag == DT_DEBUG || (tag == DT_FLAGS_1 &&
					(tw_load(dynamic.at + word_bytes, word_bytes) & DF_1_PIE)))
			return true;
	}
	return false;
}

struct tw_program tw_program_of(const struct tw_image *image)
{
	Elf *elf = image->layout.format == TW_FORMAT_ELF ? tw_elf_open(image->bytes) : NULL;
	struct tw_program program = { 0 };
	GElf_Ehdr header;
	GElf_Phdr segment;
	if (elf && gelf_getehdr(elf, &header))
		program = (struct tw_program){ header.e_type == ET_EXEC,
					       header.e_entry,
					       tw_layout_address(&image->layout, header.e_phoff),
					       header.e_phnum,
					       header.e_phentsize,
					       0,
					       NULL };
	for (int i = 0; i < (int)program.header_count && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_offset >= image->bytes.size)
			continue;
		struct tw_bytes bytes = { image->bytes.data + segment.p_offset,
					  TW_MIN(segment.p_filesz,
						 image->bytes.size - segment.p_offset) };
		if (segment.p_type == PT_INTERP && bytes.data && memchr(bytes.data, 0, bytes.size))
			program.interpreter = (const char *)bytes.data;
		if (segment.p_type != PT_DYNAMIC)
			continue;
		program.dynamic = segment.p_vaddr;
		program.is_program |=
			is_marked_as_program(tw_reader_of(bytes), image->layout.is_32_bit ? 4 : 8);
	}
	elf_end(elf);
	return program;
}

bool tw_image_is_constant(const struct tw_image *image, uint64_t address, uint64_t *size)
{
	TW_EACH (segment, &image->layout.segments) {
		if (address - segment->address >= segment->size_bytes)
			continue;
		*size = segment->size_bytes - (address - segment->address);
		return segment->executable || segment->is_constant;
	}
	return false;
}
