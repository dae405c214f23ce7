// symbolize TRACE IMAGE: for each address on the standard input, a line with its symbol and then
// its source, innermost first, between tabs.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tracewalk/tracewalk.h>

static void check(struct tw_error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", tw_error_message(error));
		exit(1);
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	struct tw_image_option image = { argv[2], TW_UNKNOWN };
	struct tw_open_options options = { sizeof options, TW_OPEN_NO_CACHE, .images = &image,
					   .image_count = 1 };
	struct tw_trace *trace;
	check(tw_trace_open(argv[1], &options, &trace));
	struct tw_walk *walk;
	struct tw_item first;
	size_t count;
	check(tw_walk_open(trace, 1, 1, 1, &walk));
	check(tw_walk_read(walk, &first, 1, &count));
	tw_walk_close(walk);
	for (char line[64]; fgets(line, sizeof line, stdin);) {
		uint64_t address = strtoull(line, NULL, 16);
		struct tw_symbol symbol;
		struct tw_location locations[64];
		check(tw_code_symbol(trace, first.space, address, 0, &symbol));
		check(tw_code_locations(trace, first.space, address, locations, 64, &count));
		printf("%s", symbol.name ? symbol.name : "");
		for (size_t i = 0; i < count; i++)
			printf("\t%s\t%s:%" PRIu32,
			       locations[i].function ? locations[i].function : "",
			       locations[i].file, locations[i].line);
		printf("\n");
	}
	tw_trace_close(trace);
	return 0;
}
