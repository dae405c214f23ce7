#include "image/lines.h"

#include "image/pdb_lines.h"
#include "image/symbols.h"

#include <dwarf.h>

// Rows are looked through only this far for the end of a prologue.
#define MAX_PROLOGUE_ROWS 8

static struct tw_error *add_ranges(const struct tw_lines *lines, tw_die_ranges *ranges,
				   Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if ((start || lines->starts_at_zero) && start < end)
			TW_TRY(TW_PUSH(ranges, (struct tw_die_range){ start, end, *die }));
	return NULL;
}

static Dwarf_Die *find_range(const tw_die_ranges *ranges, uint64_t address)
{
	size_t count = TW_RANK(ranges, start, address);
	return count && address < ranges->items[count - 1].end ? &ranges->items[count - 1].die
							       : NULL;
}

struct tw_error *tw_lines_init(struct tw_lines *lines, Dwarf *dwarf)
{
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		TW_TRY(add_ranges(lines, &lines->units, &die));
	TW_SORT_BY(&lines->units, start);
	return NULL;
}

void tw_lines_deinit(struct tw_lines *lines)
{
	TW_EACH (list, &lines->children)
		free(list->items);
	free(lines->children.items);
	free(lines->units.items);
	free(lines->texts.items);
	free(lines->copies.items);
	tw_map_deinit(&lines->child_lists);
	tw_map_deinit(&lines->text_numbers);
	tw_arena_deinit(&lines->arena);
}

static struct tw_error *add_functions(const struct tw_lines *lines, tw_die_ranges *list,
				      Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;
	for (int missing = depth == TW_MAX_DIE_DEPTH || dwarf_child(parent, &die); !missing;
	     missing = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			TW_TRY(add_ranges(lines, list, &die));
		TW_TRY(add_functions(lines, list, &die, depth + 1));
	}
	return NULL;
}

Dwarf_Die tw_lines_contents(Dwarf_Die *unit)
{
	Dwarf_Die split = { 0 };
	dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	return split.addr ? split : *unit;
}

// Those that were inlined straight into `parent`, in whichever of its blocks.
static struct tw_error *add_calls(const struct tw_lines *lines, tw_die_ranges *list,
				  Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;
	for (int missing = depth == TW_MAX_DIE_DEPTH || dwarf_child(parent, &die); !missing;
	     missing = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		if (tag == DW_TAG_inlined_subroutine)
			TW_TRY(add_ranges(lines, list, &die));
		else if (tag == DW_TAG_lexical_block)
			TW_TRY(add_calls(lines, list, &die, depth + 1));
	}
	return NULL;
}

// A unit's function, or a call inlined into anything else, that holds `address`; or NULL.
static struct tw_error *find_child(struct tw_lines *lines, Dwarf_Die *parent, bool is_unit,
				   uint64_t address, Dwarf_Die **out)
{
	uint32_t number = tw_map_get(&lines->child_lists, (uintptr_t)parent->addr, 0);
	if (!number) {
		TW_TRY(TW_PUSH(&lines->children, (tw_die_ranges){ 0 }));
		number = (uint32_t)lines->children.count;
		tw_die_ranges *list = &lines->children.items[number - 1];
		Dwarf_Die contents = is_unit ? tw_lines_contents(parent) : *parent;
		TW_TRY((is_unit ? add_functions : add_calls)(lines, list, &contents, 0));
		TW_SORT_BY(list, start);
		TW_TRY(tw_map_set(&lines->child_lists, (uintptr_t)parent->addr, 0, number));
	}
	*out = find_range(&lines->children.items[number - 1], address);
	return NULL;
}

// Lists the function and then the calls inlined into it that hold `address`, outermost first.
static struct tw_error *find_frames(struct tw_lines *lines, Dwarf_Die *unit, uint64_t address,
				    Dwarf_Die *frames[TW_MAX_LEVELS], size_t *count)
{
	for (*count = 0; *count < TW_MAX_LEVELS; ++*count) {
		TW_TRY(find_child(lines, *count ? frames[*count - 1] : unit, !*count, address,
				  &frames[*count]));
		if (!frames[*count])
			break;
	}
	return NULL;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

// A path relative to `folder` made whole; or, with no folder, a name demangled.
static struct tw_error *finish_text(struct tw_lines *lines, const char *folder, const char **text)
{
	uint32_t number = tw_map_get(&lines->text_numbers, (uintptr_t)*text, 0);
	if (!number) {
		const char *made = folder ? tw_arena_format(&lines->arena, "%s/%s", folder, *text)
					  : tw_demangle(&lines->arena, *text);
		TW_NEED(made);
		TW_TRY(TW_PUSH(&lines->texts, made));
		number = (uint32_t)lines->texts.count;
		TW_TRY(tw_map_set(&lines->text_numbers, (uintptr_t)*text, 0, number));
	}
	*text = lines->texts.items[number - 1];
	return NULL;
}

struct tw_error *tw_lines_whole_path(struct tw_lines *lines, Dwarf_Die *unit, const char **path)
{
	const char *folder =
		**path == '/' || tw_is_windows_path(*path) ? NULL : text_of(unit, DW_AT_comp_dir);
	// libdw has already put the folder before a file that lies in it.
	return folder && *folder && !tw_starts_with(*path, folder)
		       ? finish_text(lines, folder, path)
		       : NULL;
}

static bool is_mangled(const char *name)
{
	return name && (tw_starts_with(name, "_Z") || tw_starts_with(name, "_R"));
}

const char *tw_lines_function_name(Dwarf_Die *function)
{
	const char *name = text_of(function, DW_AT_linkage_name);
	return is_mangled(name) ? name : text_of(function, DW_AT_name);
}

static struct tw_error *finish_location(struct tw_lines *lines, Dwarf_Die *unit, Dwarf_Die *frame,
					struct tw_location *location)
{
	TW_TRY(tw_lines_whole_path(lines, unit, &location->file));
	location->function = frame ? tw_lines_function_name(frame) : NULL;
	return is_mangled(location->function) ? finish_text(lines, NULL, &location->function)
					      : NULL;
}

static struct tw_location call_site(Dwarf_Die *call)
{
	Dwarf_Die unit;
	Dwarf_Files *files;
	if (!dwarf_diecu(call, &unit, NULL, NULL) || dwarf_getsrcfiles(&unit, &files, NULL))
		return (struct tw_location){ 0 };
	return (struct tw_location){ dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL,
						   NULL),
				     (uint32_t)number_of(call, DW_AT_call_line), NULL };
}

