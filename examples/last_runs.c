// Prints the last twenty instructions of a trace's first thread, as runs with their symbols.
#include <inttypes.h>
#include <stdio.h>
#include <tracewalk/tracewalk.h>

static struct tw_error *print_runs(struct tw_trace *trace, struct tw_walk *walk)
{
	struct tw_item item;
	struct tw_error *error;
	for (size_t filled; !(error = tw_walk_read(walk, &item, 1, &filled)) && filled;) {
		struct tw_symbol symbol;
		if (item.type != TW_ITEM_RUN)
			continue;
		if ((error = tw_code_symbol(trace, item.space, item.address, 0, &symbol)))
			break;
		printf("%" PRIu64 ": %" PRIu32 " from 0x%" PRIx64 " in %s\n", item.position,
		       item.count, item.address, symbol.name ? symbol.name : "?");
	}
	return error;
}

int main(int argc, char **argv)
{
	struct tw_trace *trace = NULL;
	struct tw_walk *walk = NULL;
	struct tw_error *error = tw_trace_open(argc > 1 ? argv[1] : "trace.tw", NULL, &trace);
	if (!error) {
		const struct tw_thread_info *thread = tw_trace_thread(trace, 1);
		uint64_t total = thread ? thread->instructions : 0;
		error = tw_walk_open(trace, 1, total > 20 ? total - 19 : 1, UINT64_MAX, &walk);
	}
	if (!error)
		error = print_runs(trace, walk);
	if (error)
		fprintf(stderr, "%s\n", tw_error_message(error));
	int status = error != NULL;
	tw_error_free(error);
	tw_walk_close(walk);
	tw_trace_close(trace);
	return status;
}
