// What lines.h and line_search.h do, for lines that come from a PDB.
#ifndef TW_IMAGE_PDB_LINES_H
#define TW_IMAGE_PDB_LINES_H

#include "image/line_search.h"
#include "image/pdb.h"

struct tw_error *tw_pdb_find_lines(struct tw_pdb *pdb, uint64_t address, enum tw_row_choice choice,
				   struct tw_source_facts *out);
struct tw_error *tw_pdb_each_statement(struct tw_pdb *pdb, tw_file_test_fn *is_wanted,
				       tw_statement_fn *receive, void *context);
struct tw_error *tw_pdb_list_copies(struct tw_lines *lines);
struct tw_error *tw_pdb_each_range(struct tw_pdb *pdb, tw_range_fn *receive, void *context);

#endif
