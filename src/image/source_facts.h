// All that line information says of one address.
#ifndef TW_IMAGE_SOURCE_FACTS_H
#define TW_IMAGE_SOURCE_FACTS_H

#include <tracewalk/code.h>

#define TW_MAX_LEVELS 128

// Several rows of a line table may be for one address.
enum tw_row_choice {
	// The line that the instruction was made from, as addr2line has it.
	TW_ROW_LAST,
	// The last statement that starts there, if any does, as debuggers have it. Code that
	// belongs to no line goes with the row before.
	TW_ROW_STATEMENT,
};

// The function, or a call that was inlined into the level before.
struct tw_source_level {
	// Of the next level's call; for the last level, of the row.
	struct tw_location location;
	// Tells this copy of its function from all others.
	const void *copy;
};

struct tw_source_facts {
	// 0 where there is no line information.
	size_t level_count;
	bool starts_row, is_statement;
	// It precedes the first statement of its function.
	bool is_in_prologue;
	struct tw_source_level levels[TW_MAX_LEVELS];
};

static inline void tw_source_facts_clear(struct tw_source_facts *facts)
{
	facts->level_count = 0;
	facts->starts_row = facts->is_statement = facts->is_in_prologue = false;
}

#endif
