// Which segments may have run which code. It never leaves out one that did.
#ifndef TW_TRACE_CODE_FILTER_H
#define TW_TRACE_CODE_FILTER_H

#include "base/buffer.h"
#include "flow/footprint.h"
#include "flow/graph.h"

// Where a block lay.
struct tw_code_piece {
	uint64_t start, end;
};

struct tw_print {
	uint32_t piece, marks;
};

// A footprint, as the prints of its blocks in order. Several may be of the same cells.
struct tw_sheet {
	uint64_t first_cell, first_print, print_count;
};

// A zeroed one is empty. The cache stores the three arrays as they are.
struct tw_code_filter {
	// By the number that each block had while the index was built.
	TW_VEC(struct tw_code_piece) pieces;
	TW_VEC(struct tw_print) prints;
	TW_VEC(struct tw_sheet) sheets;
};

// Adds the footprint of the cells from `first_cell` on, and clears it.
struct tw_error *tw_code_filter_take(struct tw_code_filter *filter, uint32_t first_cell,
				     struct tw_footprint *footprint);
struct tw_error *tw_code_filter_finish(struct tw_code_filter *filter, const struct tw_graph *graph);
bool tw_code_filter_is_sound(const struct tw_code_filter *filter);
void tw_code_filter_deinit(struct tw_code_filter *filter);

// A set of cells, one bit each. A zeroed one is empty; tw_buffer_deinit() ends it.
typedef struct tw_buffer tw_cells;

static inline bool tw_cells_have(const tw_cells *cells, uint32_t cell)
{
	return cell / 8 < cells->size && (cells->data[cell / 8] >> cell % 8 & 1);
}

// Adds the cells that may have run any of the addresses, which are in ascending order.
struct tw_error *tw_code_filter_find(const struct tw_code_filter *filter, const uint64_t *addresses,
				     size_t count, tw_cells *cells);

#endif
