// Symbols are never demangled in place here, since parts are matched by their mangled names.
#include "analysis/procedures.h"

#include "isa/disassembler.h"

#define MAX_NESTING 256

enum key_kind {
	KEY_ADDRESS,
	KEY_NAME,
};

struct tw_bytes tw_binary_code(const struct tw_binary *binary, uint64_t address)
{
	const struct tw_image *image = binary->image;
	TW_EACH (segment, &image->layout.segments) {
		uint64_t within = address - segment->address, offset = segment->offset + within;
		if (within < segment->size_bytes && offset < image->bytes.size)
			return (struct tw_bytes){ image->bytes.data + offset,
						  TW_MIN(segment->size_bytes - within,
							 image->bytes.size - offset) };
	}
	return (struct tw_bytes){ 0 };
}

struct tw_code_mark tw_binary_mark(const struct tw_binary *binary, uint64_t address)
{
	const struct tw_symbols *symbols = &binary->image->names->symbols;
	size_t count = TW_RANK(&symbols->marks, address, address);
	return count ? symbols->marks.items[count - 1]
		     : (struct tw_code_mark){ .mode = binary->image->layout.mode };
}

// The length of the name of the procedure that a part belongs to, or 0 if this is no part.
static size_t measure_owner(const char *name)
{
	static const char *const suffixes[] = { ".cold", ".__part.", ".eh" };
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
		for (size_t i = 0; i < TW_COUNT(suffixes); i++) {
			const char *rest = dot + strlen(suffixes[i]);
			if (tw_starts_with(dot, suffixes[i]) && !rest[strspn(rest, ".0123456789")])
				return (size_t)(dot - name);
		}
	}
	return 0;
}

static bool jumps_into(const struct tw_binary *binary, const struct tw_symbol_entry *from,
		       const struct tw_symbol_entry *into)
{
	struct tw_disassembler disassembler = { 0 };
	struct tw_insn insn;
	for (uint64_t at = from->address; at < from->end; at += insn.size_bytes) {
		struct tw_bytes code = tw_binary_code(binary, at);
		if (!code.size)
			break;
		struct tw_code_mark mark = tw_binary_mark(binary, at);
		tw_disassemble(&disassembler, mark.mode, mark.is_data, code, at, &insn, NULL, 0);
		if (insn.kind != TW_INSN_CALL && insn.target >= into->address &&
		    insn.target < into->end)
			return true;
	}
	return false;
}

// Static functions may share a name. The owner is then the one that jumps to the part, or back.
static struct tw_error *adopt_parts(struct tw_binary *binary, const struct tw_symbol_entry *owner,
				    const struct tw_map *parts)
{
	const struct tw_symbol_entry *entries = binary->image->names->symbols.entries.items;
	uint64_t key = tw_hash(0, owner->name, strlen(owner->name));
	for (uint32_t i = 0, number; (number = tw_map_get(parts, key, i)); i++) {
		const struct tw_symbol_entry *part = &entries[number - 1];
		if (!tw_map_get(&binary->parents, part->address, 0) ||
		    jumps_into(binary, owner, part) || jumps_into(binary, part, owner))
			TW_TRY(tw_map_set(&binary->parents, part->address, 0,
					  (uint32_t)(owner - entries) + 1));
	}
	return NULL;
}

static struct tw_error *find_parents(struct tw_binary *binary)
{
	const struct tw_symbols *symbols = &binary->image->names->symbols;
	// By the hash of the owner's name, and a count among the parts that have it.
	TW_CLEANUP(tw_map_deinit) struct tw_map parts = { 0 };
	if (binary->has_parents)
		return NULL;
	binary->has_parents = true;
	TW_EACH (entry, &symbols->entries) {
		size_t size = measure_owner(entry->name);
		if (!size)
			continue;
		uint64_t key = tw_hash(0, entry->name, size);
		uint32_t count = 0;
		while (tw_map_get(&parts, key, count))
			count++;
		TW_TRY(tw_map_set(&parts, key, count,
				  (uint32_t)(entry - symbols->entries.items) + 1));
	}
	TW_EACH (entry, &symbols->entries)
		if (parts.count)
			TW_TRY(adopt_parts(binary, entry, &parts));
	return NULL;
}

// A label inside a function is no procedure of its own.
static const struct tw_symbol_entry *find_symbol(const struct tw_symbols *symbols, uint64_t address)
{
	const struct tw_symbol_entry *found = tw_symbols_find(symbols, address, false);
	for (const struct tw_symbol_entry *entry = found;
	     found && found->is_label && entry > symbols->entries.items &&
	     found - entry < MAX_NESTING && entry[-1].reach > address;
	     entry--)
		if (!entry[-1].is_label && entry[-1].end > address)
			return entry - 1;
	return found;
}

static struct tw_error *intern(struct tw_binaries *binaries, struct tw_profile_procedure made,
			       struct tw_profile_procedure **out)
{
	const char *name = made.info.name;
	bool has_address = !name || made.info.address != TW_UNKNOWN;
	uint64_t key = has_address ? made.info.address : tw_hash(0, name, strlen(name));
	uint32_t subkey = made.binary->index * 2 + (has_address ? KEY_ADDRESS : KEY_NAME);
	uint32_t number = tw_map_get(&binaries->procedure_numbers, key, subkey);
	if (number) {
		*out = binaries->procedures.items[number - 1];
		return NULL;
	}
	if (name)
		TW_NEED(made.info.name = tw_demangle(&binaries->arena, name));
	made.info.image = made.binary->name;
	made.info.has_code = has_address && tw_binary_has_code(made.binary) &&
			     tw_binary_code(made.binary, made.info.address).size;
	made.number = (uint32_t)binaries->procedures.count + 1;
	TW_NEED(*out = tw_arena_copy(&binaries->arena, &made, sizeof made));
	TW_TRY(TW_PUSH(&binaries->procedures, *out));
	return tw_map_set(&binaries->procedure_numbers, key, subkey, made.number);
}

