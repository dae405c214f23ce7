// Where the code that ran has a named function or source line. Not thread-safe.
#ifndef TW_IMAGE_SEARCH_H
#define TW_IMAGE_SEARCH_H

#include "base/nearest.h"
#include "image/line_search.h"
#include "image/memory.h"
#include <tracewalk/sites.h>

// An address, where `image` is mapped there. With no image, wherever it is run.
struct tw_site {
	uint64_t address;
	const struct tw_image *image;
	// For a line, its whole path.
	const char *file;
};

typedef TW_VEC(struct tw_site) tw_site_list;

// Adds a site for each place where that address of the image is mapped.
struct tw_error *tw_site_list_add(tw_site_list *sites, const struct tw_memory *memory,
				  const struct tw_image *image, uint64_t image_address,
				  const char *file);

static inline bool tw_site_is_in(const struct tw_site *site, const struct tw_mapping *mapping)
{
	return site->address >= mapping->start && site->address < mapping->end &&
	       (!site->image || site->image == mapping->image);
}

// These add at least one site, or fail with TW_ERR_NOT_FOUND and name the nearest that there are.
// A function's sites are its entries, those of inlined copies too if they are wanted.
struct tw_error *tw_search_function(struct tw_memory *memory, const char *name, uint64_t offset,
				    bool wants_copies, tw_site_list *sites);
// `file` is a path, or its last parts.
struct tw_error *tw_search_line(struct tw_memory *memory, const char *file, uint32_t line,
				tw_site_list *sites);

// Where a global or static variable lies, or TW_UNKNOWN. `nearest` is offered the other names.
struct tw_error *tw_search_variable(struct tw_memory *memory, const char *name,
				    struct tw_nearest *nearest, uint64_t *address,
				    uint64_t *size_bytes);

// As tw_lines_each_range(), for all the code that ran.
struct tw_error *tw_search_code_with_lines(struct tw_memory *memory, tw_range_fn *receive,
					   void *context);

// As tw_sites_complete().
struct tw_error *tw_search_names(struct tw_memory *memory, const char *prefix, tw_name_fn *receive,
				 void *context);

#endif
