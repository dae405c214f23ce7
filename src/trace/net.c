#include "trace/net.h"

void tw_net_sort(struct tw_net *net)
{
	struct tw_code_piece *ranges = net->ranges.items;
	size_t kept = 0;
	TW_SORT_BY(&net->ranges, start);
	for (size_t i = 0; i < net->ranges.count; i++) {
		if (kept && ranges[i].start <= ranges[kept - 1].end)
			ranges[kept - 1].end = TW_MAX(ranges[kept - 1].end, ranges[i].end);
		else
			ranges[kept++] = ranges[i];
	}
	net->ranges.count = kept;
}

struct tw_error *tw_net_cast(struct tw_net *net, const struct tw_code_filter *filter)
{
	tw_net_sort(net);
	net->cells.size = 0;
	return tw_code_filter_find(filter, &net->ranges, &net->cells);
}

void tw_net_deinit(struct tw_net *net)
{
	free(net->ranges.items);
	tw_buffer_deinit(&net->cells);
	*net = (struct tw_net){ 0 };
}
