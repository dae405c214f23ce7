#include "image/elf.h"

#include <pthread.h>
#include <stdio.h>

#define PERF_BUILD_ID_BYTES 20

bool tw_is_elf(struct tw_bytes bytes)
{
	return bytes.size >= SELFMAG && !memcmp(bytes.data, ELFMAG, SELFMAG);
}

void tw_elf_read_notes(struct tw_elf *elf, struct tw_reader in, uint64_t alignment)
{
	const uint8_t *start = in.at;
	while (tw_reader_left(&in) && !in.overrun) {
		uint32_t name_size = tw_reader_u32(&in), size = tw_reader_u32(&in),
			 type = tw_reader_u32(&in);
		const uint8_t *name = tw_reader_take(&in, name_size);
		tw_reader_take(&in, (uint64_t)(start - in.at) & (alignment - 1));
		const uint8_t *value = tw_reader_take(&in, size);
		if (value && type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4))
			elf->build_id = tw_build_id_of(value, size);
		tw_reader_take(&in, (uint64_t)(start - in.at) & (alignment - 1));
	}
}

static void read_machine(struct tw_elf *elf, const GElf_Ehdr *header)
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
		elf->is_known = header->e_ident[EI_DATA] == ELFDATA2LSB;
		elf->is_32_bit = machines[i].is_32_bit;
		elf->mode = machines[i].mode;
	}
	if (elf->mode == TW_MODE_A32 && (header->e_entry & 1))
		elf->mode = TW_MODE_THUMB;
}

static struct tw_error *read_headers(struct tw_elf *elf, Elf *handle, struct tw_bytes bytes)
{
	GElf_Ehdr header;
	size_t count;
	if (!handle || !gelf_getehdr(handle, &header) || elf_getphdrnum(handle, &count))
		return tw_error_new(TW_ERR_FORMAT, "damaged ELF header (%s)", elf_errmsg(-1));
	read_machine(elf, &header);
	elf->is_fixed = header.e_type == ET_EXEC;
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr part;
		if (!gelf_getphdr(handle, (int)i, &part))
			return tw_error_new(TW_ERR_FORMAT, "damaged ELF program header (%s)",
					    elf_errmsg(-1));
		if (part.p_type == PT_NOTE)
			tw_elf_read_notes(elf, tw_reader_at(bytes, part.p_offset, part.p_filesz),
					  part.p_align == 8 ? 8 : 4);
		// A debug file keeps of its code's segment only the headers that it starts with.
		elf->has_code |= part.p_type == PT_LOAD && (part.p_flags & PF_X) &&
				 part.p_filesz > part.p_memsz / 2;
		if (part.p_type == PT_LOAD && part.p_filesz)
			TW_TRY(TW_PUSH(&elf->segments,
				       (struct tw_elf_segment){ part.p_vaddr, part.p_offset,
								part.p_filesz,
								part.p_flags & PF_X }));
	}
	return NULL;
}

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

struct tw_error *tw_elf_init(struct tw_elf *elf, struct tw_bytes bytes)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_libelf);
	Elf *handle = elf_memory((char *)bytes.data, bytes.size);
	struct tw_error *error = read_headers(elf, handle, bytes);
	elf_end(handle);
	return error;
}

void tw_elf_deinit(struct tw_elf *elf)
{
	free(elf->segments.items);
	*elf = (struct tw_elf){ 0 };
}

uint64_t tw_elf_address(const struct tw_elf *elf, uint64_t offset)
{
	uint64_t nearby = TW_UNKNOWN;
	TW_EACH (segment, &elf->segments) {
		uint64_t within = offset - segment->offset;
		if (within < segment->size_bytes)
			return segment->address + within;
		if (segment->executable &&
		    within + TW_PAGE_BYTES < segment->size_bytes + 2 * TW_PAGE_BYTES)
			nearby = segment->address + within;
	}
	return nearby;
}

uint64_t tw_elf_offset(const struct tw_elf *elf, uint64_t address)
{
	TW_EACH (segment, &elf->segments)
		if (address - segment->address < segment->size_bytes)
			return address - segment->address + segment->offset;
	return TW_UNKNOWN;
}

const char *tw_elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t strings;
	return gelf_getshdr(section, header) && !elf_getshdrstrndx(elf, &strings)
		       ? elf_strptr(elf, strings, header->sh_name)
		       : NULL;
}

struct tw_build_id tw_build_id_of(const uint8_t *bytes, size_t size)
{
	struct tw_build_id id = { .size = (uint8_t)TW_MIN(size, TW_BUILD_ID_MAX_BYTES) };
	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

bool tw_build_id_matches(const struct tw_build_id *recorded, const struct tw_build_id *found)
{
	if (recorded->size != found->size &&
	    (recorded->size != PERF_BUILD_ID_BYTES || !found->size))
		return false;
	return !memcmp(recorded->bytes, found->bytes, recorded->size);
}

const char *tw_build_id_text(const struct tw_build_id *id, char text[TW_BUILD_ID_TEXT_BYTES])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
