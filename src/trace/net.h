// Code that a search looks out for, and the segments that may have run it.
#ifndef TW_TRACE_NET_H
#define TW_TRACE_NET_H

#include "trace/code_filter.h"

// A zeroed one catches nothing. Ranges are added in any order, and then it is cast.
struct tw_net {
	tw_code_pieces ranges;
	tw_cells cells;
};

static inline struct tw_error *tw_net_add(struct tw_net *net, uint64_t start, uint64_t end)
{
	return start < end ? TW_PUSH(&net->ranges, (struct tw_code_piece){ start, end }) : NULL;
}

// Puts the ranges in order and joins them.
void tw_net_sort(struct tw_net *net);
// The same, and finds the cells.
struct tw_error *tw_net_cast(struct tw_net *net, const struct tw_code_filter *filter);
void tw_net_deinit(struct tw_net *net);

#endif
