#include "image/pe_names.h"

#include "image/elf_writer.h"

#include "image/decorated.h"

#define CLASS_EXTERNAL 2
#define CLASS_STATIC 3
#define TYPE_FUNCTION 0x20

enum rank {
	RANK_EXPORT,
	RANK_STUB,
	RANK_LABEL,
	RANK_STATIC,
	RANK_EXTERNAL,
};

// The word is either packed unwind data, or the place of the whole record.
static uint64_t measure_arm64(const struct tw_pe *pe, uint32_t word)
{
	struct tw_reader record = tw_pe_from(pe, word);
	return (uint64_t)4 * (word & 3 ? word >> 2 & 0x7ff : tw_reader_u32(&record) & 0x3ffff);
}

struct tw_error *tw_pe_read_functions(const struct tw_image *image, tw_unwind_table *table)
{
	const struct tw_pe *pe = &image->pe;
	struct tw_reader in = tw_pe_directory(pe, TW_PE_FUNCTIONS);
	while (!image->layout.is_32_bit && !in.overrun) {
		uint64_t start = tw_reader_u32(&in), end = tw_reader_u32(&in);
		if (image->layout.mode == TW_MODE_AARCH64)
			end = start + measure_arm64(pe, (uint32_t)end);
		else
			tw_reader_u32(&in);
		if (!in.overrun && start < end)
			TW_TRY(TW_PUSH(table, (struct tw_unwind_entry){ pe->base + start,
									pe->base + end, 0 }));
	}
	TW_SORT_BY(table, start);
	return NULL;
}

struct naming {
	struct tw_symbols *symbols;
	const struct tw_image *image;
	const tw_unwind_table *functions;
	// The place of an import's name, or its ordinal and the place of its library's name, by the
	// place of its slot.
	struct tw_map imports;
};

// No name has a size, so it reaches to the next name or function at most.
static struct tw_error *add_label(const struct naming *naming, uint64_t place, const char *name,
				  enum rank rank)
{
	uint64_t address = naming->image->pe.base + place, end = 0;
	TW_EACH (segment, &naming->image->layout.segments)
		if (segment->executable && address - segment->address < segment->size_bytes)
			end = segment->address + segment->size_bytes;
	if (!end)
		return TW_PUSH(&naming->symbols->variables,
			       (struct tw_variable){ address, 0, name });
	const tw_unwind_table *functions = naming->functions;
	size_t before = TW_RANK(functions, start, address);
	if (before && address < functions->items[before - 1].end)
		end = functions->items[before - 1].end;
	else if (before < functions->count)
		end = TW_MIN(end, functions->items[before].start);
	return TW_PUSH(&naming->symbols->entries,
		       (struct tw_symbol_entry){ address, end, .name = name, .rank = rank,
						 .is_label = true,
						 .is_exported = rank == RANK_EXPORT });
}

static struct tw_error *add_coff_symbol(const struct naming *naming, struct tw_reader *in)
{
	const struct tw_pe *pe = &naming->image->pe;
	struct tw_arena *arena = &naming->symbols->arena;
	const char *name = (const char *)tw_reader_take(in, 8);
	uint64_t value = tw_reader_u32(in);
	uint16_t number = tw_reader_u16(in), type = tw_reader_u16(in);
	uint64_t class = tw_reader_number(in, 1);
	tw_reader_take(in, tw_reader_number(in, 1) * TW_COFF_SYMBOL_BYTES);
	struct tw_pe_section section;
	if (in->overrun || (class != CLASS_EXTERNAL && class != CLASS_STATIC) || !number ||
	    !tw_pe_section(pe, number - 1u, &section))
		return NULL;
	struct tw_reader text = tw_reader_of(pe->strings);
	tw_reader_take(&text, tw_load(name + 4, 4));
	name = *name ? tw_arena_text(arena, name, strnlen(name, 8)) : tw_reader_string(&text);
	TW_NEED(name);
	if (!*name || *name == '.')
		return NULL;
	if (naming->image->layout.is_32_bit)
		TW_NEED(name = tw_undecorate_x86(arena, name));
	naming->symbols->is_complete = true;
	return add_label(naming, section.place + value, name,
			 type != TYPE_FUNCTION   ? RANK_LABEL
			 : class == CLASS_STATIC ? RANK_STATIC
						 : RANK_EXTERNAL);
}

static const char *text_at(const struct tw_pe *pe, uint64_t place)
{
	struct tw_reader in = tw_pe_from(pe, place);
	return tw_reader_string(&in);
}

static struct tw_error *add_exports(const struct naming *naming)
{
	const struct tw_pe *pe = &naming->image->pe;
	struct tw_reader in = tw_pe_directory(pe, TW_PE_EXPORTS);
	tw_reader_take(&in, 16);
	uint32_t first = tw_reader_u32(&in), count = tw_reader_u32(&in), left = tw_reader_u32(&in);
	struct tw_reader places = tw_pe_from(pe, tw_reader_u32(&in));
	struct tw_reader names = tw_pe_from(pe, tw_reader_u32(&in));
	struct tw_reader ordinals = tw_pe_from(pe, tw_reader_u32(&in));
	count = TW_MIN(count, UINT16_MAX + 1u);
	TW_AUTO_FREE uint32_t *named = calloc(count + 1, sizeof *named);
	TW_NEED(named);
	for (; left && !names.overrun && !ordinals.overrun; left--) {
		uint16_t index = tw_reader_u16(&ordinals);
		uint32_t place = tw_reader_u32(&names);
		if (index < count && !named[index])
			named[index] = place;
	}
	for (uint32_t i = 0; i < count && !in.overrun; i++) {
		uint32_t place = tw_reader_u32(&places);
		// One that points into the directory is forwarded to another library.
		if (!place || place - pe->directories[TW_PE_EXPORTS].place <
				      pe->directories[TW_PE_EXPORTS].size_bytes)
			continue;
		const char *name = named[i] ? text_at(pe, named[i]) : "";
		if (!*name)
			TW_NEED(name = tw_arena_format(&naming->symbols->arena, "Ordinal%" PRIu32,
						       first + i));
		TW_TRY(add_label(naming, place, name, RANK_EXPORT));
	}
	return NULL;
}

