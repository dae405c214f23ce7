#include "image/search.h"

#include "base/function_name.h"
#include "base/nearest.h"
#include "image/line_search.h"
#include "image/names.h"

#define NO_LINES_REMEDY                                                                            \
	"the code that ran has no line information: build it with -g, or install its debug files"

struct search {
	struct tw_memory *memory;
	tw_site_list *sites;
	// The image being searched.
	struct tw_image *image;
	struct tw_nearest nearest;
	// For a function, and the module that it must be in, if that has a size.
	struct tw_bytes module;
	struct tw_function_name name;
	uint64_t offset;
	bool found_resolver, wants_copies;
	// For a line. The last two are the closest ones that have code, or 0.
	const char *file;
	uint32_t line, line_before, line_after;
	// For a list of names.
	const char *prefix;
	tw_name_fn *receive;
	void *context;
};

typedef struct tw_error *image_fn(struct search *search, struct tw_image_names *names);

static bool is_in_module(const struct search *search, const struct tw_image *image)
{
	struct tw_bytes name = tw_image_module_name(image), wanted = search->module;
	return !wanted.size ||
	       ((wanted.size == name.size || wanted.size == strlen((const char *)name.data)) &&
		!strncasecmp((const char *)name.data, (const char *)wanted.data, wanted.size));
}

static struct tw_error *each_image(struct search *search, unsigned parts, image_fn *visit)
{
	TW_EACH (image, &search->memory->images.all) {
		if ((!((*image)->findings & TW_IMAGE_ENTERED) && !(*image)->name_list) ||
		    !is_in_module(search, *image))
			continue;
		TW_TRY(tw_names_read(search->memory, search->image = *image, parts));
		TW_TRY(visit(search, (*image)->names));
	}
	return NULL;
}

struct tw_error *tw_site_list_add(tw_site_list *sites, const struct tw_memory *memory,
				  const struct tw_image *image, uint64_t image_address,
				  const char *file)
{
	// A list of names may stand for code that the user has placed over its mapping.
	const struct tw_image *holder = image->name_list ? NULL : image;
	TW_EACH (mapping, &memory->mappings) {
		uint64_t address = (*mapping)->image == image
					   ? tw_names_mapped_address(*mapping, image_address)
					   : TW_UNKNOWN;
		if (address != TW_UNKNOWN)
			TW_TRY(TW_PUSH(sites, (struct tw_site){ address, holder, file }));
	}
	return NULL;
}

static struct tw_error *add_sites(struct search *search, uint64_t image_address, const char *file)
{
	return tw_site_list_add(search->sites, search->memory, search->image, image_address, file);
}

static struct tw_error *match_functions(struct search *search, struct tw_image_names *names)
{
	TW_EACH (entry, &names->symbols.entries) {
		if (!tw_function_name_may_match(&search->name, entry->name))
			continue;
		TW_NEED(tw_symbols_name(&names->symbols, entry));
		if (!tw_function_name_matches(&search->name, entry->name))
			continue;
		search->found_resolver |= entry->is_resolver;
		if (!entry->is_resolver)
			TW_TRY(add_sites(search, entry->address + search->offset, NULL));
	}
	if (!search->wants_copies)
		return NULL;
	TW_TRY(tw_lines_list_copies(&names->lines));
	TW_EACH (copy, &names->lines.copies) {
		if (!tw_function_name_may_match(&search->name, copy->name))
			continue;
		TW_NEED(copy->name = tw_demangle(&names->lines.arena, copy->name));
		if (tw_function_name_matches(&search->name, copy->name))
			TW_TRY(add_sites(search, copy->entry, NULL));
	}
	return NULL;
}

static void offer_function(struct search *search, const char *name)
{
	struct tw_bytes plain = tw_function_name_trim(name);
	if (!search->receive)
		tw_nearest_offer(&search->nearest, (const char *)plain.data, plain.size);
	else if (tw_starts_with((const char *)plain.data, search->prefix) &&
		 plain.size >= strlen(search->prefix))
		search->receive(search->context, (const char *)plain.data, plain.size);
}

static struct tw_error *offer_functions(struct search *search, struct tw_image_names *names)
{
	TW_EACH (entry, &names->symbols.entries) {
		TW_NEED(tw_symbols_name(&names->symbols, entry));
		offer_function(search, entry->name);
	}
	TW_TRY(tw_lines_list_copies(&names->lines));
	TW_EACH (copy, &names->lines.copies) {
		TW_NEED(copy->name = tw_demangle(&names->lines.arena, copy->name));
		offer_function(search, copy->name);
	}
	return NULL;
}

