// What is known of an image beyond its code. Each part is read on first use. Not thread-safe.
#ifndef TW_IMAGE_NAMES_H
#define TW_IMAGE_NAMES_H

#include "image/lines.h"
#include "image/memory.h"
#include "image/pdb.h"
#include "image/symbols.h"
#include "image/unwind.h"

enum tw_names_part {
	TW_NAMES_SYMBOLS = 1 << 0,
	TW_NAMES_LINES = 1 << 1,
	TW_NAMES_UNWIND = 1 << 2,
	// Only finds it.
	TW_NAMES_PDB = 1 << 3,
};

struct tw_image_names {
	// Those that have been read: any of enum tw_names_part.
	unsigned parts;
	struct tw_debug_file debug;
	struct tw_symbols symbols;
	struct tw_lines lines;
	tw_unwind_table unwind;
	// For a PE image: its PDB, or else why a file of that name was not used, or NULL.
	struct tw_pdb pdb;
	const char *pdb_problem;
	// Its DWARF, and the ELF file that was made of that.
	Dwarf *dwarf;
	Elf *wrapper;
	struct tw_buffer wrapped;
	// Names with their module's before them, by the address of the plain name.
	TW_VEC(const char *) qualified;
	struct tw_map qualified_numbers;
};

// Fills in those parts of `image->names`.
struct tw_error *tw_names_read(struct tw_memory *memory, struct tw_image *image, unsigned parts);

// The symbol at an address of the image, demangled, as tw_code_symbol() would choose it. Unlike
// TW_NAMES_SYMBOLS, it reads little of a PDB.
struct tw_error *tw_names_find_symbol(struct tw_memory *memory, struct tw_image *image,
				      uint64_t address, uint32_t flags,
				      const struct tw_symbol_entry **out);
// Makes `name`, which is of a PE image whose names have been read, into module!name.
struct tw_error *tw_names_qualify(const struct tw_image *image, const char **name);

// An address in a mapping as the names of its loaded image count it, and the other way. Either may
// give TW_UNKNOWN.
uint64_t tw_names_address(const struct tw_mapping *mapping, uint64_t address);
uint64_t tw_names_mapped_address(const struct tw_mapping *mapping, uint64_t image_address);

// Frees those of all images.
void tw_names_forget(struct tw_memory *memory);

#endif
