// Wrapping sections in an ELF file, for libdw to read.
#ifndef TW_IMAGE_ELF_WRITER_H
#define TW_IMAGE_ELF_WRITER_H

#include "base/buffer.h"

#include <elf.h>

#define TW_ELF_MAX_SECTIONS 40
// The number that the first section gets.
#define TW_ELF_FIRST_SECTION 2

// A table of symbols is followed by their names. At most one section is code, and lies at address
// 0.
struct tw_elf_section {
	const char *name;
	struct tw_bytes bytes;
	uint32_t type;
	bool is_code;
};

// A zeroed one has no sections.
struct tw_elf_parts {
	uint16_t machine;
	uint32_t flags;
	size_t count;
	struct tw_elf_section sections[TW_ELF_MAX_SECTIONS];
};

// One too many is left out.
static inline void tw_elf_add_section(struct tw_elf_parts *parts, struct tw_elf_section section)
{
	if (parts->count < TW_ELF_MAX_SECTIONS)
		parts->sections[parts->count++] = section;
}

// `out` starts empty.
struct tw_error *tw_elf_write(const struct tw_elf_parts *parts, struct tw_buffer *out);

#endif