static struct tw_error *offer_all_functions(struct search *search)
{
	TW_EACH (mapping, &search->memory->mappings)
		if ((*mapping)->symbol)
			offer_function(search, (*mapping)->symbol);
	return each_image(search, TW_NAMES_SYMBOLS | TW_NAMES_LINES, offer_functions);
}

struct tw_error *tw_search_function(struct tw_memory *memory, const char *name, uint64_t offset,
				    bool wants_copies, tw_site_list *sites)
{
	TW_CLEANUP(tw_arena_deinit) struct tw_arena arena = { 0 };
	struct search search = { memory, sites, .nearest = { .wanted = name }, .offset = offset,
				 .wants_copies = wants_copies };
	unsigned parts = TW_NAMES_SYMBOLS | (wants_copies ? TW_NAMES_LINES : 0);
	const char *mark = strchr(name, '!');
	if (mark && !memmem(name, (size_t)(mark - name), "operator", strlen("operator"))) {
		search.module = (struct tw_bytes){ (const uint8_t *)name, (size_t)(mark - name) };
		name = mark + 1;
	}
	const char *plain = tw_demangle(&arena, name);
	size_t known = sites->count;
	TW_NEED(plain);
	search.name = tw_function_name_of(plain);
	TW_EACH (mapping, &memory->mappings)
		if ((*mapping)->symbol &&
		    tw_function_name_matches(&search.name, (*mapping)->symbol))
			TW_TRY(TW_PUSH(sites, (struct tw_site){ (*mapping)->start + offset,
								(*mapping)->image, NULL }));
	TW_TRY(each_image(&search, parts, match_functions));
	// The symbol of an indirect function, such as strlen, only chooses the code. Its calls go
	// through stubs.
	if (search.found_resolver) {
		TW_NEED(plain = tw_arena_format(&arena, "%s@plt", plain));
		search.name = tw_function_name_of(plain);
		TW_TRY(each_image(&search, parts, match_functions));
	}
	if (sites->count > known)
		return NULL;
	TW_TRY(offer_all_functions(&search));
	return tw_nearest_error(
		&search.nearest, TW_ERR_NOT_FOUND, "function",
		"the code that ran has no symbols: give an address, as in 0x4011a0");
}

// Compares whole parts from the end. A "." counts for nothing, and ".." cancels the part before it.
static struct tw_bytes previous_part(const char *path, const char **end)
{
	for (unsigned cancelled = 0; *end > path;) {
		const char *start = *end;
		while (start > path && start[-1] != '/' && start[-1] != '\\')
			start--;
		struct tw_bytes part = { (const uint8_t *)start, (size_t)(*end - start) };
		*end = start - (start > path);
		if (part.size <= 2 && !memcmp(start, "..", part.size))
			cancelled += part.size == 2;
		else if (!cancelled--)
			return part;
	}
	return (struct tw_bytes){ 0 };
}

static bool is_wanted_file(void *context, const char *path)
{
	struct search *search = context;
	const char *wanted_end = strchr(search->file, '\0'), *end = strchr(path, '\0');
	for (;;) {
		struct tw_bytes wanted = previous_part(search->file, &wanted_end);
		struct tw_bytes part = previous_part(path, &end);
		if (!wanted.size)
			return true;
		if (!part.data || part.size != wanted.size ||
		    (tw_is_windows_path(path) ? strncasecmp : strncmp)(
			    (const char *)part.data, (const char *)wanted.data, part.size) != 0)
			return false;
	}
}

static bool offer_file(void *context, const char *path)
{
	struct search *search = context;
	const char *name = strchr(search->file, '/') ? path : tw_base_name(path);
	tw_nearest_offer(&search->nearest, name, strlen(name));
	return false;
}

static bool is_sought_line(struct search *search, uint32_t line)
{
	if (line < search->line)
		search->line_before = TW_MAX(search->line_before, line);
	if (line > search->line && (!search->line_after || line < search->line_after))
		search->line_after = line;
	return line == search->line;
}

static struct tw_error *match_statement(void *context, const char *file, uint32_t line,
					uint64_t address)
{
	return is_sought_line(context, line) ? add_sites(context, address, file) : NULL;
}

static struct tw_error *match_lines(struct search *search, struct tw_image_names *names)
{
	return tw_lines_each_statement(&names->lines, is_wanted_file, match_statement, search);
}

