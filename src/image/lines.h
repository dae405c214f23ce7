// Source lines and inlined calls, from DWARF.
#ifndef TW_IMAGE_LINES_H
#define TW_IMAGE_LINES_H

#include "image/debug_file.h"
#include <tracewalk/code.h>

struct tw_die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

typedef TW_VEC(struct tw_die_range) tw_die_ranges;

// A zeroed one knows no lines.
struct tw_lines {
	uint64_t bias;
	// Made from the units themselves, since clang writes no .debug_aranges.
	tw_die_ranges units;
	// Each unit's functions are listed when it is first asked about.
	TW_VEC(tw_die_ranges) functions;
	struct tw_map function_lists;
	// Full paths and demangled names, by the address of libdw's string.
	TW_VEC(const char *) texts;
	struct tw_map text_numbers;
	struct tw_arena arena;
};

struct tw_error *tw_lines_init(struct tw_lines *lines, const struct tw_debug_file *file);
// As tw_code_locations(), for an address in the image.
struct tw_error *tw_lines_find(struct tw_lines *lines, uint64_t address,
			       struct tw_location *locations, size_t capacity, size_t *filled);
void tw_lines_deinit(struct tw_lines *lines);

#endif
