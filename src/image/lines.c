#include "image/lines.h"

#include "image/symbols.h"

#include <dwarf.h>

#define MAX_DEPTH 128

static struct tw_error *add_ranges(tw_die_ranges *ranges, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	// The linker moves the ranges of code that it discards to 0.
	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		if (start && start < end)
			TW_TRY(TW_PUSH(ranges, (struct tw_die_range){ start, end, *die }));
	return NULL;
}

static int compare_ranges(const void *a, const void *b)
{
	return TW_COMPARE(((const struct tw_die_range *)a)->start,
			  ((const struct tw_die_range *)b)->start);
}

static Dwarf_Die *find_range(const tw_die_ranges *ranges, uint64_t address)
{
	size_t count = TW_RANK(ranges, start, address);
	return count && address < ranges->items[count - 1].end ? &ranges->items[count - 1].die
							       : NULL;
}

struct tw_error *tw_lines_init(struct tw_lines *lines, const struct tw_debug_file *file)
{
	Dwarf *dwarf = dwfl_module_getdwarf(file->module, &lines->bias);
	Dwarf_Die die;
	for (Dwarf_CU *unit = NULL;
	     dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
		TW_TRY(add_ranges(&lines->units, &die));
	TW_SORT(&lines->units, compare_ranges);
	return NULL;
}

void tw_lines_deinit(struct tw_lines *lines)
{
	TW_EACH (list, &lines->functions)
		free(list->items);
	free(lines->functions.items);
	free(lines->units.items);
	free(lines->texts.items);
	tw_map_deinit(&lines->function_lists);
	tw_map_deinit(&lines->text_numbers);
	tw_arena_deinit(&lines->arena);
}

static struct tw_error *add_functions(tw_die_ranges *list, Dwarf_Die *parent, unsigned depth)
{
	Dwarf_Die die;
	for (int missing = depth == MAX_DEPTH || dwarf_child(parent, &die); !missing;
	     missing = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) == DW_TAG_subprogram)
			TW_TRY(add_ranges(list, &die));
		TW_TRY(add_functions(list, &die, depth + 1));
	}
	return NULL;
}

static struct tw_error *find_function(struct tw_lines *lines, Dwarf_Die *unit, uint64_t address,
				      Dwarf_Die **out)
{
	uint32_t number = tw_map_get(&lines->function_lists, dwarf_dieoffset(unit), 0);
	if (!number) {
		TW_TRY(TW_PUSH(&lines->functions, (tw_die_ranges){ 0 }));
		number = (uint32_t)lines->functions.count;
		// With split DWARF, the functions are in another file.
		Dwarf_Die split = { 0 };
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
		TW_TRY(add_functions(&lines->functions.items[number - 1],
				     split.addr ? &split : unit, 0));
		TW_SORT(&lines->functions.items[number - 1], compare_ranges);
		TW_TRY(tw_map_set(&lines->function_lists, dwarf_dieoffset(unit), 0, number));
	}
	*out = find_range(&lines->functions.items[number - 1], address);
	return NULL;
}

// Lists `function` and then the calls inlined into it that hold `address`, outermost first.
static size_t find_frames(Dwarf_Die *function, uint64_t address, Dwarf_Die frames[MAX_DEPTH])
{
	size_t count = 0;
	Dwarf_Die die = frames[count++] = *function;
	for (int missing = dwarf_child(&die, &die); !missing && count < MAX_DEPTH;) {
		int tag = dwarf_tag(&die);
		if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
		    dwarf_haspc(&die, address) != 1) {
			missing = dwarf_siblingof(&die, &die);
			continue;
		}
		if (tag == DW_TAG_inlined_subroutine)
			frames[count++] = die;
		missing = dwarf_child(&die, &die);
	}
	return count;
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

static struct tw_error *finish_location(struct tw_lines *lines, Dwarf_Die *unit, Dwarf_Die *frame,
					struct tw_location *location)
{
	const char *folder = text_of(unit, DW_AT_comp_dir);
	// libdw has already put the folder before a file that lies in it.
	if (folder && *folder && *location->file != '/' && !tw_starts_with(location->file, folder))
		TW_TRY(finish_text(lines, folder, &location->file));
	if (!frame)
		return NULL;
	location->function = text_of(frame, DW_AT_linkage_name);
	if (location->function && *location->function == '_' && strchr("ZR", location->function[1]))
		return finish_text(lines, NULL, &location->function);
	location->function = text_of(frame, DW_AT_name);
	return NULL;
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

struct tw_error *tw_lines_find(struct tw_lines *lines, uint64_t address,
			       struct tw_location *locations, size_t capacity, size_t *filled)
{
	address -= lines->bias;
	Dwarf_Die *unit = find_range(&lines->units, address), *function, frames[MAX_DEPTH];
	Dwarf_Line *row = unit ? dwarf_getsrc_die(unit, address) : NULL;
	int line;
	if (!row || dwarf_lineno(row, &line) || line <= 0)
		return NULL;
	TW_TRY(find_function(lines, unit, address, &function));
	size_t depth = function ? find_frames(function, address, frames) : 0;
	for (struct tw_location location = { dwarf_linesrc(row, NULL, NULL), (uint32_t)line, NULL };
	     location.file && *filled < capacity;) {
		TW_TRY(finish_location(lines, unit, depth ? &frames[--depth] : NULL, &location));
		locations[(*filled)++] = location;
		location = depth ? call_site(&frames[depth]) : (struct tw_location){ 0 };
	}
	return NULL;
}
