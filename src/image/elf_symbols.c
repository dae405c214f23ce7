#include "image/elf_symbols.h"

#define PLT_ENTRY_BYTES 16

// As in perf: one with a size, then not weak, then global, then with fewer underscores in front.
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	size_t underscores = strspn(name, "_");
	return (uint32_t)(symbol->st_size > 0) << 8 | (uint32_t)(binding != STB_WEAK) << 7 |
	       (uint32_t)(binding == STB_GLOBAL) << 6 | (uint32_t)(63 - TW_MIN(underscores, 63));
}

static struct tw_error *add_symbol(struct tw_symbols *symbols, Dwfl_Module *module, int index)
{
	GElf_Sym symbol;
	GElf_Addr address;
	GElf_Word section_index;
	GElf_Shdr section;
	Elf *elf;
	Dwarf_Addr bias;
	const char *name = dwfl_module_getsym_info(module, index, &symbol, &address, &section_index,
						   &elf, &bias);
	if (!name || !*name || !gelf_getshdr(elf_getscn(elf, section_index), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) || GELF_ST_TYPE(symbol.st_info) == STT_SECTION)
		return NULL;
	// A symbol table spells out versions, as in memcpy@@GLIBC_2.14.
	const char *version = strchr(name, '@');
	if (version && version != name)
		TW_NEED(name = tw_arena_text(&symbols->arena, name, (size_t)(version - name)));
	return TW_PUSH(&symbols->entries,
		       (struct tw_symbol_entry){
			       .address = address,
			       .end = symbol.st_size ? tw_add_clamped(address, symbol.st_size)
						     : section.sh_addr + bias + section.sh_size,
			       .name = name,
			       .rank = rank_of(&symbol, name),
			       .is_label = !symbol.st_size,
			       .is_exported = GELF_ST_BIND(symbol.st_info) != STB_LOCAL,
			       .is_resolver = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
		       });
}

struct plt {
	struct tw_symbols *symbols;
	Elf *elf;
	bool is_32_bit, is_sorted;
	// What 32-bit position-independent stubs add to their operand.
	uint64_t table_address;
	// The address of a slot in the global offset table to one more than an index in `names`.
	struct tw_map slots;
	TW_VEC(const char *) names;
};

static void deinit_plt(struct plt *plt)
{
	tw_map_deinit(&plt->slots);
	free(plt->names.items);
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;
	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*out = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static struct tw_error *note_slots(struct plt *plt, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Scn *table = elf_getscn(plt->elf, header->sh_link);
	Elf_Data *data = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
	GElf_Shdr table_header;
	GElf_Rela relocation;
	for (int i = 0; data && read_relocation(data, i, &relocation); i++) {
		// x86-64 and i386 agree on the first two numbers.
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		const char *name = NULL;
		GElf_Sym symbol;
		if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) {
			if (gelf_getshdr(table, &table_header) &&
			    gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
				name = elf_strptr(plt->elf, table_header.sh_link, symbol.st_name);
		} else if (type == R_X86_64_IRELATIVE) {
			// The stub of an indirect function is named after its resolver.
			if (!plt->is_sorted)
				tw_symbols_sort(plt->symbols);
			plt->is_sorted = true;
			const struct tw_symbol_entry *resolver =
				tw_symbols_find(plt->symbols, (uint64_t)relocation.r_addend, false);
			name = resolver ? resolver->name : NULL;
		}
		if (name && *name) {
			TW_TRY(TW_PUSH(&plt->names, name));
			TW_TRY(tw_map_set(&plt->slots, relocation.r_offset, 0,
					  (uint32_t)plt->names.count));
		}
	}
	return NULL;
}

// The slot that a stub jumps through: [endbr] [bnd] jmp [slot]. 0 if it is no such stub.
static uint64_t slot_of(const struct plt *plt, struct tw_reader in, uint64_t address)
{
	const uint8_t *start = in.at;
	if (tw_reader_left(&in) >= 4 && !memcmp(in.at, "\xf3\x0f\x1e", 3))
		tw_reader_take(&in, 4);
	if (tw_reader_left(&in) && *in.at == 0xf2)
		tw_reader_take(&in, 1);
	uint16_t opcode = tw_reader_u16(&in);
	uint64_t operand = (uint64_t)(int32_t)tw_reader_u32(&in);
	if (opcode == 0x25ff)
		return plt->is_32_bit ? (uint32_t)operand
				      : address + (uint64_t)(in.at - start) + operand;
	return opcode == 0xa3ff ? plt->table_address + operand : 0;
}

static struct tw_error *add_stubs(struct plt *plt, Elf_Scn *section, const GElf_Shdr *header,
				  const char *section_name)
{
	const Elf_Data *data = elf_getdata(section, NULL);
	if (!data || !data->d_buf)
		return NULL;
	uint64_t size = header->sh_entsize == 8 ? 8 : PLT_ENTRY_BYTES;
	struct tw_bytes code = { data->d_buf, data->d_size };
	for (uint64_t offset = 0; offset + size <= code.size; offset += size) {
		uint64_t address = header->sh_addr + offset;
		uint32_t slot = tw_map_get(
			&plt->slots, slot_of(plt, tw_reader_at(code, offset, size), address), 0);
		const char *name = slot ? tw_arena_format(&plt->symbols->arena, "%s@plt",
							  plt->names.items[slot - 1])
					: section_name;
		TW_NEED(name);
		TW_TRY(TW_PUSH(&plt->symbols->entries,
			       (struct tw_symbol_entry){
				       .address = address, .end = address + size, .name = name }));
	}
	return NULL;
}

static struct tw_error *add_plt(struct tw_symbols *symbols, Elf *elf, bool is_32_bit)
{
	TW_CLEANUP(deinit_plt)
	struct plt plt = { .symbols = symbols, .elf = elf, .is_32_bit = is_32_bit };
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = tw_elf_section_name(elf, section, &header);
		if (name && (header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
		    (header.sh_flags & SHF_ALLOC))
			TW_TRY(note_slots(&plt, section, &header));
		if (name &&
		    (!strcmp(name, ".got.plt") || (!strcmp(name, ".got") && !plt.table_address)))
			plt.table_address = header.sh_addr;
	}
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = tw_elf_section_name(elf, section, &header);
		if (name && (tw_starts_with(name, ".plt") || !strcmp(name, ".iplt")))
			TW_TRY(add_stubs(&plt, section, &header, name));
	}
	return NULL;
}

struct tw_error *tw_elf_symbols_add(struct tw_symbols *symbols, const struct tw_debug_file *file)
{
	for (int i = 1, count = dwfl_module_getsymtab(file->module); i < count; i++)
		TW_TRY(add_symbol(symbols, file->module, i));
	Dwarf_Addr bias;
	Elf *elf = dwfl_module_getelf(file->module, &bias);
	return elf ? add_plt(symbols, elf, file->image->elf.is_32_bit) : NULL;
}