struct tw_error *tw_procedure_at(struct tw_binaries *binaries, struct tw_binary *binary,
				 uint64_t address, struct tw_profile_procedure **out)
{
	*out = NULL;
	TW_TRY(tw_binary_read(binaries, binary, TW_NAMES_SYMBOLS));
	const struct tw_image_names *names = binary->image->names;
	const struct tw_symbol_entry *symbol = find_symbol(&names->symbols, address);
	if (symbol && measure_owner(symbol->name)) {
		TW_TRY(find_parents(binary));
		uint32_t parent = tw_map_get(&binary->parents, symbol->address, 0);
		if (parent)
			symbol = find_symbol(&names->symbols,
					     names->symbols.entries.items[parent - 1].address);
	}
	if (symbol)
		return intern(
			binaries,
			(struct tw_profile_procedure){ { symbol->name, .address = symbol->address },
						       binary,
						       .end = symbol->end },
			out);
	TW_TRY(tw_binary_read(binaries, binary, TW_NAMES_UNWIND));
	const struct tw_unwind_entry *entry = tw_unwind_find(&names->unwind, address);
	return entry ? intern(binaries,
			      (struct tw_profile_procedure){
				      { .address = entry->start }, binary, .end = entry->end },
			      out)
		     : NULL;
}

static struct tw_error *find_address(struct tw_profile *profile, const struct tw_place *place,
				     struct tw_binary **binary, uint64_t *address)
{
	const struct tw_basis *basis = &profile->binaries.bases.items[place->basis];
	TW_TRY(tw_binaries_prepare(&profile->binaries, place->basis));
	*binary = basis->binary;
	*address = tw_basis_address(basis, place->value);
	return NULL;
}

struct tw_error *tw_procedure_of_place(struct tw_profile *profile, uint32_t number,
				       struct tw_profile_procedure **out)
{
	const struct tw_place *place = &profile->places.items[number];
	struct tw_binary *binary;
	uint64_t address;
	*out = NULL;
	TW_TRY(find_address(profile, place, &binary, &address));
	if (address != TW_UNKNOWN)
		TW_TRY(tw_procedure_at(&profile->binaries, binary, address, out));
	if ((*out && (*out)->info.name) || !place->label)
		return NULL;
	const struct tw_label *label = &profile->labels.items[place->label - 1];
	const char *name = label->levels[label->count - 1].function;
	if (name && *out)
		(*out)->info.name = name;
	return name && !*out ? intern(&profile->binaries,
				      (struct tw_profile_procedure){
					      { name, .address = TW_UNKNOWN }, .binary = binary },
				      out)
			     : NULL;
}

struct tw_error *tw_procedure_list_parts(struct tw_binaries *binaries,
					 const struct tw_profile_procedure *procedure,
					 tw_procedure_parts *parts)
{
	struct tw_binary *binary = procedure->binary;
	const struct tw_symbols *symbols = &binary->image->names->symbols;
	TW_TRY(TW_PUSH(parts, (struct tw_procedure_part){ procedure->info.address, procedure->end,
							  NULL }));
	TW_TRY(find_parents(binary));
	TW_EACH (entry, &symbols->entries) {
		uint32_t parent = tw_map_get(&binary->parents, entry->address, 0);
		if (!parent ||
		    symbols->entries.items[parent - 1].address != procedure->info.address ||
		    entry != tw_symbols_find(symbols, entry->address, false) ||
		    (entry->address < procedure->end && entry->end > procedure->info.address))
			continue;
		const char *name = tw_demangle(&binaries->arena, entry->name);
		TW_NEED(name);
		TW_TRY(TW_PUSH(parts,
			       (struct tw_procedure_part){ entry->address, entry->end, name }));
	}
	return NULL;
}

struct tw_error *tw_binary_source(struct tw_binaries *binaries, const struct tw_binary *binary,
				  uint64_t address, struct tw_source_facts *out)
{
	tw_source_facts_clear(out);
	if (address == TW_UNKNOWN)
		return NULL;
	TW_TRY(tw_binary_read(binaries, binary, TW_NAMES_LINES));
	return tw_lines_find(&binary->image->names->lines, address, TW_ROW_LAST, out);
}

struct tw_error *tw_place_source(struct tw_profile *profile, uint32_t number,
				 struct tw_source_facts *out)
{
	const struct tw_place *place = &profile->places.items[number];
	struct tw_binary *binary;
	uint64_t address;
	TW_TRY(find_address(profile, place, &binary, &address));
	TW_TRY(tw_binary_source(&profile->binaries, binary, address, out));
	if (out->level_count || !place->label)
		return NULL;
	const struct tw_label *label = &profile->labels.items[place->label - 1];
	for (size_t i = TW_MIN(label->count, TW_MAX_LEVELS); i--;)
		if (label->levels[i].file && label->levels[i].line)
			out->levels[out->level_count++] =
				(struct tw_source_level){ label->levels[i], NULL };
	return NULL;
}

struct tw_error *tw_profile_locate(struct tw_profile *profile, const struct tw_procedure *procedure,
				   struct tw_location *out)
{
	struct tw_source_facts facts;
	TW_TRY(tw_binary_source(&profile->binaries,
				((const struct tw_profile_procedure *)procedure)->binary,
				procedure->address, &facts));
	*out = facts.level_count ? facts.levels[0].location : (struct tw_location){ 0 };
	return NULL;
}
