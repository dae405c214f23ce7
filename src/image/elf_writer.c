#include "image/elf_writer.h"

static Elf64_Shdr put_section(const struct tw_elf_section *section, size_t number,
			      struct tw_buffer *names, struct tw_buffer *out)
{
	uint64_t alignment = section->is_code ? TW_PAGE_BYTES : 8;
	tw_buffer_fill(out, 0, -out->size % alignment);
	Elf64_Shdr header = { (Elf64_Word)names->size, section->type,
			      section->is_code ? SHF_ALLOC | SHF_EXECINSTR : 0,
			      .sh_offset = out->size, .sh_size = section->bytes.size };
	if (section->type == SHT_SYMTAB) {
		header.sh_link = (Elf64_Word)number + 1;
		header.sh_info = 1;
		header.sh_entsize = sizeof(Elf64_Sym);
	}
	tw_buffer_string(names, section->name);
	tw_buffer_add(out, section->bytes.data, section->bytes.size);
	return header;
}

struct tw_error *tw_elf_write(const struct tw_elf_parts *parts, struct tw_buffer *out)
{
	Elf64_Shdr headers[TW_ELF_FIRST_SECTION + TW_ELF_MAX_SECTIONS] = { 0 };
	Elf64_Phdr segment = { 0 };
	Elf64_Ehdr header = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				EV_CURRENT },
			      ET_EXEC,
			      parts->machine,
			      EV_CURRENT,
			      .e_phoff = sizeof header,
			      .e_flags = parts->flags,
			      .e_ehsize = sizeof header,
			      .e_phentsize = sizeof segment,
			      .e_phnum = 1,
			      .e_shentsize = sizeof *headers,
			      .e_shnum = TW_ELF_FIRST_SECTION,
			      .e_shstrndx = 1 };
	TW_AUTO_BUFFER struct tw_buffer names = { 0 };
	tw_buffer_string(&names, "");
	tw_buffer_fill(out, 0, sizeof header + sizeof segment);
	for (size_t i = 0; i < parts->count; i++, header.e_shnum++) {
		Elf64_Shdr *made = &headers[header.e_shnum];
		*made = put_section(&parts->sections[i], header.e_shnum, &names, out);
		if (parts->sections[i].is_code)
			segment = (Elf64_Phdr){ PT_LOAD,         PF_R | PF_X,
						made->sh_offset, .p_filesz = made->sh_size,
						made->sh_size,   TW_PAGE_BYTES };
	}
	TW_TRY(tw_buffer_check(&names));
	headers[1] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
				   .sh_offset = out->size,
				   .sh_size = names.size };
	tw_buffer_add(out, names.data, names.size);
	tw_buffer_fill(out, 0, -out->size % 8);
	header.e_shoff = out->size;
	tw_buffer_add(out, headers, header.e_shnum * sizeof *headers);
	TW_TRY(tw_buffer_check(out));
	memcpy(mempcpy(out->data, &header, sizeof header), &segment, sizeof segment);
	return NULL;
}
