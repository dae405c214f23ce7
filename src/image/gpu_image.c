// The compiler's DWARF has two faults, which are mended here. It calls the program's source by a
// number. And it takes a subroutine to start before the instructions that end the kernel. Nor
// does it know that the hardware may skip the kernel's first instructions.
#include "image/gpu_image.h"

#include "image/elf.h"
#include "image/elf_writer.h"
#include "image/lines.h"
#include "isa/gpu.h"

#include <dwarf.h>

// The kernel itself, or one of its subroutines.
struct function {
	uint64_t start;
	// Where the DWARF has it start.
	uint64_t stated_start;
	const char *name;
};

struct making {
	const struct tw_gpu_debug *debug;
	TW_VEC(struct function) functions;
	// The DWARF is changed in place, in this copy.
	struct tw_buffer copy;
	Elf *elf;
	Dwarf *dwarf;
	struct tw_buffer lines, symbols, names, source;
};

static void deinit_making(struct making *making)
{
	struct tw_buffer *const buffers[] = { &making->copy, &making->lines, &making->symbols,
					      &making->names, &making->source };
	dwarf_end(making->dwarf);
	elf_end(making->elf);
	for (size_t i = 0; i < TW_COUNT(buffers); i++)
		tw_buffer_deinit(buffers[i]);
	free(making->functions.items);
}

static struct tw_error *find_functions(struct making *making, enum tw_mode mode,
				       struct tw_bytes code, uint64_t entry)
{
	TW_CLEANUP(tw_map_deinit) struct tw_map seen = { 0 };
	struct tw_insn insn;
	TW_TRY(TW_PUSH(&making->functions, (struct function){ .start = entry }));
	for (size_t at = 0; tw_gpu_decode(mode, (struct tw_bytes){ code.data + at, code.size - at },
					  at, &insn) == TW_INSN_DECODED;
	     at += insn.size_bytes) {
		if (insn.kind != TW_INSN_CALL || insn.target <= entry || insn.target >= code.size ||
		    tw_map_get(&seen, insn.target, 0))
			continue;
		TW_TRY(tw_map_set(&seen, insn.target, 0, 1));
		TW_TRY(TW_PUSH(&making->functions,
			       (struct function){ insn.target, insn.target, NULL }));
	}
	TW_SORT_BY(&making->functions, start);
	return NULL;
}

// Only within the copy: libdw keeps a compressed section elsewhere.
static void patch(struct making *making, Dwarf_Die *die, unsigned name, unsigned form,
		  uint64_t value)
{
	Dwarf_Attribute attribute;
	size_t size = form == DW_FORM_addr ? 8 : 4;
	if (dwarf_attr(die, name, &attribute) && attribute.form == form &&
	    (uintptr_t)attribute.valp - (uintptr_t)making->copy.data < making->copy.size - size)
		memcpy(attribute.valp, &value, size);
}

static void match_subroutines(struct making *making, Dwarf_Die *unit)
{
	Dwarf_Die die;
	for (int missing = dwarf_child(unit, &die); !missing;
	     missing = dwarf_siblingof(&die, &die)) {
		Dwarf_Addr low, high;
		if (dwarf_tag(&die) != DW_TAG_subprogram || dwarf_lowpc(&die, &low) || !low ||
		    dwarf_highpc(&die, &high))
			continue;
		size_t next = TW_RANK(&making->functions, start, low - 1);
		if (next == making->functions.count || making->functions.items[next].start >= high)
			continue;
		struct function *function = &making->functions.items[next];
		*function = (struct function){ function->start, low, dwarf_diename(&die) };
	}
}

static uint64_t true_address(const struct making *making, uint64_t stated)
{
	size_t next = TW_RANK(&making->functions, start, stated);
	const struct function *function = making->functions.items + next;
	return next < making->functions.count && stated >= function->stated_start ? function->start
										  : stated;
}

static void move_subroutines(struct making *making, Dwarf_Die *unit)
{
	static const unsigned ends[] = { DW_AT_low_pc, DW_AT_high_pc };
	Dwarf_Die die;
	for (int missing = dwarf_child(unit, &die); !missing;
	     missing = dwarf_siblingof(&die, &die)) {
		for (size_t i = 0; dwarf_tag(&die) == DW_TAG_subprogram && i < TW_COUNT(ends);
		     i++) {
			Dwarf_Attribute attribute;
			Dwarf_Addr stated;
			if (!dwarf_formaddr(dwarf_attr(&die, ends[i], &attribute), &stated))
				patch(making, &die, ends[i], DW_FORM_addr,
				      true_address(making, stated));
		}
	}
}

