// Which segments may have run which code. It never leaves out one that did.
#ifndef TW_TRACE_CODE_FILTER_H
#define TW_TRACE_CODE_FILTER_H

#include "base/buffer.h"
#include "flow/footprint.h"
#include "flow/graph.h"

struct tw_code_piece {
	uint64_t start, end;
};

typedef TW_VEC(struct tw_code_piece) tw_code_pieces;

// For pieces that are in order and apart.
static inline bool tw_code_pieces_overlap(const tw_code_pieces *pieces, uint64_t start,
					  uint64_t end)
{
	if (!pieces->count || end <= pieces->items->start ||
	    start >= pieces->items[pieces->count - 1].end)
		return false;
	return pieces->items[TW_RANK(pieces, start, end - 1) - 1].end > start;
}

struct tw_print {
	uint32_t piece, marks;
};

// A footprint, as the prints of its blocks in order. Several may be of the same cells.
struct tw_sheet {
	uint64_t first_cell, first_print, print_count;
};

// A zeroed one is empty. The cache stores the three arrays as they are.
struct tw_code_filter {
	// Where each block lay, by the number that it had while the index was built.
	tw_code_pieces pieces;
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

// For a segment that the filter knows nothing of. Every set has it.
#define TW_ANY_CELL UINT32_MAX

static inline bool tw_cells_have(const tw_cells *cells, uint32_t cell)
{
	return cell / 8 < cells->size ? cells->data[cell / 8] >> cell % 8 & 1 : cell == TW_ANY_CELL;
}

// Adds the cells that may have run code in any of the ranges, which are in order and apart.
struct tw_error *tw_code_filter_find(const struct tw_code_filter *filter,
				     const tw_code_pieces *ranges, tw_cells *cells);

#endif
