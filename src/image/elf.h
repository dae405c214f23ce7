// The headers and notes of an ELF file.
#ifndef TW_IMAGE_ELF_H
#define TW_IMAGE_ELF_H

#include "image/layout.h"

#include <gelf.h>

bool tw_is_elf(struct tw_bytes bytes);
// libelf's handle, which needs elf_end(); or NULL.
Elf *tw_elf_open(struct tw_bytes bytes);
// `layout` starts zeroed, and needs tw_layout_deinit() even after a failure.
struct tw_error *tw_elf_read(struct tw_layout *layout, struct tw_bytes bytes);

struct tw_elf_note {
	const char *owner;
	uint32_t type;
	struct tw_bytes value;
};

// False after the last whole note.
bool tw_elf_next_note(struct tw_reader *in, uint64_t alignment, struct tw_elf_note *out);
// Leaves `id` as it is if there is none.
void tw_elf_find_build_id(struct tw_reader notes, uint64_t alignment, struct tw_build_id *id);

// Reads the header too. NULL if either is damaged.
const char *tw_elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header);

#endif
