#include "format/ini.h"

#include "base/file.h"
#include "base/limits.h"

#define MAX_BYTES TW_MIB

// Drops any comment and quotes.
static const char *value_in(char *text)
{
	text = tw_trim(text);
	char *end = *text == '"' ? strchr(++text, '"') : NULL;
	for (char *at = text; !end && *at; at++)
		if (strchr(";#", *at) && at > text && strchr(" \t", at[-1]))
			end = at;
	if (end)
		*end = '\0';
	return tw_trim(text);
}

struct tw_error *tw_ini_parse(struct tw_arena *arena, struct tw_bytes file, struct tw_ini *out)
{
	TW_AUTO_BUFFER struct tw_buffer converted = { 0 }, entries = { 0 };
	struct tw_ini_entry entry = { .section = "" };
	struct tw_bytes line;
	TW_TRY(tw_limit_check(file.size, MAX_BYTES, "bytes in an INI file",
			      "check that it is the file that belongs to the snapshot"));
	TW_TRY(tw_text_of(file, &converted, &file));
	for (struct tw_reader in = tw_reader_of(file); tw_reader_line(&in, &line);) {
		char *text = tw_arena_text(arena, (const char *)line.data, line.size), *end;
		TW_NEED(text);
		text = tw_trim(text);
		if (*text == '[' && (end = strchr(text, ']'))) {
			*end = '\0';
			entry.section = tw_trim(text + 1);
			entry.section_number++;
		} else if (!strchr(";#", *text) && (end = strchr(text, '='))) {
			*end = '\0';
			entry.key = tw_trim(text);
			entry.value = value_in(end + 1);
			tw_buffer_add(&entries, &entry, sizeof entry);
		}
	}
	TW_TRY(tw_buffer_check(&entries));
	*out = (struct tw_ini){ tw_arena_copy(arena, entries.data, entries.size),
				entries.size / sizeof entry };
	TW_NEED(out->items);
	return NULL;
}

const char *tw_ini_get(const struct tw_ini *ini, const char *section, const char *key)
{
	const char *value = NULL;
	TW_EACH (entry, ini)
		if (!strcasecmp(entry->section, section) && !strcasecmp(entry->key, key))
			value = entry->value;
	return value;
}
