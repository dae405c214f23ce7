#include "image/elf.h"

#include <pthread.h>

bool tw_is_elf(struct tw_bytes bytes)
{
	return bytes.size >= SELFMAG && !memcmp(bytes.data, ELFMAG, SELFMAG);
}

bool tw_elf_next_note(struct tw_reader *in, uint64_t alignment, struct tw_elf_note *out)
{
	const uint8_t *start = in->at;
	uint32_t name_size = tw_reader_u32(in);
	out->value.size = tw_reader_u32(in);
	out->type = tw_reader_u32(in);
	struct tw_reader name = tw_reader_part(in, name_size);
	out->owner = tw_reader_string(&name);
	tw_reader_take(in, (uint64_t)(start - in->at) & (alignment - 1));
	out->value.data = tw_reader_take(in, out->value.size);
	tw_reader_take(in, (uint64_t)(start - in->at) & (alignment - 1));
	return out->value.data;
}

void tw_elf_find_build_id(struct tw_reader notes, uint64_t alignment, struct tw_build_id *id)
{
	for (struct tw_elf_note note; tw_elf_next_note(&notes, alignment, &note);)
		if (note.type == NT_GNU_BUILD_ID && !strcmp(note.owner, "GNU"))
			*id = tw_build_id_of(note.value.data, note.value.size);
}

static void read_machine(struct tw_layout *layout, const GElf_Ehdr *header)
{
	static const struct {
		unsigned machine;
		enum tw_mode mode;
		bool is_32_bit;
	} machines[] = { { EM_X86_64, TW_MODE_X86_64, false },
			 { EM_386, TW_MODE_X86_32, true },
			 { EM_AARCH64, TW_MODE_AARCH64, false },
			 { EM_ARM, TW_MODE_A32, true } };
	for (size_t i = 0; i < TW_COUNT(machines); i++) {
		if (header->e_machine != machines[i].machine)
			continue;
		layout->is_known = header->e_ident[EI_DATA] == ELFDATA2LSB;
		layout->is_32_bit = machines[i].is_32_bit;
		layout->mode = machines[i].mode;
	}
	if (header->e_machine == EM_INTELGT && header->e_flags >= TW_MODE_GEN9 &&
	    header->e_flags <= TW_MODE_XE_HPG) {
		layout->is_known = true;
		layout->mode = header->e_flags;
	}
	if (layout->mode == TW_MODE_A32 && (header->e_entry & 1))
		layout->mode = TW_MODE_THUMB;
}

static struct tw_error *read_headers(struct tw_layout *layout, Elf *handle, struct tw_bytes bytes)
{
	GElf_Ehdr header;
	size_t count;
	if (!handle || !gelf_getehdr(handle, &header) || elf_getphdrnum(handle, &count))
		return tw_error_new(TW_ERR_FORMAT, "damaged ELF header (%s)", elf_errmsg(-1));
	read_machine(layout, &header);
	layout->is_fixed = header.e_type == ET_EXEC;
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr part;
		if (!gelf_getphdr(handle, (int)i, &part))
			return tw_error_new(TW_ERR_FORMAT, "damaged ELF program header (%s)",
					    elf_errmsg(-1));
		if (part.p_type == PT_NOTE)
			tw_elf_find_build_id(tw_reader_at(bytes, part.p_offset, part.p_filesz),
					     part.p_align == 8 ? 8 : 4, &layout->build_id);
		// A debug file keeps of its code's segment only the headers that it starts with.
		layout->has_code |= part.p_type == PT_LOAD && (part.p_flags & PF_X) &&
				    part.p_filesz > part.p_memsz / 2;
		if (part.p_type == PT_LOAD && part.p_filesz)
			TW_TRY(TW_PUSH(&layout->segments,
				       (struct tw_load_segment){ part.p_vaddr, part.p_offset,
								 part.p_filesz, part.p_flags & PF_X,
								 !(part.p_flags & PF_W) }));
	}
	return NULL;
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

Elf *tw_elf_open(struct tw_bytes bytes)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_libelf);
	return elf_memory((char *)bytes.data, bytes.size);
}

struct tw_error *tw_elf_read(struct tw_layout *layout, struct tw_bytes bytes)
{
	Elf *handle = tw_elf_open(bytes);
	layout->format = TW_FORMAT_ELF;
	struct tw_error *error = read_headers(layout, handle, bytes);
	elf_end(handle);
	return error;
}

const char *tw_elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t strings;
	return gelf_getshdr(section, header) && !elf_getshdrstrndx(elf, &strings)
		       ? elf_strptr(elf, strings, header->sh_name)
		       : NULL;
}
