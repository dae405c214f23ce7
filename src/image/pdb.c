// The layouts are those of LLVM's "The PDB File Format", and of Microsoft's cvinfo.h.
#include "image/pdb.h"

#include "image/decorated.h"
#include "image/pe.h"

#define DBI_HEADER_BYTES 64
#define CONTRIBUTIONS_V2 0xf13151e4
#define PUBLICS_HEADER_BYTES 28
#define S_PUB32 0x110e
// Identical functions that the linker has folded share an address.
#define MAX_ALIASES 64

// Of the streams that end the DBI stream's list.
enum {
	EXTRA_REORDERING = 3,
	EXTRA_SECTIONS = 5,
};

static uint32_t find_named_stream(struct tw_reader in, const char *wanted)
{
	struct tw_reader names = tw_reader_part(&in, tw_reader_u32(&in));
	uint32_t count = tw_reader_u32(&in);
	tw_reader_u32(&in);
	for (int bitmap = 0; bitmap < 2; bitmap++)
		tw_reader_take(&in, (uint64_t)tw_reader_u32(&in) * 4);
	while (count-- && !in.overrun) {
		struct tw_reader name = names;
		tw_reader_take(&name, tw_reader_u32(&in));
		uint32_t stream = tw_reader_u32(&in);
		if (!strcmp(tw_reader_string(&name), wanted))
			return stream;
	}
	return TW_NO_STREAM;
}

static uint32_t dbi_number(const struct tw_pdb *pdb, uint64_t offset, size_t size)
{
	return (uint32_t)tw_msf_number(&pdb->msf, TW_PDB_DBI_STREAM, offset, size);
}

static struct tw_reader read_whole(struct tw_pdb *pdb, uint32_t stream)
{
	return tw_msf_read(&pdb->msf, stream, 0, tw_msf_size(&pdb->msf, stream));
}

static uint32_t extra_stream(const struct tw_pdb *pdb, uint64_t index)
{
	// The sizes of the parts that come before the list.
	static const uint8_t sizes_at[] = { 24, 28, 32, 36, 40, 52 };
	uint64_t list = DBI_HEADER_BYTES;
	for (size_t i = 0; i < sizeof sizes_at; i++)
		list += dbi_number(pdb, sizes_at[i], 4);
	return index < dbi_number(pdb, 48, 4) / 2 ? dbi_number(pdb, list + index * 2, 2)
						  : TW_NO_STREAM;
}

struct tw_error *tw_pdb_init(struct tw_pdb *pdb, const char *path, uint64_t base)
{
	TW_TRY(tw_msf_init(&pdb->msf, path));
	struct tw_reader info = read_whole(pdb, TW_PDB_INFO_STREAM);
	tw_reader_take(&info, 12);
	const uint8_t *guid = tw_reader_take(&info, 16);
	if (!guid || dbi_number(pdb, 0, 4) != UINT32_MAX)
		return tw_error_new(TW_ERR_FORMAT, "%s is damaged, or is not the linker's PDB",
				    path);
	// Tools that add to a PDB raise the age in its first stream, but not this one.
	pdb->id = tw_pdb_id(guid, dbi_number(pdb, 8, 4));
	pdb->name_stream = find_named_stream(info, "/names");
	pdb->base = base;
	pdb->public_stream = (uint16_t)dbi_number(pdb, 16, 2);
	pdb->record_stream = (uint16_t)dbi_number(pdb, 20, 2);
	pdb->module_bytes = dbi_number(pdb, 24, 4);
	pdb->is_32_bit = dbi_number(pdb, 58, 2) == TW_PE_MACHINE_X86;
	pdb->contributions_at = DBI_HEADER_BYTES + (uint64_t)pdb->module_bytes + 4;
	pdb->contribution_bytes =
		dbi_number(pdb, pdb->contributions_at - 4, 4) == CONTRIBUTIONS_V2 ? 32 : 28;
	pdb->contribution_count =
		TW_MIN(dbi_number(pdb, 28, 4), tw_msf_size(&pdb->msf, TW_PDB_DBI_STREAM)) /
		pdb->contribution_bytes;
	struct tw_reader sections = read_whole(pdb, extra_stream(pdb, EXTRA_SECTIONS));
	pdb->sections = tw_reader_rest(sections);
	if (tw_msf_size(&pdb->msf, extra_stream(pdb, EXTRA_REORDERING)))
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "%s is of an image that was rearranged after linking (OMAP), "
				    "which is not read",
				    path);
	return NULL;
}

void tw_pdb_deinit(struct tw_pdb *pdb)
{
	TW_EACH (module, &pdb->modules) {
		free(module->procedures.items);
		free(module->rows.items);
		free(module->call_rows.items);
		free(module->calls.items);
	}
	free(pdb->modules.items);
	free(pdb->made.items);
	tw_map_deinit(&pdb->made_numbers);
	tw_arena_deinit(&pdb->arena);
	tw_msf_deinit(&pdb->msf);
	*pdb = (struct tw_pdb){ 0 };
}

