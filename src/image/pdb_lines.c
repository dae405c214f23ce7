#include "image/pdb_lines.h"

static struct tw_error *add_level(struct tw_pdb *pdb, const struct tw_pdb_module *module,
				  const struct tw_pdb_row *row, struct tw_source_level level,
				  struct tw_source_facts *out)
{
	TW_TRY(tw_pdb_file_name(pdb, module, row->file, &level.location.file));
	level.location.line = row->line;
	if (*level.location.file)
		out->levels[out->level_count++] = level;
	return NULL;
}

// A module's own rows give inlined code the line of the outermost call.
static struct tw_error *add_calls(struct tw_pdb *pdb, struct tw_pdb_place place, uint64_t address,
				  struct tw_source_facts *out)
{
	const struct tw_pdb_module *module = place.module;
	for (size_t i = 0; i < place.procedure->row_count && out->level_count < TW_MAX_LEVELS;
	     i++) {
		const struct tw_pdb_row *row =
			&module->call_rows.items[place.procedure->first_row + i];
		const struct tw_pdb_call *call = &module->calls.items[row->call];
		if (address < row->start || address >= row->end ||
		    call->depth + 1 != out->level_count)
			continue;
		struct tw_source_level level = { .copy = call };
		TW_TRY(tw_pdb_function_name(pdb, call->id, &level.location.function));
		TW_TRY(add_level(pdb, module, row, level, out));
		out->starts_row = row->start == address;
	}
	return NULL;
}

// Where the compiler does not say, the prologue is the first row.
static bool is_in_prologue(struct tw_pdb_place place, const struct tw_pdb_row *row,
			   uint64_t address)
{
	const struct tw_pdb_procedure *procedure = place.procedure;
	if (procedure->body > procedure->start)
		return address < procedure->body;
	return row->start == procedure->start && row->end < procedure->end;
}

struct tw_error *tw_pdb_find_lines(struct tw_pdb *pdb, uint64_t address, enum tw_row_choice choice,
				   struct tw_source_facts *out)
{
	struct tw_pdb_place place;
	TW_TRY(tw_pdb_find(pdb, address, &place));
	size_t count = place.module ? TW_RANK(&place.module->rows, start, address) : 0;
	if (!count || address >= place.module->rows.items[count - 1].end)
		return NULL;
	const struct tw_pdb_row *row = &place.module->rows.items[count - 1];
	// Of several rows for an address, llvm-symbolizer takes the first.
	while (--count && (choice == TW_ROW_STATEMENT ? !row->line && row[-1].end == row->start
						      : row[-1].start == address))
		row--;
	struct tw_source_level level = { .copy = place.procedure };
	if (place.procedure) {
		struct tw_symbol_entry *symbol = &place.procedure->symbol;
		TW_NEED(level.location.function = tw_symbol_demangle(&pdb->arena, symbol));
	}
	TW_TRY(add_level(pdb, place.module, row, level, out));
	out->starts_row = row->start == address;
	out->is_statement = true;
	if (place.procedure && out->level_count)
		TW_TRY(add_calls(pdb, place, address, out));
	// Code of no line has no source, or for a debugger that of its call.
	while (out->level_count && !out->levels[out->level_count - 1].location.line) {
		out->level_count = choice == TW_ROW_STATEMENT ? out->level_count - 1 : 0;
		out->starts_row = false;
	}
	out->is_in_prologue = choice == TW_ROW_STATEMENT && place.procedure &&
			      out->level_count == 1 && is_in_prologue(place, row, address);
	return NULL;
}

struct tw_error *tw_pdb_each_statement(struct tw_pdb *pdb, tw_file_test_fn *is_wanted,
				       tw_statement_fn *receive, void *context)
{
	TW_TRY(tw_pdb_list_modules(pdb));
	TW_EACH (module, &pdb->modules) {
		TW_TRY(tw_pdb_read_module(pdb, module));
		const char *path = NULL;
		uint32_t file = 0;
		bool wants = false;
		for (size_t i = 0; i < module->rows.count + module->call_rows.count; i++) {
			const struct tw_pdb_row *row =
				i < module->rows.count
					? &module->rows.items[i]
					: &module->call_rows.items[i - module->rows.count];
			if (!path || row->file != file) {
				TW_TRY(tw_pdb_file_name(pdb, module, file = row->file, &path));
				wants = *path && is_wanted(context, path);
			}
			if (wants && row->line && row->start < row->end)
				TW_TRY(receive(context, path, row->line, row->start));
		}
	}
	return NULL;
}

struct tw_error *tw_pdb_list_copies(struct tw_lines *lines)
{
	struct tw_pdb *pdb = lines->pdb;
	TW_TRY(tw_pdb_list_modules(pdb));
	TW_EACH (module, &pdb->modules) {
		TW_TRY(tw_pdb_read_module(pdb, module));
		TW_EACH (call, &module->calls) {
			struct tw_inlined_copy copy = { call->entry, NULL };
			TW_TRY(tw_pdb_function_name(pdb, call->id, &copy.name));
			if (copy.entry && *copy.name)
				TW_TRY(TW_PUSH(&lines->copies, copy));
		}
	}
	return NULL;
}

struct tw_error *tw_pdb_each_range(struct tw_pdb *pdb, tw_range_fn *receive, void *context)
{
	TW_TRY(tw_pdb_list_modules(pdb));
	for (uint64_t i = 0; i < pdb->contribution_count; i++) {
		struct tw_pdb_contribution part = tw_pdb_contribution(pdb, i);
		if (part.start < part.end && part.module < pdb->modules.count &&
		    pdb->modules.items[part.module].line_bytes)
			TW_TRY(receive(context, part.start, part.end));
	}
	return NULL;
}
