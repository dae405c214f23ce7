// INI files, as Arm's tools write them: a key may hold a colon, and names are in any case.
#ifndef TW_FORMAT_INI_H
#define TW_FORMAT_INI_H

#include "base/arena.h"
#include "base/reader.h"
#include "base/vec.h"

struct tw_ini_entry {
	const char *section, *key, *value;
	// Counts the headings so far, of which several may be alike.
	size_t section_number;
};

// Its entries are in the file's order, and all of it lies in the arena.
struct tw_ini {
	const struct tw_ini_entry *items;
	size_t count;
};

// Lines that are neither a heading nor a setting are passed over.
struct tw_error *tw_ini_parse(struct tw_arena *arena, struct tw_bytes file, struct tw_ini *out);

// The last value of that key, or NULL.
const char *tw_ini_get(const struct tw_ini *ini, const char *section, const char *key);

#endif
