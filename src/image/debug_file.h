// An ELF image as libdw sees it, together with its separate debug file.
#ifndef TW_IMAGE_DEBUG_FILE_H
#define TW_IMAGE_DEBUG_FILE_H

#include "image/image.h"

#include <elfutils/libdwfl.h>
#include <limits.h>

// One of the files that libdw has mapped.
struct tw_debug_mapping {
	Elf *elf;
	struct tw_guard *guard;
};

// It must not move once opened. A zeroed one is closed.
struct tw_debug_file {
	const struct tw_image *image;
	const char *sysroot;
	Dwfl *session;
	// NULL if libdw cannot read the image. Its addresses are those that the image was linked
	// for.
	Dwfl_Module *module;
	// Our own mapping of the separate file, which shows a rewrite.
	struct tw_file separate;
	TW_VEC(struct tw_debug_mapping) mappings;
};

// Where a package would put the debug file with that id, under `root`.
bool tw_debug_file_path(const char *root, const struct tw_build_id *id, char path[PATH_MAX]);

void tw_debug_file_init(struct tw_debug_file *file, const struct tw_image *image,
			const char *sysroot);
void tw_debug_file_deinit(struct tw_debug_file *file);

// These two need a module. They guard the files that libdw maps for them.
struct tw_error *tw_debug_file_count_symbols(struct tw_debug_file *file, int *out);
// `out` is NULL if there is none.
struct tw_error *tw_debug_file_dwarf(struct tw_debug_file *file, Dwarf_Addr *bias, Dwarf **out);

// As tw_guard_check().
struct tw_error *tw_debug_file_check(const struct tw_debug_file *file);

#endif
