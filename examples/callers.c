// Prints who made each call of a function in a trace's first thread: callers run.tw parse
#include <inttypes.h>
#include <stdio.h>
#include <tracewalk/tracewalk.h>

static struct tw_error *print_callers(struct tw_cursor *cursor)
{
	const struct tw_move run = { .size = sizeof run, .motion = TW_MOTION_RUN };
	struct tw_error *error;
	struct tw_stop stop;
	while (!(error = tw_cursor_move(cursor, &run, &stop)) &&
	       stop.reason == TW_STOP_BREAKPOINT) {
		struct tw_frame caller;
		size_t filled;
		if ((error = tw_cursor_stack(cursor, 1, &caller, 1, &filled)))
			break;
		printf("%" PRIu64 ": from %s\n", tw_cursor_point(cursor)->position,
		       filled && caller.location.function ? caller.location.function : "?");
	}
	return error;
}

int main(int argc, char **argv)
{
	struct tw_trace *trace = NULL;
	struct tw_cursor *cursor = NULL;
	uint32_t number;
	struct tw_error *error = tw_trace_open(argc > 1 ? argv[1] : "trace.tw", NULL, &trace);
	if (!error)
		error = tw_cursor_open(trace, 1, &cursor);
	if (!error)
		error = tw_breakpoint_add(cursor, argc > 2 ? argv[2] : "main", &number);
	if (!error)
		error = print_callers(cursor);
	if (error)
		fprintf(stderr, "%s\n", tw_error_message(error));
	int status = error != NULL;
	tw_error_free(error);
	tw_cursor_close(cursor);
	tw_trace_close(trace);
	return status;
}
