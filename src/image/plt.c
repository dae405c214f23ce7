#include "image/plt.h"

#include "base/map.h"

#define PLT_ENTRY_BYTES 16

struct plt;

// What a machine's stubs and relocations are like.
struct plt_kind {
	unsigned jump_slot, data_slot, resolved_slot;
	// The slot that the stub at `address` jumps through, or 0 if there is no stub. It may set
	// `size_bytes`, which starts as that of the section's entries.
	uint64_t (*find_slot)(const struct plt *plt, struct tw_reader in, uint64_t address,
			      uint64_t *size_bytes);
};

struct plt {
	struct tw_symbols *symbols;
	Elf *elf;
	const struct plt_kind *kind;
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
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		const char *name = NULL;
		GElf_Sym symbol;
		if (type == plt->kind->jump_slot || type == plt->kind->data_slot) {
			if (gelf_getshdr(table, &table_header) &&
			    gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
				name = elf_strptr(plt->elf, table_header.sh_link, symbol.st_name);
		} else if (type == plt->kind->resolved_slot) {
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

// [endbr] [bnd] jmp [slot]
static uint64_t find_x86_slot(const struct plt *plt, struct tw_reader in, uint64_t address,
			      uint64_t *size_bytes)
{
	*size_bytes = *size_bytes == 8 ? 8 : PLT_ENTRY_BYTES;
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

// [bti c] adrp x16, page; ldr x17, [x16, offset]; add; br
static uint64_t find_a64_slot(const struct plt *plt, struct tw_reader in, uint64_t address,
			      uint64_t *size_bytes)
{
	(void)plt;
	uint32_t page = tw_reader_u32(&in);
	uint64_t lead = page == 0xd503245f ? 4 : 0;
	page = lead ? tw_reader_u32(&in) : page;
	uint32_t load = tw_reader_u32(&in);
	bool is_stub = (page & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211;
	uint64_t pages = ((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3)) ^ 0x100000;
	*size_bytes = is_stub ? lead + PLT_ENTRY_BYTES : 4;
	return is_stub ? ((address + lead) / TW_PAGE_BYTES + pages - 0x100000) * TW_PAGE_BYTES +
				 (uint64_t)8 * (load >> 10 & 0xfff)
		       : 0;
}

// add ip, pc, high; add ip, ip, middle; ldr pc, [ip, low]!
static uint64_t find_a32_slot(const struct plt *plt, struct tw_reader in, uint64_t address,
			      uint64_t *size_bytes)
{
	(void)plt;
	uint32_t high = tw_reader_u32(&in), middle = tw_reader_u32(&in), low = tw_reader_u32(&in);
	bool is_stub = high >> 8 == 0xe28fc6 && middle >> 8 == 0xe28cca && low >> 12 == 0xe5bcf;
	*size_bytes = is_stub ? 12 : 4;
	return is_stub ? address + 8 + ((high & 0xff) << 20 | (middle & 0xff) << 12 | (low & 0xfff))
		       : 0;
}

static struct tw_error *add_stubs(struct plt *plt, Elf_Scn *section, const GElf_Shdr *header,
				  const char *section_name)
{
	const Elf_Data *data = elf_getdata(section, NULL);
	if (!data || !data->d_buf)
		return NULL;
	struct tw_bytes code = { data->d_buf, data->d_size };
	for (uint64_t offset = 0, size; offset < code.size; offset += size) {
		uint64_t address = header->sh_addr + offset;
		size = header->sh_entsize;
		uint32_t slot = tw_map_get(
			&plt->slots,
			plt->kind->find_slot(plt, tw_reader_at(code, offset, code.size - offset),
					     address, &size),
			0);
		if (size > code.size - offset)
			break;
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

struct tw_error *tw_plt_add(struct tw_symbols *symbols, Elf *elf, const struct tw_layout *facts)
{
	// i386 has the first two numbers of x86-64.
	static const struct plt_kind x86 = { R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT,
					     R_X86_64_IRELATIVE, find_x86_slot },
				     a64 = { R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT,
					     R_AARCH64_IRELATIVE, find_a64_slot },
				     a32 = { R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE,
					     find_a32_slot };
	static const struct plt_kind *const kinds[] = { [TW_MODE_X86_64] = &x86,
							[TW_MODE_X86_32] = &x86,
							[TW_MODE_AARCH64] = &a64,
							[TW_MODE_A32] = &a32,
							[TW_MODE_THUMB] = &a32 };
	TW_CLEANUP(deinit_plt)
	struct plt plt = { symbols, elf, kinds[facts->mode], .is_32_bit = facts->is_32_bit };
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
