// What the headers of an ELF file say.
#ifndef TW_IMAGE_ELF_H
#define TW_IMAGE_ELF_H

#include "base/reader.h"
#include "base/vec.h"

#include <gelf.h>
#include <tracewalk/walk.h>

#define TW_BUILD_ID_MAX_BYTES 64
#define TW_BUILD_ID_TEXT_BYTES (2 * TW_BUILD_ID_MAX_BYTES + 1)

// A size of 0 means that there is none.
struct tw_build_id {
	uint8_t size, bytes[TW_BUILD_ID_MAX_BYTES];
};

struct tw_elf_segment {
	uint64_t address, offset, size_bytes;
	bool executable;
};

struct tw_elf {
	// The loadable ones that have bytes in the file.
	TW_VEC(struct tw_elf_segment) segments;
	struct tw_build_id build_id;
	// Whether there is a disassembler for it, and the mode of code that is not marked
	// otherwise.
	bool is_known, is_32_bit;
	enum tw_mode mode;
	// It has code to load; and that can lie only where it was linked.
	bool has_code, is_fixed;
};

bool tw_is_elf(struct tw_bytes bytes);
// `elf` starts zeroed, and needs tw_elf_deinit() even after a failure.
struct tw_error *tw_elf_init(struct tw_elf *elf, struct tw_bytes bytes);
void tw_elf_deinit(struct tw_elf *elf);

// Takes the build id, if it is among those notes.
void tw_elf_read_notes(struct tw_elf *elf, struct tw_reader in, uint64_t alignment);

// The address of a byte of the file, or TW_UNKNOWN if no segment's pages hold it.
uint64_t tw_elf_address(const struct tw_elf *elf, uint64_t offset);
// Where the file holds the byte at an address, or TW_UNKNOWN.
uint64_t tw_elf_offset(const struct tw_elf *elf, uint64_t address);

// Reads the header too. NULL if either is damaged.
const char *tw_elf_section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header);

struct tw_build_id tw_build_id_of(const uint8_t *bytes, size_t size);
// Allows for perf, which cuts or pads every id to 20 bytes.
bool tw_build_id_matches(const struct tw_build_id *recorded, const struct tw_build_id *found);
const char *tw_build_id_text(const struct tw_build_id *id, char text[TW_BUILD_ID_TEXT_BYTES]);

#endif