// Five bytes of LEB128 hold any number of 32 bits, with a sign or without.
static void put_operation(struct tw_buffer *out, uint8_t opcode, int64_t operand)
{
	tw_buffer_number(out, opcode, 1);
	for (unsigned i = 0; i < 5; i++)
		tw_buffer_number(out, ((uint64_t)operand >> 7 * i & 127) | (i < 4 ? 128 : 0), 1);
}

static void put_files(struct making *making, Dwarf_Files *files, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		const char *path = dwarf_filesrc(files, i, NULL, NULL);
		const char *name = tw_base_name(path = path && *path ? path : "?");
		bool is_numbered = !name[strspn(name, "0123456789")];
		tw_buffer_string(&making->lines, is_numbered && making->debug->text.size
							 ? making->debug->path
							 : path);
		tw_buffer_fill(&making->lines, 0, 3);
	}
	tw_buffer_fill(&making->lines, 0, 1);
}

static void put_rows(struct making *making, Dwarf_Lines *rows, size_t count)
{
	struct tw_buffer *out = &making->lines;
	struct tw_row first = { .line = 1, .is_statement = true }, last = first;
	for (size_t i = 0; i < count; i++) {
		struct tw_row row = tw_lines_row(rows, i);
		Dwarf_Files *files;
		size_t file = 0;
		dwarf_line_file(dwarf_onesrcline(rows, i), &files, &file);
		if (row.address && row.address < making->functions.items->start &&
		    !row.ends_sequence)
			continue;
		uint64_t address = true_address(making, row.address);
		// The row that was at the true start may not be a statement, and would hide those
		// that move there.
		row.is_statement |=
			i && address == last.address && row.line == last.line && last.is_statement;
		row.address = address;
		tw_buffer_add(out, (uint8_t[]){ 0, 9, DW_LNE_set_address }, 3);
		tw_buffer_number(out, row.address, 8);
		put_operation(out, DW_LNS_set_file, (uint32_t)file);
		put_operation(out, DW_LNS_advance_line, (int64_t)row.line - last.line);
		tw_buffer_fill(out, DW_LNS_negate_stmt, row.is_statement != last.is_statement);
		tw_buffer_fill(out, DW_LNS_set_prologue_end, row.ends_prologue);
		if (row.ends_sequence)
			tw_buffer_add(out, (uint8_t[]){ 0, 1, DW_LNE_end_sequence }, 3);
		else
			tw_buffer_fill(out, DW_LNS_copy, 1);
		last = row.ends_sequence ? first : row;
	}
}

// A length of 32 bits that counts from its own end to that of the buffer.
static void settle_length(struct tw_buffer *out, size_t place)
{
	uint32_t length = (uint32_t)(out->size - place - sizeof length);
	if (!out->failed)
		memcpy(out->data + place, &length, sizeof length);
}

static void rewrite_lines(struct making *making, Dwarf_Die *unit)
{
	// Version 4, and then the sizes of the operations and of their operands, and no folders.
	static const uint8_t header[] = { 0,  0, 0, 0, 4, 0, 0, 0, 0, 0, 1, 1, 1, 0, 1,
					  13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0 };
	Dwarf_Files *files;
	Dwarf_Lines *rows;
	size_t file_count, row_count, start = making->lines.size;
	if (dwarf_getsrcfiles(unit, &files, &file_count) ||
	    dwarf_getsrclines(unit, &rows, &row_count))
		file_count = row_count = 0, files = NULL, rows = NULL;
	tw_buffer_add(&making->lines, header, sizeof header);
	put_files(making, files, file_count);
	settle_length(&making->lines, start + 6);
	put_rows(making, rows, row_count);
	settle_length(&making->lines, start);
	patch(making, unit, DW_AT_stmt_list, DW_FORM_sec_offset, start);
}

