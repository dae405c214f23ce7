// The symbols and lines of a PDB. A lookup finds its object file, which the format calls a module,
// by binary search, and reads only that. Damaged parts read as absent. Not thread-safe.
//
// Addresses are those that the image was linked for.
#ifndef TW_IMAGE_PDB_H
#define TW_IMAGE_PDB_H

#include "base/map.h"
#include "image/layout.h"
#include "image/msf.h"
#include "image/symbols.h"

#define TW_PDB_INFO_STREAM 1
#define TW_PDB_TYPE_STREAM 2
#define TW_PDB_DBI_STREAM 3
#define TW_PDB_ID_STREAM 4
// Of a procedure's symbol. It is above any that the image itself has.
#define TW_PDB_RANK 256

// Code of one line; or, among a procedure's, of one line of an inlined call.
struct tw_pdb_row {
	uint64_t start, end;
	// An offset in its module's table of files.
	uint32_t file, line;
	// An index in its module's.
	uint32_t call;
};

struct tw_pdb_call {
	// The function, in the stream of ids; and how many calls enclose this one.
	uint32_t id, depth;
	uint64_t entry;
};

struct tw_pdb_procedure {
	uint64_t start, end;
	// Where its prologue ends, if the compiler says; otherwise `start`.
	uint64_t body;
	// Its rows in `call_rows`, those of outer calls first.
	size_t first_row, row_count;
	// Named as its record has it, until `is_named`.
	struct tw_symbol_entry symbol;
	bool is_named;
};

struct tw_pdb_module {
	uint16_t stream;
	uint32_t symbol_bytes, old_line_bytes, line_bytes;
	// The rest is valid once it has been read. The first two are in order of address.
	bool is_read;
	TW_VEC(struct tw_pdb_procedure) procedures;
	TW_VEC(struct tw_pdb_row) rows, call_rows;
	TW_VEC(struct tw_pdb_call) calls;
	struct tw_bytes files;
};

// A zeroed one is closed.
struct tw_pdb {
	struct tw_msf msf;
	struct tw_build_id id;
	uint64_t base;
	bool is_32_bit;
	struct tw_bytes sections;
	// Parts of the DBI stream.
	uint32_t module_bytes;
	uint64_t contributions_at, contribution_count, contribution_bytes;
	uint16_t public_stream, record_stream;
	uint32_t name_stream;
	TW_VEC(struct tw_pdb_module) modules;
	// Public symbols by their index, and texts by their kind and number.
	TW_VEC(void *) made;
	struct tw_map made_numbers;
	struct tw_arena arena;
};

// Reads only its headers. `pdb` needs tw_pdb_deinit() even after a failure.
struct tw_error *tw_pdb_init(struct tw_pdb *pdb, const char *path, uint64_t base);
void tw_pdb_deinit(struct tw_pdb *pdb);

// The procedure at `address`, or else the public symbol before it, or NULL.
struct tw_error *tw_pdb_find_symbol(struct tw_pdb *pdb, uint64_t address,
				    struct tw_symbol_entry **out);
// Adds all of both kinds, which reads every module.
struct tw_error *tw_pdb_add_symbols(struct tw_pdb *pdb, struct tw_symbols *symbols);

// The rest is for pdb_module.c, pdb_names.c and pdb_lines.c.

// 0 if there is no such section.
uint64_t tw_pdb_address(const struct tw_pdb *pdb, uint32_t section, uint32_t offset);

// A stretch of the image that one module supplied.
struct tw_pdb_contribution {
	uint64_t start, end;
	uint16_t module;
};

struct tw_pdb_contribution tw_pdb_contribution(const struct tw_pdb *pdb, uint64_t index);

// Fills `pdb->modules`, once, without reading any.
struct tw_error *tw_pdb_list_modules(struct tw_pdb *pdb);
struct tw_error *tw_pdb_read_module(struct tw_pdb *pdb, struct tw_pdb_module *module);

// Either may be NULL.
struct tw_pdb_place {
	struct tw_pdb_module *module;
	struct tw_pdb_procedure *procedure;
};

struct tw_error *tw_pdb_find(struct tw_pdb *pdb, uint64_t address, struct tw_pdb_place *out);

enum tw_pdb_made {
	TW_PDB_MADE_PUBLIC,
	TW_PDB_MADE_FILE,
	TW_PDB_MADE_FUNCTION,
};

// What was kept under that kind and number, or NULL.
void *tw_pdb_recall(const struct tw_pdb *pdb, enum tw_pdb_made kind, uint64_t number);
struct tw_error *tw_pdb_keep(struct tw_pdb *pdb, enum tw_pdb_made kind, uint64_t number,
			     const void *made);

// These give "" for what the PDB lacks.
struct tw_error *tw_pdb_file_name(struct tw_pdb *pdb, const struct tw_pdb_module *module,
				  uint32_t file, const char **out);
struct tw_error *tw_pdb_function_name(struct tw_pdb *pdb, uint32_t id, const char **out);

#endif