void *tw_pdb_recall(const struct tw_pdb *pdb, enum tw_pdb_made kind, uint64_t number)
{
	uint32_t found = tw_map_get(&pdb->made_numbers, number, kind);
	return found ? pdb->made.items[found - 1] : NULL;
}

struct tw_error *tw_pdb_keep(struct tw_pdb *pdb, enum tw_pdb_made kind, uint64_t number,
			     const void *made)
{
	TW_NEED(made && !pdb->msf.failed);
	TW_TRY(TW_PUSH(&pdb->made, (void *)made));
	return tw_map_set(&pdb->made_numbers, number, kind, (uint32_t)pdb->made.count);
}

static uint32_t section_field(const struct tw_pdb *pdb, uint32_t section, size_t offset)
{
	struct tw_reader in = tw_reader_at(
		pdb->sections, (uint64_t)(section - 1) * TW_PE_SECTION_BYTES + offset, 4);
	return tw_reader_u32(&in);
}

uint64_t tw_pdb_address(const struct tw_pdb *pdb, uint32_t section, uint32_t offset)
{
	uint32_t place = section_field(pdb, section, 12);
	return place ? pdb->base + place + offset : 0;
}

struct tw_pdb_contribution tw_pdb_contribution(const struct tw_pdb *pdb, uint64_t index)
{
	uint64_t at = pdb->contributions_at + index * pdb->contribution_bytes;
	uint64_t start = tw_pdb_address(pdb, dbi_number(pdb, at, 2), dbi_number(pdb, at + 4, 4));
	return (struct tw_pdb_contribution){ start, start ? start + dbi_number(pdb, at + 8, 4) : 0,
					     (uint16_t)dbi_number(pdb, at + 16, 2) };
}

static uint64_t contribution_start(const struct tw_pdb *pdb, uint64_t index)
{
	return tw_pdb_contribution(pdb, index).start;
}

