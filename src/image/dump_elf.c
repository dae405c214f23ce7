// The ELF core of a process, a kernel's vmcore, or what QEMU's dump-guest-memory writes.
#include "base/number.h"
#include "image/dump_file.h"
#include "image/elf.h"

// In QEMU's note of a processor's state.
#define QEMU_CR0_AT 392
#define QEMU_CR3_AT 416
#define QEMU_CR4_AT 424
// Linux maps its code here, less `phys_base`.
#define KERNEL_MAP 0xffffffff80000000
#define MAX_NOTE_BYTES 1024

// What follows `key` on a line of its own, or nothing.
static struct tw_bytes find_value(struct tw_bytes text, const char *key)
{
	struct tw_reader in = tw_reader_of(text);
	for (struct tw_bytes line; tw_reader_line(&in, &line);)
		if (tw_bytes_start_with(line, key))
			return (struct tw_bytes){ line.data + strlen(key),
						  line.size - strlen(key) };
	return (struct tw_bytes){ (const uint8_t *)"", 0 };
}

static uint64_t find_number(struct tw_bytes text, const char *key)
{
	struct tw_bytes value = find_value(text, key);
	bool is_negative = tw_bytes_start_with(value, "-");
	uint64_t number;
	if (!tw_number_parse((const char *)value.data + is_negative, value.size - is_negative,
			     tw_starts_with(key, "NUMBER") ? 10 : 16, &number))
		return 0;
	return is_negative ? -number : number;
}

void tw_dump_take_vmcoreinfo(struct tw_dump *dump, struct tw_bytes text)
{
	static const char *const tables[] = { "SYMBOL(init_top_pgt)=", "SYMBOL(init_level4_pgt)=",
					      "SYMBOL(swapper_pg_dir)=" };
	for (size_t i = 0; i < TW_COUNT(tables) && !dump->root; i++) {
		uint64_t table = find_number(text, tables[i]);
		if (table >= KERNEL_MAP)
			dump->root = tw_root_of(table - KERNEL_MAP +
						find_number(text, "NUMBER(phys_base)="));
	}
	if (find_number(text, "NUMBER(pgtable_l5_enabled)="))
		dump->levels = 5;
	dump->encryption_mask = find_number(text, "NUMBER(sme_mask)=");
	dump->kernel_offset = find_number(text, "KERNELOFFSET=");
	struct tw_bytes id = find_value(text, "BUILD-ID=");
	tw_build_id_parse((const char *)id.data, id.size, &dump->kernel_id);
}

void tw_dump_take_notes(struct tw_dump *dump, struct tw_reader notes, bool is_64_bit)
{
	bool has_processor = false;
	for (struct tw_elf_note note; tw_elf_next_note(&notes, 4, &note);) {
		if (!strcmp(note.owner, "VMCOREINFO"))
			tw_dump_take_vmcoreinfo(dump, note.value);
		else if (strcmp(note.owner, "QEMU") != 0 || has_processor)
			continue;
		else if ((has_processor = note.value.size >= QEMU_CR4_AT + 8))
			tw_dump_set_paging(dump, tw_field(note.value, QEMU_CR0_AT, 8),
					   tw_field(note.value, QEMU_CR3_AT, 8),
					   tw_field(note.value, QEMU_CR4_AT, 8), is_64_bit);
		dump->is_physical = true;
	}
}

// The program headers of an image in memory, which libelf can read only from a file.
struct header {
	uint8_t page[TW_PAGE_BYTES];
	bool is_32_bit;
	struct tw_reader parts;
};

static bool read_header(struct tw_dump *dump, uint64_t address, struct header *out)
{
	struct tw_bytes page = { out->page, sizeof out->page };
	if (!tw_dump_read_virtual(dump, address, out->page, page.size) || !tw_is_elf(page))
		return false;
	out->is_32_bit = out->page[EI_CLASS] == ELFCLASS32;
	out->parts = out->is_32_bit
			     ? tw_reader_at(page, tw_field(page, offsetof(Elf32_Ehdr, e_phoff), 4),
					    tw_field(page, offsetof(Elf32_Ehdr, e_phnum), 2) *
						    sizeof(Elf32_Phdr))
			     : tw_reader_at(page, tw_field(page, offsetof(Elf64_Ehdr, e_phoff), 8),
					    tw_field(page, offsetof(Elf64_Ehdr, e_phnum), 2) *
						    sizeof(Elf64_Phdr));
	return true;
}

static bool next_part(const struct header *header, struct tw_reader *in, uint32_t type,
		      Elf64_Phdr *out)
{
	size_t word = header->is_32_bit ? 4 : 8;
	do {
		out->p_type = (uint32_t)tw_reader_number(in, word);
		out->p_offset = tw_reader_number(in, word);
		out->p_vaddr = tw_reader_number(in, word);
		tw_reader_take(in, word);
		out->p_filesz = tw_reader_number(in, word);
		tw_reader_take(in, header->is_32_bit ? 8 : word);
		out->p_align = tw_reader_number(in, word);
	} while (!in->overrun && out->p_type != type);
	return !in->overrun;
}

// Its notes lie in its first segment.
static struct tw_build_id read_id(struct tw_dump *dump, uint64_t address,
				  const struct header *header)
{
	struct tw_build_id id = { 0 };
	Elf64_Phdr part;
	for (struct tw_reader in = header->parts; next_part(header, &in, PT_NOTE, &part);) {
		uint8_t bytes[MAX_NOTE_BYTES];
		struct tw_bytes notes = { bytes, TW_MIN(part.p_filesz, sizeof bytes) };
		if (tw_dump_read_virtual(dump, address + part.p_offset, bytes, notes.size))
			tw_elf_find_build_id(tw_reader_of(notes), part.p_align == 8 ? 8 : 4, &id);
	}
	return id;
}

