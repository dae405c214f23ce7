#include "image/elf_symbols.h"

#include "image/plt.h"
#include "isa/isa.h"

// As in perf: one with a size, then not weak, then global, then with fewer underscores in front.
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	size_t underscores = strspn(name, "_");
	return (uint32_t)(symbol->st_size > 0) << 8 | (uint32_t)(binding != STB_WEAK) << 7 |
	       (uint32_t)(binding == STB_GLOBAL) << 6 | (uint32_t)(63 - TW_MIN(underscores, 63));
}

// Arm's mapping symbols are $a, $t, $x and $d, perhaps with a dot and more.
static bool is_mapping_symbol(const char *name)
{
	return name[0] == '$' && name[1] && strchr("atxd", name[1]) && (!name[2] || name[2] == '.');
}

static struct tw_error *add_mark(struct tw_symbols *symbols, uint64_t address, char letter)
{
	enum tw_mode mode = letter == 'x'   ? TW_MODE_AARCH64
			    : letter == 't' ? TW_MODE_THUMB
					    : TW_MODE_A32;
	return TW_PUSH(&symbols->marks, (struct tw_code_mark){ address, mode, letter == 'd' });
}

static struct tw_error *add_symbol(struct tw_symbols *symbols, const struct tw_debug_file *file,
				   int index)
{
	GElf_Sym symbol;
	GElf_Addr address;
	GElf_Word section_index;
	GElf_Shdr section;
	Elf *elf;
	Dwarf_Addr bias;
	const char *name = dwfl_module_getsym_info(file->module, index, &symbol, &address,
						   &section_index, &elf, &bias);
	if (name && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && section_index != SHN_UNDEF)
		TW_TRY(TW_PUSH(&symbols->variables,
			       (struct tw_variable){ address, symbol.st_size, name }));
	if (!name || !*name || !gelf_getshdr(elf_getscn(elf, section_index), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR) || GELF_ST_TYPE(symbol.st_info) == STT_SECTION)
		return NULL;
	enum tw_mode mode = file->image->layout.mode;
	symbols->is_complete |= GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
	if (mode >= TW_MODE_AARCH64 && is_mapping_symbol(name))
		return add_mark(symbols, address, name[1]);
	// The address of a Thumb function is odd.
	if (mode >= TW_MODE_A32 && mode <= TW_MODE_THUMB &&
	    GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE)
		TW_TRY(add_mark(symbols, address &= ~(uint64_t)1, symbol.st_value & 1 ? 't' : 'a'));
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

struct tw_error *tw_elf_symbols_add(struct tw_symbols *symbols, struct tw_debug_file *file)
{
	int count = 0;
	TW_TRY(tw_debug_file_count_symbols(file, &count));
	for (int i = 1; i < count; i++)
		TW_TRY(add_symbol(symbols, file, i));
	Dwarf_Addr bias;
	Elf *elf = dwfl_module_getelf(file->module, &bias);
	return elf && !tw_mode_is_gpu(file->image->layout.mode)
		       ? tw_plt_add(symbols, elf, &file->image->layout)
		       : NULL;
}