// How many of `count` things, in order of address, start at or before `address`. Those that lie in
// no section come last.
static uint64_t rank(const struct tw_pdb *pdb, uint64_t count, uint64_t address,
		     uint64_t (*start_of)(const struct tw_pdb *pdb, uint64_t index))
{
	uint64_t low = 0;
	while (low < count) {
		uint64_t middle = low + (count - low) / 2;
		if (start_of(pdb, middle) - 1 < address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

struct tw_error *tw_pdb_list_modules(struct tw_pdb *pdb)
{
	if (pdb->modules.count)
		return NULL;
	struct tw_reader in =
		tw_msf_read(&pdb->msf, TW_PDB_DBI_STREAM, DBI_HEADER_BYTES, pdb->module_bytes);
	pdb->module_bytes = 0;
	while (tw_reader_left(&in) && !in.overrun) {
		struct tw_pdb_module module = { 0 };
		tw_reader_take(&in, 34);
		module.stream = tw_reader_u16(&in);
		module.symbol_bytes = tw_reader_u32(&in);
		module.old_line_bytes = tw_reader_u32(&in);
		module.line_bytes = tw_reader_u32(&in);
		tw_reader_take(&in, 16);
		tw_reader_string(&in);
		tw_reader_string(&in);
		tw_reader_take(&in, -tw_reader_offset(&in) % 4);
		TW_TRY(TW_PUSH(&pdb->modules, module));
	}
	TW_NEED(!pdb->msf.failed);
	return NULL;
}

static uint64_t count_publics(const struct tw_pdb *pdb)
{
	return TW_MIN(tw_msf_number(&pdb->msf, pdb->public_stream, 4, 4),
		      tw_msf_size(&pdb->msf, pdb->public_stream)) /
	       4;
}

// They are counted in order of address.
static uint64_t public_offset(const struct tw_pdb *pdb, uint64_t index)
{
	uint64_t hash_bytes = tw_msf_number(&pdb->msf, pdb->public_stream, 0, 4);
	return tw_msf_number(&pdb->msf, pdb->public_stream,
			     PUBLICS_HEADER_BYTES + hash_bytes + index * 4, 4);
}

static uint64_t public_start(const struct tw_pdb *pdb, uint64_t index)
{
	uint64_t place =
		tw_msf_number(&pdb->msf, pdb->record_stream, public_offset(pdb, index) + 8, 6);
	return tw_pdb_address(pdb, (uint32_t)(place >> 32), (uint32_t)place);
}

// It reaches to the end of its section. Its name is NULL if the record is damaged.
static struct tw_error *read_public(struct tw_pdb *pdb, uint64_t index, struct tw_symbol_entry *out,
				    bool *is_code)
{
	uint64_t offset = public_offset(pdb, index);
	struct tw_reader in = tw_msf_read(&pdb->msf, pdb->record_stream, offset + 2,
					  tw_msf_number(&pdb->msf, pdb->record_stream, offset, 2));
	uint16_t kind = tw_reader_u16(&in);
	tw_reader_take(&in, 8);
	uint16_t section = tw_reader_u16(&in);
	const char *name = tw_reader_string(&in);
	*is_code = section_field(pdb, section, 36) & TW_PE_SECTION_EXECUTES;
	*out = (struct tw_symbol_entry){
		public_start(pdb, index),
		tw_pdb_address(pdb, section, section_field(pdb, section, 8)), .is_label = true
	};
	if (kind == S_PUB32 && *name && out->address)
		TW_NEED(out->name = pdb->is_32_bit ? tw_undecorate_x86(&pdb->arena, name) : name);
	return NULL;
}

// A procedure's record has no parameters in its name, and its public symbol has.
static struct tw_error *name_procedure(struct tw_pdb *pdb, struct tw_pdb_procedure *procedure)
{
	if (procedure->is_named)
		return NULL;
	procedure->is_named = true;
	const char *own = procedure->symbol.name, *word = own;
	for (const char *at = own; *at && *at != '<'; at++)
		word = *at == ':' || *at == '~' ? at + 1 : word;
	uint64_t index = rank(pdb, count_publics(pdb), procedure->start, public_start);
	for (size_t i = 0;
	     i < MAX_ALIASES && index && public_start(pdb, --index) == procedure->start; i++) {
		struct tw_symbol_entry public;
		bool is_code;
		TW_TRY(read_public(pdb, index, &public, &is_code));
		if (!public.name)
			continue;
		bool is_own = *public.name == '?' ? !!memmem(public.name, strlen(public.name), word,
							     strcspn(word, "<"))
						  : !strcmp(public.name, own);
		procedure->symbol.name = is_own || !i ? public.name : own;
		if (is_own)
			break;
	}
	return NULL;
}

struct tw_error *tw_pdb_find(struct tw_pdb *pdb, uint64_t address, struct tw_pdb_place *out)
{
	*out = (struct tw_pdb_place){ 0 };
	uint64_t count = rank(pdb, pdb->contribution_count, address, contribution_start);
	struct tw_pdb_contribution found = { 0 };
	while (count && found.start == found.end)
		found = tw_pdb_contribution(pdb, --count);
	TW_TRY(tw_pdb_list_modules(pdb));
	if (address >= found.end || found.module >= pdb->modules.count)
		return NULL;
	struct tw_pdb_module *module = out->module = &pdb->modules.items[found.module];
	TW_TRY(tw_pdb_read_module(pdb, module));
	count = TW_RANK(&module->procedures, start, address);
	if (!count || address >= module->procedures.items[count - 1].end)
		return NULL;
	return name_procedure(pdb, out->procedure = &module->procedures.items[count - 1]);
}

struct tw_error *tw_pdb_find_symbol(struct tw_pdb *pdb, uint64_t address,
				    struct tw_symbol_entry **out)
{
	struct tw_pdb_place place;
	TW_TRY(tw_pdb_find(pdb, address, &place));
	*out = place.procedure ? &place.procedure->symbol : NULL;
	uint64_t count = *out ? 0 : rank(pdb, count_publics(pdb), address, public_start);
	if (!count)
		return NULL;
	struct tw_symbol_entry *public = tw_pdb_recall(pdb, TW_PDB_MADE_PUBLIC, count - 1);
	if (!public) {
		bool is_code;
		TW_NEED(public = tw_arena_alloc(&pdb->arena, sizeof *public));
		TW_TRY(read_public(pdb, count - 1, public, &is_code));
		TW_TRY(tw_pdb_keep(pdb, TW_PDB_MADE_PUBLIC, count - 1, public));
	}
	*out = public->name && address < public->end ? public : NULL;
	return NULL;
}

struct tw_error *tw_pdb_add_symbols(struct tw_pdb *pdb, struct tw_symbols *symbols)
{
	TW_CLEANUP(tw_map_deinit) struct tw_map starts = { 0 };
	TW_TRY(tw_pdb_list_modules(pdb));
	symbols->is_complete = true;
	TW_EACH (module, &pdb->modules) {
		TW_TRY(tw_pdb_read_module(pdb, module));
		TW_EACH (procedure, &module->procedures) {
			TW_TRY(name_procedure(pdb, procedure));
			TW_TRY(TW_PUSH(&symbols->entries, procedure->symbol));
			TW_TRY(tw_map_set(&starts, procedure->start, 0, 1));
		}
	}
	for (uint64_t i = 0, count = count_publics(pdb); i < count; i++) {
		struct tw_symbol_entry public;
		bool is_code;
		TW_TRY(read_public(pdb, i, &public, &is_code));
		public.rank = TW_PDB_RANK - 1;
		if (public.name && !is_code)
			TW_TRY(TW_PUSH(&symbols->variables,
				       (struct tw_variable){ public.address, 0, public.name }));
		else if (public.name && !tw_map_get(&starts, public.address, 0))
			TW_TRY(TW_PUSH(&symbols->entries, public));
	}
	return NULL;
}