struct tw_row tw_lines_row(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Line *line = dwarf_onesrcline(rows, index);
	struct tw_row row = { .file = dwarf_linesrc(line, NULL, NULL) };
	int number = 0;
	dwarf_lineaddr(line, &row.address);
	dwarf_lineno(line, &number);
	dwarf_linebeginstatement(line, &row.is_statement);
	dwarf_lineendsequence(line, &row.ends_sequence);
	dwarf_lineprologueend(line, &row.ends_prologue);
	row.line = (uint32_t)TW_MAX(number, 0);
	return row;
}

// Those at or before `address`.
static size_t count_rows(Dwarf_Lines *rows, size_t count, uint64_t address)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		Dwarf_Addr found = 0;
		dwarf_lineaddr(dwarf_onesrcline(rows, middle), &found);
		if (found <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

// Among the first `count` rows. Its line is 0 if there is none.
static struct tw_row choose_row(Dwarf_Lines *rows, size_t count, enum tw_row_choice choice)
{
	struct tw_row best = { 0 };
	while (count--) {
		struct tw_row row = tw_lines_row(rows, count);
		if (row.ends_sequence || (best.line && row.address != best.address))
			break;
		if (!best.line || (row.line && row.is_statement))
			best = row;
		if (choice == TW_ROW_LAST || (best.line && best.is_statement))
			break;
	}
	return best;
}

// Without a row that says so, the second row ends the prologue, even if it is for the entry too.
static bool is_in_prologue(Dwarf_Lines *rows, size_t count, Dwarf_Die *function, uint64_t address)
{
	Dwarf_Addr entry, base, end;
	if (dwarf_entrypc(function, &entry) && dwarf_ranges(function, 0, &base, &entry, &end) <= 0)
		return false;
	size_t first = count_rows(rows, count, entry - 1);
	while (first < count && tw_lines_row(rows, first).ends_sequence)
		first++;
	uint64_t body = entry;
	for (size_t i = first; i < TW_MIN(count, first + MAX_PROLOGUE_ROWS); i++) {
		struct tw_row row = tw_lines_row(rows, i);
		if (row.ends_sequence || dwarf_haspc(function, row.address) != 1)
			break;
		if (row.ends_prologue || (i == first + 1 && row.is_statement))
			body = row.address;
		if (row.ends_prologue)
			break;
	}
	return address >= entry && address < body;
}

struct tw_error *tw_lines_find(struct tw_lines *lines, uint64_t address, enum tw_row_choice choice,
			       struct tw_source_facts *out)
{
	if (lines->pdb)
		return tw_pdb_find_lines(lines->pdb, address, choice, out);
	address -= lines->bias;
	Dwarf_Die *unit = find_range(&lines->units, address), *frames[TW_MAX_LEVELS];
	Dwarf_Lines *rows;
	size_t count;
	if (!unit || dwarf_getsrclines(unit, &rows, &count))
		return NULL;
	struct tw_row row = choose_row(rows, count_rows(rows, count, address), choice);
	if (!row.line || !row.file)
		return NULL;
	size_t depth;
	TW_TRY(find_frames(lines, unit, address, frames, &depth));
	Dwarf_Die *function = frames[0];
	depth = TW_MAX(depth, 1);
	for (size_t i = 0; i < depth; i++) {
		struct tw_source_level level = { { row.file, row.line, NULL },
						 function ? frames[i]->addr : NULL };
		if (i + 1 < depth)
			level.location = call_site(frames[i + 1]);
		if (!level.location.file) {
			out->level_count = 0;
			continue;
		}
		TW_TRY(finish_location(lines, unit, frames[i], &level.location));
		out->levels[out->level_count++] = level;
	}
	out->starts_row = row.address == address;
	out->is_statement = row.is_statement;
	out->is_in_prologue = choice == TW_ROW_STATEMENT && function &&
			      is_in_prologue(rows, count, function, address);
	return NULL;
}