struct tw_error *tw_dump_add_elf(struct tw_dump *dump, const char *name, uint64_t address)
{
	struct header header;
	if (!read_header(dump, address, &header))
		return NULL;
	struct tw_module module = { tw_arena_string(&dump->arena, name),
				    .id = read_id(dump, address, &header) };
	TW_NEED(module.name);
	uint64_t lowest = TW_UNKNOWN;
	Elf64_Phdr part;
	for (struct tw_reader in = header.parts; next_part(&header, &in, PT_LOAD, &part);) {
		lowest = TW_MIN(lowest, part.p_vaddr - part.p_offset);
		module.start = address + part.p_vaddr - lowest;
		module.end = tw_add_clamped(module.start, part.p_filesz);
		module.offset = part.p_offset;
		TW_TRY(TW_PUSH(&dump->modules, module));
	}
	return NULL;
}

// The kernel dumps the first page of each image, so that its build id is known.
static struct tw_error *add_files(struct tw_dump *dump, struct tw_reader in, size_t word)
{
	uint64_t count = tw_reader_number(&in, word), page_bytes = tw_reader_number(&in, word);
	struct tw_reader ranges = tw_reader_part(&in, TW_MIN(count, UINT32_MAX) * 3 * word);
	struct tw_module module = { .name = "" };
	while (tw_reader_left(&ranges) && !in.overrun) {
		const char *last = module.name;
		struct header header;
		module.start = tw_reader_number(&ranges, word);
		module.end = tw_reader_number(&ranges, word);
		module.offset = tw_reader_number(&ranges, word) * page_bytes;
		module.name = tw_reader_string(&in);
		if (!module.offset && read_header(dump, module.start, &header))
			module.id = read_id(dump, module.start, &header);
		else if (strcmp(last, module.name) != 0)
			module.id.size = 0;
		TW_TRY(TW_PUSH(&dump->modules, module));
	}
	return NULL;
}

static struct tw_error *take_process_notes(struct tw_dump *dump, struct tw_reader notes)
{
	size_t word = dump->is_32_bit ? 4 : 8;
	for (struct tw_elf_note note; tw_elf_next_note(&notes, 4, &note);) {
		struct tw_reader in = tw_reader_of(note.value);
		if (note.type == NT_FILE)
			TW_TRY(add_files(dump, in, word));
		if (note.type == NT_PRPSINFO)
			dump->pid = tw_field(note.value, dump->is_32_bit ? 12 : 24, 4);
		while (note.type == NT_AUXV && !in.overrun) {
			uint64_t key = tw_reader_number(&in, word),
				 value = tw_reader_number(&in, word);
			if (key == AT_SYSINFO_EHDR)
				TW_TRY(tw_dump_add_elf(dump, "[vdso]", value));
		}
	}
	return NULL;
}

static struct tw_error *read_core(struct tw_dump *dump, struct tw_bytes file, Elf *elf)
{
	GElf_Ehdr header;
	GElf_Phdr part;
	if (!elf || !gelf_getehdr(elf, &header) || !gelf_getphdr(elf, 0, &part))
		return tw_error_new(TW_ERR_FORMAT, "damaged ELF core (%s)", elf_errmsg(-1));
	if (header.e_machine != EM_X86_64 && header.e_machine != EM_386)
		return tw_error_new(TW_ERR_UNSUPPORTED, "a dump of another processor than x86");
	for (int i = 0; gelf_getphdr(elf, i, &part); i++)
		if (part.p_type == PT_NOTE)
			tw_dump_take_notes(dump, tw_reader_at(file, part.p_offset, part.p_filesz),
					   header.e_machine == EM_X86_64);
		else if (part.p_type == PT_LOAD && part.p_paddr && part.p_paddr != UINT64_MAX)
			dump->is_physical = true;
	for (int i = 0; gelf_getphdr(elf, i, &part); i++) {
		if (part.p_type != PT_LOAD)
			continue;
		TW_TRY(tw_areas_add(&dump->areas, dump->is_physical ? part.p_paddr : part.p_vaddr,
				    file, part.p_offset, part.p_filesz));
		if (part.p_filesz && part.p_offset != UINT64_MAX &&
		    tw_add_clamped(part.p_offset, part.p_filesz) > file.size)
			dump->warning = TW_DUMP_CUT_SHORT;
	}
	TW_TRY(tw_areas_sort(&dump->areas));
	dump->is_32_bit = !dump->is_physical && header.e_machine == EM_386;
	for (int i = 0; !dump->is_physical && gelf_getphdr(elf, i, &part); i++)
		if (part.p_type == PT_NOTE)
			TW_TRY(take_process_notes(
				dump, tw_reader_at(file, part.p_offset, part.p_filesz)));
	return NULL;
}

static bool detect(struct tw_bytes file)
{
	return tw_is_elf(file) && tw_field(file, offsetof(Elf64_Ehdr, e_type), 2) == ET_CORE;
}

static struct tw_error *read_file(struct tw_dump *dump, struct tw_bytes file)
{
	Elf *elf = tw_elf_open(file);
	struct tw_error *error = read_core(dump, file, elf);
	elf_end(elf);
	return error;
}

const struct tw_dump_format tw_dump_elf = { "core", detect, read_file };
