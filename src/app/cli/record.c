#include "app/cli/command.h"
#include "app/cli/signals.h"

#define DEFAULT_FILE "trace.tw"

static struct tw_error *run(struct options *options, int *status)
{
	if (!options->operands.count)
		return tw_error_new(
			TW_ERR_USAGE,
			"name a program: tracewalk record -o run.tw -- PROGRAM [ARGUMENTS]");
	const char *path = options->output ? options->output : DEFAULT_FILE;
	if (!strcmp(path, "-") || is_same_file(path, options->operands.items[0]))
		return tw_error_new(TW_ERR_USAGE,
				    "-o %s would overwrite the program or its output; name a new "
				    "file for the recording",
				    path);
	struct tw_record_options settings = { .size = sizeof settings,
					      .engine = options->engine,
					      .started = outlive_signals };
	struct tw_record_result result;
	TW_TRY(tw_record(path, options->operands.items, &settings, &result));
	*status = result.status;
	char summary[96];
	snprintf(summary, sizeof summary,
		 "recorded %" PRIu64 " instructions of %" PRIu32 " thread%s in ",
		 result.instructions, result.threads, result.threads == 1 ? "" : "s");
	if (!options->quiet)
		say(summary, path);
	return NULL;
}

const struct command command_record = {
	.name = "record",
	.operands = "[--] PROGRAM [ARGUMENTS]",
	.summary = "run a program and record it, with no trace hardware",
	.details = "Runs PROGRAM and records every instruction of its threads and child processes, "
		   "in\n" DEFAULT_FILE
		   " unless -o names a file. Exits with the program's status, or with 125 to 127\n"
		   "as env does. Single-stepping is exact but slow: it suits short runs.\n",
	.groups = GROUP_ALL | GROUP_RECORD,
	.run = run,
};
