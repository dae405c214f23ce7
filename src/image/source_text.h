// Finding source files on this machine, and reading their lines.
#ifndef TW_IMAGE_SOURCE_TEXT_H
#define TW_IMAGE_SOURCE_TEXT_H

#include "image/image.h"
#include <tracewalk/code.h>

struct tw_source_file {
	// NULL if it was not found.
	const char *path;
	struct tw_buffer text;
	TW_VEC(struct tw_bytes) lines;
};

// A zeroed one has no source maps. Not thread-safe.
struct tw_source_texts {
	TW_VEC(struct tw_source_map) maps;
	TW_VEC(struct tw_source_file) files;
	struct tw_map file_numbers;
	struct tw_arena arena;
};

struct tw_error *tw_source_texts_map(struct tw_source_texts *texts, struct tw_source_map map);
// Takes a text that a GPU kernel's image holds. Else it looks where the source maps say, under the
// sysroot, and at the path itself.
struct tw_error *tw_source_texts_read(struct tw_source_texts *texts, const struct tw_images *images,
				      const struct tw_location *location,
				      struct tw_source_line *out);
void tw_source_texts_deinit(struct tw_source_texts *texts);

#endif
