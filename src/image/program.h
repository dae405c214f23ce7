// What the kernel and the dynamic linker read in an ELF file.
#ifndef TW_IMAGE_PROGRAM_H
#define TW_IMAGE_PROGRAM_H

#include "image/image.h"

// Addresses are those that it was linked for. All is 0 for an image that is not ELF.
struct tw_program {
	// Rather than a library.
	bool is_program;
	uint64_t entry, headers, header_count, header_bytes, dynamic;
	// The path of its dynamic linker, or NULL.
	const char *interpreter;
};

// For an image that has been loaded.
struct tw_program tw_program_of(const struct tw_image *image);

// Whether the program never changes the byte at an address. `size` becomes how many more are alike.
bool tw_image_is_constant(const struct tw_image *image, uint64_t address, uint64_t *size);

#endif
