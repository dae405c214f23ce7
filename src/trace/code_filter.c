#include "trace/code_filter.h"

struct tw_error *tw_code_filter_take(struct tw_code_filter *filter, uint32_t first_cell,
				     struct tw_footprint *footprint)
{
	TW_NEED(!footprint->failed && TW_RESERVE(&filter->prints, footprint->marks.count));
	size_t first = filter->prints.count, end = first;
	for (uint32_t block = 0; block < footprint->marks.count; block++) {
		uint32_t marks = footprint->marks.items[block];
		filter->prints.items[end] = (struct tw_print){ block, marks };
		end += !!marks;
	}
	filter->prints.count = end;
	footprint->marks.count = 0;
	return TW_PUSH(&filter->sheets, (struct tw_sheet){ first_cell, first, end - first });
}

struct tw_error *tw_code_filter_finish(struct tw_code_filter *filter, const struct tw_graph *graph)
{
	TW_NEED(TW_RESERVE(&filter->pieces, graph->block_count));
	for (uint32_t number = 0; number < graph->block_count; number++) {
		const struct tw_block *block = tw_graph_block(graph, number);
		filter->pieces.items[filter->pieces.count++] =
			(struct tw_code_piece){ block->address, tw_block_end(block) };
	}
	return NULL;
}

bool tw_code_filter_is_sound(const struct tw_code_filter *filter)
{
	TW_EACH (sheet, &filter->sheets)
		if (sheet->first_cell > UINT32_MAX || sheet->first_cell % TW_FOOTPRINT_CELLS ||
		    tw_add_clamped(sheet->first_print, sheet->print_count) > filter->prints.count)
			return false;
	return true;
}

void tw_code_filter_deinit(struct tw_code_filter *filter)
{
	free(filter->pieces.items);
	free(filter->prints.items);
	free(filter->sheets.items);
}

static int compare_piece(const void *piece, const void *print)
{
	return TW_COMPARE(*(const uint32_t *)piece, ((const struct tw_print *)print)->piece);
}

static struct tw_error *add_cells(tw_cells *cells, uint64_t first_cell, uint32_t marks)
{
	size_t size = (first_cell + TW_FOOTPRINT_CELLS) / 8;
	if (cells->size < size)
		tw_buffer_fill(cells, 0, size - cells->size);
	TW_TRY(tw_buffer_check(cells));
	// A mark's lowest digit is the bit within a byte of the set.
	for (uint64_t cell = first_cell; cell < first_cell + TW_FOOTPRINT_CELLS; cell += 8)
		if (!((tw_footprint_mark(cell) & ~marks) >> 8))
			cells->data[cell / 8] |= (uint8_t)marks;
	return NULL;
}

struct tw_error *tw_code_filter_find(const struct tw_code_filter *filter,
				     const tw_code_pieces *ranges, tw_cells *cells)
{
	for (uint32_t number = 0; ranges->count && number < filter->pieces.count; number++) {
		const struct tw_code_piece *piece = &filter->pieces.items[number];
		if (!tw_code_pieces_overlap(ranges, piece->start, piece->end))
			continue;
		TW_EACH (sheet, &filter->sheets) {
			const struct tw_print *print =
				sheet->print_count
					? bsearch(&number,
						  filter->prints.items + sheet->first_print,
						  sheet->print_count, sizeof *print, compare_piece)
					: NULL;
			if (print)
				TW_TRY(add_cells(cells, sheet->first_cell, print->marks));
		}
	}
	return NULL;
}
