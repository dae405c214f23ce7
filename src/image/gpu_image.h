// A GPU kernel as an ELF image, so that it has symbols, lines and source text as any other has.
#ifndef TW_IMAGE_GPU_IMAGE_H
#define TW_IMAGE_GPU_IMAGE_H

#include "base/buffer.h"
#include <tracewalk/walk.h>

// It holds a path, a zero, and the text of that file.
#define TW_SOURCE_SECTION ".tracewalk.source"
// Where the code lies in the image.
#define TW_GPU_IMAGE_CODE_OFFSET TW_PAGE_BYTES

// What the compiler was given, and what it said of a kernel. A zeroed one knows nothing.
struct tw_gpu_debug {
	// An ELF file with DWARF.
	struct tw_bytes elf;
	// A program is built from a string, which has no name of its own.
	const char *path;
	struct tw_bytes text;
};

// Its addresses are offsets in the code, where threads begin at `entry`. Debug information that
// cannot be read is left out.
struct tw_error *tw_gpu_image_make(const char *name, enum tw_mode mode, struct tw_bytes code,
				   uint64_t entry, const struct tw_gpu_debug *debug,
				   struct tw_buffer *out);

// The text of that file, if `image` is such an image and holds it; or else no data.
struct tw_bytes tw_gpu_image_source(struct tw_bytes image, const char *path);

#endif
