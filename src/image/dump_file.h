// The formats in which memory is dumped.
#ifndef TW_IMAGE_DUMP_FILE_H
#define TW_IMAGE_DUMP_FILE_H

#include "image/dump.h"

// Raw memory has no mark, so it is not among them.
bool tw_is_dump(struct tw_bytes file);
// Takes any other file for raw physical memory. `file` must outlive the dump.
struct tw_error *tw_dump_read_file(struct tw_dump *dump, struct tw_bytes file);

// Adds a module for each segment of the ELF image whose header lies at `address`, if one does.
struct tw_error *tw_dump_add_elf(struct tw_dump *dump, const char *name, uint64_t address);

// The rest is for the formats themselves.

struct tw_dump_format {
	const char *name;
	bool (*detect)(struct tw_bytes file);
	struct tw_error *(*read)(struct tw_dump *dump, struct tw_bytes file);
};

extern const struct tw_dump_format tw_dump_elf, tw_dump_kdump, tw_dump_minidump, tw_dump_windows;

#define TW_DUMP_CUT_SHORT "the dump is cut short, so its later pages are missing"

// Takes what QEMU's and Linux's notes say of paging.
void tw_dump_take_notes(struct tw_dump *dump, struct tw_reader notes, bool is_64_bit);
void tw_dump_take_vmcoreinfo(struct tw_dump *dump, struct tw_bytes text);
// Windows' text as UTF-8. NULL without memory.
const char *tw_dump_text(struct tw_dump *dump, struct tw_bytes utf16);

// A bit for each page of a machine, which is set if the dump has it.
struct tw_page_bitmap {
	struct tw_bytes bits;
	// How many are set before each group of them, as far as they have been counted.
	TW_VEC(uint64_t) counts;
};

// How many pages the dump has before that one; TW_UNKNOWN if it lacks it.
uint64_t tw_page_bitmap_rank(struct tw_page_bitmap *bitmap, uint64_t page);

#endif
