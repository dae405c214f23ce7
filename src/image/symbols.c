#include "image/symbols.h"

#include "base/buffer.h"
#include "image/decorated.h"

#include <ctype.h>
#include <libiberty/demangle.h>

// Symbols inside symbols are rare, so the search for one that covers an address is kept short.
#define MAX_NESTING 256

static char *skip_blanks(char *text)
{
	return text + strspn(text, " \t");
}

// kallsyms has "ADDRESS TYPE NAME [MODULE]", and a perf map "ADDRESS SIZE NAME", where the name may
// hold spaces. The types of code are t and w.
static bool parse_line(char *line, bool is_kallsyms, struct tw_symbol_entry *entry)
{
	char *rest;
	entry->address = strtoull(line, &rest, 16);
	if (rest == line || !isblank((unsigned char)*rest))
		return false;
	char *field = skip_blanks(rest);
	if (is_kallsyms) {
		// The kernel writes 0 for the addresses that it hides from the reader.
		if (!entry->address || !*field || !strchr("tTwW", *field))
			return false;
		entry->end = UINT64_MAX;
		entry->is_label = true;
		entry->rank = *field == 'T';
		rest = field + 1;
	} else {
		entry->end = tw_add_clamped(entry->address, strtoull(field, &rest, 16));
	}
	if (rest == field || !isblank((unsigned char)*rest))
		return false;
	char *name = skip_blanks(rest);
	size_t size = is_kallsyms ? strcspn(name, " \t") : strlen(name);
	while (size && isblank((unsigned char)name[size - 1]))
		size--;
	name[size] = '\0';
	entry->name = name;
	return size;
}

struct tw_error *tw_symbols_add_list(struct tw_symbols *symbols, struct tw_bytes text,
				     bool is_kallsyms)
{
	struct tw_reader in = tw_reader_of(text);
	for (struct tw_bytes line; tw_reader_line(&in, &line);) {
		// In a perf map a later line describes newer code.
		struct tw_symbol_entry entry = { .rank = (uint32_t)symbols->entries.count };
		char *copy = tw_arena_text(&symbols->arena, (const char *)line.data, line.size);
		TW_NEED(copy);
		if (parse_line(copy, is_kallsyms, &entry))
			TW_TRY(TW_PUSH(&symbols->entries, entry));
	}
	return NULL;
}

static int compare_entries(const void *left, const void *right)
{
	const struct tw_symbol_entry *a = left, *b = right;
	if (a->address != b->address)
		return TW_COMPARE(a->address, b->address);
	return a->rank != b->rank ? TW_COMPARE(a->rank, b->rank) : strcmp(b->name, a->name);
}

static int compare_marks(const void *left, const void *right)
{
	const struct tw_code_mark *a = left, *b = right;
	return a->address != b->address ? TW_COMPARE(a->address, b->address)
					: TW_COMPARE(b->is_data, a->is_data);
}

void tw_symbols_sort(struct tw_symbols *symbols)
{
	TW_SORT(&symbols->marks, compare_marks);
	TW_SORT(&symbols->entries, compare_entries);
	struct tw_symbol_entry *entries = symbols->entries.items;
	uint64_t next = UINT64_MAX, reach = 0;
	for (size_t i = symbols->entries.count; i--;) {
		if (i + 1 < symbols->entries.count && entries[i + 1].address > entries[i].address)
			next = entries[i + 1].address;
		if (entries[i].is_label)
			entries[i].end = TW_MIN(entries[i].end, next);
	}
	TW_EACH (entry, &symbols->entries)
		entry->reach = reach = TW_MAX(reach, entry->end);
}

struct tw_symbol_entry *tw_symbols_find(const struct tw_symbols *symbols, uint64_t address,
					bool nearest_export)
{
	struct tw_symbol_entry *entries = symbols->entries.items;
	size_t count = TW_RANK(&symbols->entries, address, address);
	for (size_t i = count; i && count - i < MAX_NESTING && entries[i - 1].reach > address; i--)
		if (entries[i - 1].end > address)
			return &entries[i - 1];
	for (size_t i = count; i && nearest_export; i--)
		if (entries[i - 1].is_exported)
			return &entries[i - 1];
	return NULL;
}

static void collect(const char *text, size_t size, void *buffer)
{
	tw_buffer_add(buffer, text, size);
}

const char *tw_demangle(struct tw_arena *arena, const char *name)
{
	if (!tw_starts_with(name, "_Z") && !tw_starts_with(name, "_R"))
		return tw_undecorate(arena, name);
	// What follows an @ is a version, "plt" or "import".
	const char *suffix = strchrnul(name, '@');
	TW_AUTO_FREE char *mangled = strndup(name, (size_t)(suffix - name));
	TW_AUTO_BUFFER struct tw_buffer plain = { 0 };
	if (!mangled)
		return NULL;
	// Rust's older names are valid C++ names too, so Rust is asked first.
	if (!rust_demangle_callback(mangled, 0, collect, &plain)) {
		plain.size = 0;
		if (!cplus_demangle_v3_callback(mangled, DMGL_PARAMS | DMGL_ANSI, collect, &plain))
			return name;
	}
	tw_buffer_string(&plain, suffix);
	return plain.failed ? NULL : tw_arena_string(arena, (const char *)plain.data);
}

const char *tw_symbol_demangle(struct tw_arena *arena, struct tw_symbol_entry *entry)
{
	const char *name = entry->is_demangled ? entry->name : tw_demangle(arena, entry->name);
	entry->is_demangled = name;
	entry->name = name ? name : entry->name;
	return name;
}

void tw_symbols_deinit(struct tw_symbols *symbols)
{
	free(symbols->entries.items);
	free(symbols->marks.items);
	free(symbols->variables.items);
	tw_arena_deinit(&symbols->arena);
}
