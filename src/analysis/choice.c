#include "analysis/choice.h"

#include <fnmatch.h>

#define MAX_NAME_BYTES 1024

// The pattern without its kind, or NULL if it is for another.
static const char *for_kind(const char *pattern, const char *kind)
{
	static const char *const kinds[] = { "function:", "file:", "image:" };
	for (size_t i = 0; i < TW_COUNT(kinds); i++)
		if (tw_starts_with(pattern, kinds[i]) && pattern[strlen(kinds[i])] != ':')
			return strcmp(kinds[i], kind) ? NULL : pattern + strlen(kind);
	return pattern;
}

// The whole name, or its part before any of `stops`.
static bool matches_start(const char *pattern, const char *name, const char *stops)
{
	char start[MAX_NAME_BYTES];
	snprintf(start, sizeof start, "%.*s", (int)strcspn(name, stops), name);
	return !strcmp(pattern, name) || !fnmatch(pattern, name, 0) || !fnmatch(pattern, start, 0);
}

static bool matches_path(const char *pattern, const char *path)
{
	char bare[MAX_NAME_BYTES];
	if (!pattern || !path)
		return false;
	pattern += tw_starts_with(pattern, "./") ? 2 : 0;
	snprintf(bare, sizeof bare, "%.*s", (int)strlen(pattern) - tw_ends_with(pattern, "/"),
		 pattern);
	// A word without a slash is no folder: `parse` is not to take all of parse/.
	int flags = strchr(pattern, '/') ? FNM_LEADING_DIR : 0;
	for (const char *part = path; *part; part++)
		if ((part == path || part[-1] == '/' || part[-1] == '\\') &&
		    (!strcmp(bare, part) || !fnmatch(bare, part, flags)))
			return true;
	return false;
}

static bool names_function(const char *pattern, struct tw_code_names names)
{
	pattern = for_kind(pattern, "function:");
	return pattern && names.function && matches_start(pattern, names.function, "(.@");
}

static bool matches(const char *pattern, struct tw_code_names names)
{
	const char *image = for_kind(pattern, "image:");
	return names_function(pattern, names) ||
	       matches_path(for_kind(pattern, "file:"), names.file) ||
	       matches_path(image, names.image) ||
	       (image && names.image && matches_start(image, tw_base_name(names.image), "."));
}

enum tw_verdict tw_choice_judge(const struct tw_choice *choice, struct tw_code_names names)
{
	bool is_taken = !choice->only_count;
	for (size_t i = 0; i < choice->only_count; i++)
		is_taken |= matches(choice->only[i], names);
	for (size_t i = 0; i < choice->skip_count; i++) {
		if (names_function(choice->skip[i], names))
			return TW_LEFT_OUT_BY_NAME;
		is_taken &= !matches(choice->skip[i], names);
	}
	return is_taken ? TW_TAKEN : TW_LEFT_OUT;
}

bool tw_choice_skips_image(const struct tw_choice *choice, const char *image)
{
	for (size_t i = 0; i < choice->skip_count; i++)
		if (matches(choice->skip[i], (struct tw_code_names){ .image = image }))
			return true;
	return false;
}