static struct tw_error *offer_files(struct search *search, struct tw_image_names *names)
{
	return tw_lines_each_statement(&names->lines, offer_file, match_statement, search);
}

static struct tw_error *match_generated_lines(struct search *search,
					      const struct tw_mapping *mapping)
{
	for (size_t i = 0; i < mapping->line_count; i++) {
		const struct tw_generated_line *row = &mapping->lines[i];
		if (is_wanted_file(search, row->file) && is_sought_line(search, row->line))
			TW_TRY(TW_PUSH(search->sites,
				       (struct tw_site){ mapping->start + row->address,
							 mapping->image, row->file }));
	}
	return NULL;
}

struct tw_error *tw_search_line(struct tw_memory *memory, const char *file, uint32_t line,
				tw_site_list *sites)
{
	struct search search = { memory, sites, .nearest = { .wanted = file }, .file = file,
				 .line = line };
	size_t known = sites->count;
	TW_EACH (mapping, &memory->mappings)
		TW_TRY(match_generated_lines(&search, *mapping));
	TW_TRY(each_image(&search, TW_NAMES_LINES, match_lines));
	if (sites->count > known)
		return NULL;
	if (search.line_before && search.line_after)
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "%s:%" PRIu32 " has no code; nearest: %s:%" PRIu32
				    ", %s:%" PRIu32,
				    file, line, file, search.line_before, file, search.line_after);
	if (search.line_before || search.line_after)
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "%s:%" PRIu32 " has no code; nearest: %s:%" PRIu32, file, line,
				    file, search.line_before + search.line_after);
	TW_TRY(each_image(&search, TW_NAMES_LINES, offer_files));
	return tw_nearest_error(&search.nearest, TW_ERR_NOT_FOUND, "source file", NO_LINES_REMEDY);
}

struct range_search {
	const struct tw_mapping *mapping;
	tw_range_fn *receive;
	void *context;
};

static struct tw_error *map_range(void *context, uint64_t start, uint64_t end)
{
	const struct range_search *search = context;
	const struct tw_mapping *mapping = search->mapping;
	uint64_t last = tw_names_mapped_address(mapping, end - 1);
	start = tw_names_mapped_address(mapping, start);
	if (start == TW_UNKNOWN && last == TW_UNKNOWN)
		return NULL;
	return search->receive(search->context, start == TW_UNKNOWN ? mapping->start : start,
			       last == TW_UNKNOWN ? mapping->end : last + 1);
}

struct tw_error *tw_search_code_with_lines(struct tw_memory *memory, tw_range_fn *receive,
					   void *context)
{
	TW_EACH (each, &memory->mappings) {
		const struct tw_mapping *mapping = *each;
		if (mapping->line_count)
			TW_TRY(receive(context, mapping->start, mapping->end));
		if (mapping->symbol || !(mapping->image->findings & TW_IMAGE_ENTERED))
			continue;
		TW_TRY(tw_names_read(memory, mapping->image, TW_NAMES_LINES));
		TW_TRY(tw_lines_each_range(&mapping->image->names->lines, map_range,
					   &(struct range_search){ mapping, receive, context }));
	}
	return NULL;
}

struct tw_error *tw_search_names(struct tw_memory *memory, const char *prefix, tw_name_fn *receive,
				 void *context)
{
	return offer_all_functions(&(struct search){ memory, .prefix = prefix, .receive = receive,
						     .context = context });
}

struct tw_error *tw_search_variable(struct tw_memory *memory, const char *name,
				    struct tw_nearest *nearest, uint64_t *address,
				    uint64_t *size_bytes)
{
	const struct tw_image *last = NULL;
	*address = TW_UNKNOWN;
	TW_EACH (each, &memory->mappings) {
		const struct tw_mapping *mapping = *each;
		// With the index cached, an image whose code ran may not have been loaded yet.
		if (mapping->image->findings & TW_IMAGE_ENTERED)
			TW_TRY(tw_image_load(&memory->images, mapping->image));
		if (mapping->image == last || !mapping->image->layout.format)
			continue;
		last = mapping->image;
		TW_TRY(tw_names_read(memory, mapping->image, TW_NAMES_SYMBOLS));
		TW_EACH (variable, &last->names->symbols.variables) {
			if (!strcmp(variable->name, name)) {
				*address = variable->address + mapping->start -
					   tw_names_address(mapping, mapping->start);
				*size_bytes = variable->size_bytes;
				return NULL;
			}
			tw_nearest_offer(nearest, variable->name, strlen(variable->name));
		}
	}
	return NULL;
}
