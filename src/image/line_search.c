#include "image/line_search.h"

#include "image/pdb_lines.h"

#include <dwarf.h>

// A unit is listed once for each of its ranges. True the first time that it is seen.
static struct tw_error *meet(struct tw_map *seen, Dwarf_Die *unit, bool *is_new)
{
	*is_new = !tw_map_get(seen, dwarf_dieoffset(unit), 0);
	return tw_map_set(seen, dwarf_dieoffset(unit), 0, 1);
}

struct statement_search {
	struct tw_lines *lines;
	tw_file_test_fn *is_wanted;
	tw_statement_fn *receive;
	void *context;
};

// The linker leaves the rows of code that it discards, at addresses from 0 up.
static struct tw_error *search_unit(const struct statement_search *search, Dwarf_Die *unit)
{
	Dwarf_Lines *rows;
	size_t count;
	if (dwarf_getsrclines(unit, &rows, &count))
		return NULL;
	const char *last_name = NULL, *path = NULL;
	bool is_wanted = false;
	for (size_t i = 0; i < count; i++) {
		struct tw_row row = tw_lines_row(rows, i);
		if (!row.is_statement || row.ends_sequence || !row.line || !row.file)
			continue;
		if (row.file != last_name) {
			path = last_name = row.file;
			TW_TRY(tw_lines_whole_path(search->lines, unit, &path));
			is_wanted = search->is_wanted(search->context, path);
		}
		if (is_wanted && dwarf_haspc(unit, row.address) == 1)
			TW_TRY(search->receive(search->context, path, row.line,
					       row.address + search->lines->bias));
	}
	return NULL;
}

struct tw_error *tw_lines_each_statement(struct tw_lines *lines, tw_file_test_fn *is_wanted,
					 tw_statement_fn *receive, void *context)
{
	if (lines->pdb)
		return tw_pdb_each_statement(lines->pdb, is_wanted, receive, context);
	TW_CLEANUP(tw_map_deinit) struct tw_map seen = { 0 };
	TW_EACH (range, &lines->units) {
		bool is_new;
		TW_TRY(meet(&seen, &range->die, &is_new));
		if (is_new)
			TW_TRY(search_unit(
				&(struct statement_search){ lines, is_wanted, receive, context },
				&range->die));
	}
	return NULL;
}

struct tw_error *tw_lines_each_range(struct tw_lines *lines, tw_range_fn *receive, void *context)
{
	TW_EACH (unit, &lines->units)
		TW_TRY(receive(context, unit->start + lines->bias, unit->end + lines->bias));
	return lines->pdb ? tw_pdb_each_range(lines->pdb, receive, context) : NULL;
}

// The stated entry may lie outside the copy, where its first instructions were optimised away.
static struct tw_error *add_copy(struct tw_lines *lines, Dwarf_Die *die)
{
	Dwarf_Addr base, entry, start, end;
	const char *name = tw_lines_function_name(die);
	if (!name || dwarf_ranges(die, 0, &base, &start, &end) <= 0)
		return NULL;
	if (dwarf_entrypc(die, &entry) || (start < end && dwarf_haspc(die, entry) != 1))
		entry = start;
	return entry ? TW_PUSH(&lines->copies,
			       (struct tw_inlined_copy){ entry + lines->bias, name })
		     : NULL;
}

static struct tw_error *add_copies(struct tw_lines *lines, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;
	for (int missing = depth == TW_MAX_DIE_DEPTH || dwarf_child(parent, &die); !missing;
	     missing = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
			TW_TRY(add_copy(lines, &die));
		TW_TRY(add_copies(lines, &die, depth + 1));
	}
	return NULL;
}

struct tw_error *tw_lines_list_copies(struct tw_lines *lines)
{
	if (lines->has_copies)
		return NULL;
	TW_CLEANUP(tw_map_deinit) struct tw_map seen = { 0 };
	lines->copies.count = 0;
	if (lines->pdb)
		TW_TRY(tw_pdb_list_copies(lines));
	TW_EACH (range, &lines->units) {
		bool is_new;
		TW_TRY(meet(&seen, &range->die, &is_new));
		Dwarf_Die contents = tw_lines_contents(&range->die);
		if (is_new)
			TW_TRY(add_copies(lines, &contents, 0));
	}
	lines->has_copies = true;
	return NULL;
}