static void add_dwarf(struct making *making, struct tw_elf_parts *parts)
{
	const struct tw_gpu_debug *debug = making->debug;
	Dwarf_Die unit;
	GElf_Shdr header;
	tw_buffer_add(&making->copy, debug->elf.data, debug->elf.size);
	if (!tw_is_elf(tw_buffer_bytes(&making->copy)) ||
	    !(making->elf = tw_elf_open(tw_buffer_bytes(&making->copy))) ||
	    !(making->dwarf = dwarf_begin_elf(making->elf, DWARF_C_READ, NULL)))
		return;
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(making->dwarf, at, &at, NULL, NULL, &unit, NULL);) {
		match_subroutines(making, &unit);
		move_subroutines(making, &unit);
		rewrite_lines(making, &unit);
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(making->elf, section));) {
		const char *name = tw_elf_section_name(making->elf, section, &header);
		struct tw_reader in =
			tw_reader_at(tw_buffer_bytes(&making->copy), name ? header.sh_offset : 0,
				     name ? header.sh_size : 0);
		struct tw_bytes bytes = tw_reader_rest(in);
		if (name && tw_starts_with(name, ".debug_") && !in.overrun)
			tw_elf_add_section(parts, (struct tw_elf_section){
							  name,
							  strcmp(name, ".debug_line")
								  ? bytes
								  : tw_buffer_bytes(&making->lines),
							  .type = SHT_PROGBITS });
	}
	if (!debug->text.size)
		return;
	tw_buffer_string(&making->source, debug->path);
	tw_buffer_add(&making->source, debug->text.data, debug->text.size);
	tw_elf_add_section(parts, (struct tw_elf_section){ TW_SOURCE_SECTION,
							   tw_buffer_bytes(&making->source),
							   .type = SHT_PROGBITS });
}

static void list_symbols(struct making *making, const char *kernel, uint64_t code_bytes)
{
	const struct function *last = &making->functions.items[making->functions.count - 1];
	tw_buffer_fill(&making->symbols, 0, sizeof(Elf64_Sym));
	tw_buffer_string(&making->names, "");
	TW_EACH (function, &making->functions) {
		Elf64_Sym symbol = { (Elf64_Word)making->names.size,
				     ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				     .st_shndx = TW_ELF_FIRST_SECTION, function->start,
				     (function == last ? code_bytes : function[1].start) -
					     function->start };
		tw_buffer_add(&making->symbols, &symbol, sizeof symbol);
		tw_buffer_text(&making->names, function->name ? function->name : kernel);
		if (function != making->functions.items && !function->name)
			tw_buffer_format(&making->names, "_sub_%" PRIx64, function->start);
		tw_buffer_string(&making->names, "");
	}
}

struct tw_error *tw_gpu_image_make(const char *name, enum tw_mode mode, struct tw_bytes code,
				   uint64_t entry, const struct tw_gpu_debug *debug,
				   struct tw_buffer *out)
{
	TW_CLEANUP(deinit_making) struct making making = { .debug = debug };
	struct tw_elf_parts parts = {
		EM_INTELGT, mode, 3, { { ".text", code, SHT_PROGBITS, true } }
	};
	TW_TRY(find_functions(&making, mode, code, entry < code.size ? entry : 0));
	add_dwarf(&making, &parts);
	list_symbols(&making, name, code.size);
	parts.sections[1] = (struct tw_elf_section){ ".symtab", tw_buffer_bytes(&making.symbols),
						     .type = SHT_SYMTAB };
	parts.sections[2] = (struct tw_elf_section){ ".strtab", tw_buffer_bytes(&making.names),
						     .type = SHT_STRTAB };
	TW_NEED(!making.copy.failed && !making.lines.failed && !making.symbols.failed &&
		!making.names.failed && !making.source.failed);
	return tw_elf_write(&parts, out);
}

struct tw_bytes tw_gpu_image_source(struct tw_bytes image, const char *path)
{
	Elf *elf = tw_is_elf(image) ? tw_elf_open(image) : NULL;
	struct tw_bytes text = { 0 };
	size_t size = strlen(path) + 1;
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = tw_elf_section_name(elf, section, &header);
		if (!name || strcmp(name, TW_SOURCE_SECTION) != 0)
			continue;
		struct tw_reader in = tw_reader_at(image, header.sh_offset, header.sh_size);
		const uint8_t *own = tw_reader_take(&in, size);
		if (own && !memcmp(own, path, size))
			text = (struct tw_bytes){ own + size, header.sh_size - size };
	}
	elf_end(elf);
	return text;
}
