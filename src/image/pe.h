// Windows' programs and libraries, as Microsoft's "PE Format" lays them out.
#ifndef TW_IMAGE_PE_H
#define TW_IMAGE_PE_H

#include "base/buffer.h"
#include "image/layout.h"

#define TW_PE_MAX_BYTES (2048 * TW_MIB)
#define TW_PE_SECTION_EXECUTES 0x20000000
#define TW_PE_MACHINE_X86 0x14c
#define TW_PE_MACHINE_X86_64 0x8664
#define TW_PE_MACHINE_ARM64 0xaa64
#define TW_PE_SECTION_BYTES 40
#define TW_COFF_SYMBOL_BYTES 18
// Of a GUID and an age.
#define TW_PDB_ID_BYTES 20

enum tw_pe_directory {
	TW_PE_EXPORTS = 0,
	TW_PE_IMPORTS = 1,
	TW_PE_FUNCTIONS = 3,
	TW_PE_RELOCATIONS = 5,
	TW_PE_DEBUG = 6,
	TW_PE_DIRECTORY_COUNT,
};

// Every place is an offset in `loaded`, which is what the format calls an RVA. A zeroed one is
// closed.
struct tw_pe {
	// Its sections at their places, less those of debug information.
	struct tw_bytes loaded;
	// Empty for one that was taken from memory.
	struct tw_bytes file;
	struct tw_bytes sections, symbols, strings;
	// Where it was linked, and where the addresses in `loaded` now suppose it to be.
	uint64_t base, relocated_base;
	uint32_t timestamp, size_bytes;
	struct {
		uint32_t place, size_bytes;
	} directories[TW_PE_DIRECTORY_COUNT];
	// As the linker wrote it, or NULL.
	const char *pdb_path;
};

struct tw_pe_section {
	char name[32];
	uint32_t place, size_bytes;
	struct tw_bytes stored;
	bool is_code;
};

bool tw_is_pe(struct tw_bytes bytes);
// The size in memory of the image whose first page that is, or 0.
uint32_t tw_pe_measure(struct tw_bytes header);
// Both start zeroed, and need closing even after a failure. `file` must outlive them.
struct tw_error *tw_pe_read(struct tw_pe *pe, struct tw_layout *layout, struct tw_bytes file);
// For an image in memory: the first makes `loaded` of zeros, and the second reads what has been put
// there.
struct tw_error *tw_pe_reserve(struct tw_pe *pe, uint32_t size_bytes);
struct tw_error *tw_pe_read_loaded(struct tw_pe *pe, struct tw_layout *layout);
void tw_pe_relocate(struct tw_pe *pe, uint64_t base);
void tw_pe_deinit(struct tw_pe *pe);

// False past the last. They count from 0.
bool tw_pe_section(const struct tw_pe *pe, size_t index, struct tw_pe_section *out);
// A reader of all that follows a place.
struct tw_reader tw_pe_from(const struct tw_pe *pe, uint64_t place);
struct tw_reader tw_pe_directory(const struct tw_pe *pe, enum tw_pe_directory which);

// In the order of bytes in which a GUID is written.
struct tw_build_id tw_pdb_id(const uint8_t guid[16], uint32_t age);
// Reads the CodeView record that names a PDB. False if it is of another kind.
bool tw_pe_read_pdb_record(struct tw_reader in, struct tw_build_id *id, const char **path);

#endif
