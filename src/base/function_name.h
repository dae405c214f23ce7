// Matching a function's name as people type it against the full names of symbols.
#ifndef TW_BASE_FUNCTION_NAME_H
#define TW_BASE_FUNCTION_NAME_H

#include "base/reader.h"

struct tw_function_name {
	const char *text;
	// A part that a mangled name must hold too. It may be empty.
	struct tw_bytes word;
};

struct tw_function_name tw_function_name_of(const char *text);

// A quick test, for a name that may still be mangled.
static inline bool tw_function_name_may_match(const struct tw_function_name *wanted,
					      const char *name)
{
	return memmem(name, strlen(name), wanted->word.data, wanted->word.size);
}

// Scopes, template arguments, parameters and the suffix of a compiler's clone may be left out. A
// part that was split off a function is not that function.
bool tw_function_name_matches(const struct tw_function_name *wanted, const char *name);

// A demangled name without its return type and parameters.
struct tw_bytes tw_function_name_trim(const char *name);

// Where the suffix of a cold part starts, as in f.cold, f.cold.1 and f() [clone .cold]; or NULL.
static inline const char *tw_cold_suffix(const char *name)
{
	const char *at = strstr(name, " [clone .cold");
	if (at)
		return at;
	for (at = name; (at = strstr(at, ".cold")); at++)
		if (!at[strlen(".cold")] || at[strlen(".cold")] == '.')
			return at;
	return NULL;
}

#endif
