#include "app/cli/command.h"

static struct tw_error *run(struct options *options, int *status)
{
	if (!options->output || !strcmp(options->output, "-"))
		return tw_error_new(TW_ERR_USAGE, "name the file to write with -o FILE");
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	TW_TRY(open_trace(options, options->strict ? 0 : TW_OPEN_NO_INDEX, status, &trace));
	return tw_export(trace, options->format, options->output);
}

const struct command command_export = {
	.name = "export",
	.operands = "FILE -o OUTPUT",
	.summary = "write a recording in another tool's format",
	.details = "Writes a recording or a raw trace as a perf.data that perf decodes. Code that "
		   "no file\n"
		   "on this machine holds goes to the folder OUTPUT.code.\n",
	.groups = GROUP_READING | GROUP_EXPORT,
	.run = run,
};
