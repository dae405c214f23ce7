// Source lines and inlined calls, from DWARF or a PDB.
#ifndef TW_IMAGE_LINES_H
#define TW_IMAGE_LINES_H

#include "image/debug_file.h"
#include "image/source_facts.h"

#define TW_MAX_DIE_DEPTH 128

struct tw_die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

typedef TW_VEC(struct tw_die_range) tw_die_ranges;

struct tw_inlined_copy {
	uint64_t entry;
	// It may be mangled.
	const char *name;
};

// A zeroed one knows no lines.
struct tw_lines {
	// If set, it takes the place of DWARF. Not owned.
	struct tw_pdb *pdb;
	uint64_t bias;
	// Otherwise code at address 0 is what the linker has discarded.
	bool starts_at_zero;
	// Made from the units themselves, since clang writes no .debug_aranges.
	tw_die_ranges units;
	// A unit's functions, and the calls inlined into one of those, are listed on first use.
	TW_VEC(tw_die_ranges) children;
	struct tw_map child_lists;
	// Full paths and demangled names, by the address of libdw's string.
	TW_VEC(const char *) texts;
	struct tw_map text_numbers;
	// For line_search.c.
	TW_VEC(struct tw_inlined_copy) copies;
	bool has_copies;
	struct tw_arena arena;
};

// `dwarf` may be NULL.
struct tw_error *tw_lines_init(struct tw_lines *lines, Dwarf *dwarf);
// For an address in the image. `out` starts cleared.
struct tw_error *tw_lines_find(struct tw_lines *lines, uint64_t address, enum tw_row_choice choice,
			       struct tw_source_facts *out);
void tw_lines_deinit(struct tw_lines *lines);

// The rest is for line_search.c.

struct tw_row {
	uint64_t address;
	// It may be relative, or NULL.
	const char *file;
	uint32_t line;
	bool is_statement, ends_sequence, ends_prologue;
};

struct tw_row tw_lines_row(Dwarf_Lines *rows, size_t index);
struct tw_error *tw_lines_whole_path(struct tw_lines *lines, Dwarf_Die *unit, const char **path);
// The entry whose children are the unit's functions. With split DWARF, it is in another file.
Dwarf_Die tw_lines_contents(Dwarf_Die *unit);
// It may be mangled, or NULL.
const char *tw_lines_function_name(Dwarf_Die *function);

#endif
