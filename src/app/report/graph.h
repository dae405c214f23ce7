// A procedure's block graph, for its page: drawn by Graphviz, or else as a table.
#ifndef TW_REPORT_GRAPH_H
#define TW_REPORT_GRAPH_H

#include "app/report/figures.h"

// `number` is the procedure's on the page, whose instructions have ids such as p3i12.
struct tw_error *graph_add(const struct gathering *gathering,
			   const struct tw_annotation *annotation, size_t number,
			   struct tw_buffer *out);

// How strongly a share of the cost is coloured, from 0 to 1.
double heat_of(double share);

#endif
