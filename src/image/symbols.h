// An image's names for its code, by address.
#ifndef TW_IMAGE_SYMBOLS_H
#define TW_IMAGE_SYMBOLS_H

#include "base/arena.h"
#include "base/reader.h"
#include "base/vec.h"
#include <tracewalk/walk.h>

struct tw_symbol_entry {
	uint64_t address, end;
	// The highest end of this entry and those before it.
	uint64_t reach;
	const char *name;
	// Of several names for an address, the highest wins.
	uint32_t rank;
	// A label has no size of its own, and ends where the next symbol starts.
	bool is_label, is_exported, is_demangled;
	// It stands for an indirect function, and is the code that chooses the real one.
	bool is_resolver;
};

// From here on, an Arm image has code of that mode, or data.
struct tw_code_mark {
	uint64_t address;
	enum tw_mode mode;
	bool is_data;
};

struct tw_variable {
	uint64_t address, size_bytes;
	const char *name;
};

// A zeroed table is empty. Entries are added, then sorted once, then looked up.
struct tw_symbols {
	TW_VEC(struct tw_symbol_entry) entries;
	TW_VEC(struct tw_code_mark) marks;
	// In no order.
	TW_VEC(struct tw_variable) variables;
	// The image has more than the symbols that linking at run time needs.
	bool is_complete;
	struct tw_arena arena;
};

// Adds the names in the text of /proc/kallsyms or of a perf-PID.map. Other lines are passed over.
struct tw_error *tw_symbols_add_list(struct tw_symbols *symbols, struct tw_bytes text,
				     bool is_kallsyms);
void tw_symbols_sort(struct tw_symbols *symbols);

// The innermost symbol that covers `address`; failing that and if `nearest_export`, the last
// exported one before it. May be NULL.
struct tw_symbol_entry *tw_symbols_find(const struct tw_symbols *symbols, uint64_t address,
					bool nearest_export);

// Demangles the entry's name, once. NULL without memory.
const char *tw_symbol_demangle(struct tw_arena *arena, struct tw_symbol_entry *entry);

static inline const char *tw_symbols_name(struct tw_symbols *symbols, struct tw_symbol_entry *entry)
{
	return tw_symbol_demangle(&symbols->arena, entry);
}

// C++ and Rust names as their languages spell them, and any other as it is. NULL without memory.
const char *tw_demangle(struct tw_arena *arena, const char *name);

void tw_symbols_deinit(struct tw_symbols *symbols);

#endif
