#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/frames.h"

static struct tw_error *add_stack(const struct options *options, struct tw_trace *trace,
				  struct tw_cursor *cursor, struct output *output)
{
	const struct tw_point start = *tw_cursor_point(cursor);
	size_t count;
	if (options->json)
		json_header(&output->buffer, "stack");
	TW_TRY(stack_add(output, options, trace, cursor, SIZE_MAX, &count));
	if (options->json)
		tw_buffer_format(&output->buffer,
				 "{\"type\":\"summary\",\"thread\":%" PRIu32 ",\"pos\":%" PRIu64
				 ",\"frames\":%zu}\n",
				 start.thread, start.position, count);
	return NULL;
}

static struct tw_error *run(struct options *options, int *status)
{
	const char *position = options->operands.count == 2
				       ? options->operands.items[--options->operands.count]
				       : "end";
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	TW_AUTO(tw_cursor) struct tw_cursor *cursor = NULL;
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	if (options->operands.count > 2)
		return tw_error_new(TW_ERR_USAGE,
				    "give a trace file and one position; '%s' is a third word",
				    options->operands.items[2]);
	TW_TRY(open_trace(options, 0, status, &trace));
	TW_TRY(open_cursor(options, trace, position, &cursor));
	TW_TRY(output_init(&output, options));
	TW_TRY(add_stack(options, trace, cursor, &output));
	return output_finish(&output);
}

const struct command command_stack = {
	.name = "stack",
	.operands = "FILE [POSITION]",
	.summary = "show the call stack at a position",
	.details = "Shows the frames that were open at POSITION, or at the end, innermost first. "
		   "Each\n"
		   "ends with its own position: for a caller, that of its call.\n\n"
		   "  tracewalk stack run.tw t2:1234\n"
		   "  tracewalk stack run.tw parse@3        at the third entry to parse\n"
		   "  tracewalk stack run.tw http.c:74@-1   at the last visit to that line\n",
	.groups = GROUP_READING | GROUP_OUTPUT,
	.run = run,
};