static struct tw_error *list_imports(struct naming *naming)
{
	const struct tw_pe *pe = &naming->image->pe;
	size_t word = naming->image->layout.is_32_bit ? 4 : 8;
	for (struct tw_reader in = tw_pe_directory(pe, TW_PE_IMPORTS);;) {
		uint32_t table = tw_reader_u32(&in);
		tw_reader_take(&in, 12);
		uint64_t slot = tw_reader_u32(&in);
		if (!slot)
			return NULL;
		struct tw_reader entries = tw_pe_from(pe, table ? table : slot);
		for (uint64_t entry; (entry = tw_reader_number(&entries, word)) &&
				     !tw_map_get(&naming->imports, slot, 0);
		     slot += word)
			TW_TRY(tw_map_set(&naming->imports, slot, 0,
					  (uint32_t)(entry | entry >> 63 << 31) |
						  !(uint32_t)entry));
	}
}

// The place of the slot that a stub at `place` would jump through, or 0.
static uint64_t find_slot(const struct tw_image *image, uint64_t place, uint64_t *size_bytes)
{
	struct tw_reader in = tw_pe_from(&image->pe, place);
	if (image->layout.mode != TW_MODE_AARCH64) {
		*size_bytes = 6;
		if (tw_reader_u16(&in) != 0x25ff)
			return 0;
		uint32_t operand = tw_reader_u32(&in);
		return (uint32_t)(operand + (image->layout.is_32_bit ? -image->pe.relocated_base
								     : place + *size_bytes));
	}
	// adrp x16, PAGE; ldr x16, [x16, OFFSET]; br x16
	uint32_t page = tw_reader_u32(&in), load = tw_reader_u32(&in);
	*size_bytes = 12;
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400210 ||
	    tw_reader_u32(&in) != 0xd61f0200)
		return 0;
	return (uint32_t)((place & ~(TW_PAGE_BYTES - 1)) +
			  (((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3)) << 12) +
			  ((load >> 10 & 0xfff) << 3));
}

static struct tw_error *add_stub(const struct naming *naming, uint64_t place)
{
	const struct tw_pe *pe = &naming->image->pe;
	uint64_t size, slot = find_slot(naming->image, place, &size), address = pe->base + place;
	uint32_t import = slot ? tw_map_get(&naming->imports, slot, 0) : 0;
	// A compiler's own jump through a slot has a REX prefix, or lies in a function.
	if (!import || tw_unwind_find(naming->functions, address) ||
	    (naming->image->layout.mode == TW_MODE_X86_64 && place &&
	     pe->loaded.data[place - 1] == 0x48))
		return NULL;
	struct tw_arena *arena = &naming->symbols->arena;
	const char *name = import >> 31
				   ? tw_arena_format(arena, "Ordinal%u@import", import & UINT16_MAX)
				   : tw_arena_format(arena, "%s@import", text_at(pe, import + 2));
	TW_NEED(name);
	return TW_PUSH(&naming->symbols->entries,
		       (struct tw_symbol_entry){ address, address + size, .name = name,
						 .rank = RANK_STUB });
}

static struct tw_error *add_stubs(struct naming *naming)
{
	struct tw_bytes all = naming->image->pe.loaded;
	bool is_arm = naming->image->layout.mode == TW_MODE_AARCH64;
	TW_TRY(list_imports(naming));
	struct tw_pe_section section;
	for (size_t i = 0; tw_pe_section(&naming->image->pe, i, &section); i++) {
		// What the file does not hold is zeros.
		uint64_t end = TW_MIN(section.place + section.stored.size, all.size);
		for (uint64_t place = section.place;
		     section.is_code && section.stored.data && place < end; place += is_arm ? 4 : 1)
			if (is_arm || all.data[place] == 0xff)
				TW_TRY(add_stub(naming, place));
	}
	return NULL;
}

static void deinit_naming(struct naming *naming)
{
	tw_map_deinit(&naming->imports);
}

struct tw_error *tw_pe_add_symbols(struct tw_symbols *symbols, const struct tw_image *image,
				   const tw_unwind_table *functions)
{
	TW_CLEANUP(deinit_naming) struct naming naming = { symbols, image, functions, { 0 } };
	for (struct tw_reader in = tw_reader_of(image->pe.symbols);
	     tw_reader_left(&in) && !in.overrun;)
		TW_TRY(add_coff_symbol(&naming, &in));
	TW_TRY(add_exports(&naming));
	return add_stubs(&naming);
}

struct tw_error *tw_pe_wrap_dwarf(const struct tw_image *image, struct tw_buffer *out)
{
	struct tw_elf_parts parts = { .machine = EM_X86_64 };
	struct tw_pe_section sections[TW_ELF_MAX_SECTIONS + 1], *next = sections;
	for (size_t i = 0; tw_pe_section(&image->pe, i, next); i++, next = sections + parts.count)
		if (tw_starts_with(next->name, ".debug_") && next->stored.data)
			tw_elf_add_section(&parts,
					   (struct tw_elf_section){ next->name, next->stored,
								    .type = SHT_PROGBITS });
	return parts.count ? tw_elf_write(&parts, out) : NULL;
}
