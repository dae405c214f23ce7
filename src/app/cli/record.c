#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/signals.h"

#define DEFAULT_FILE "trace.tw"

static void pass_warning(void *context, const char *text)
{
	warn(context, "%s", text);
}

static struct tw_error *check_operands(const struct options *options, const char *path)
{
	if (options->pid.given && options->operands.count)
		return tw_error_new(TW_ERR_USAGE, "give -p or a program, and not both");
	if (!options->pid.given && !options->operands.count)
		return tw_error_new(
			TW_ERR_USAGE,
			"name a program: tracewalk record -o run.tw -- PROGRAM [ARGUMENTS]");
	if (!strcmp(path, "-") ||
	    (options->operands.count && is_same_file(path, options->operands.items[0])))
		return tw_error_new(TW_ERR_USAGE,
				    "-o %s would overwrite the program or its output; name a new "
				    "file for the recording",
				    path);
	return NULL;
}

static struct tw_error *run(struct options *options, int *status)
{
	const char *path = options->output ? options->output : DEFAULT_FILE;
	TW_TRY(check_operands(options, path));
	struct tw_record_options settings = {
		.size = sizeof settings,
		.engine = options->engine,
		.started = outlive_signals,
		.flags = (options->no_children ? TW_RECORD_NO_CHILDREN : 0) |
			 (options->no_exec ? TW_RECORD_NO_EXEC : 0),
		.last_bytes = options->last_bytes.value,
		.start_at = options->start_at,
		.stop_at = options->stop_at,
		.pid = options->pid.value,
		.should_stop = has_caught_signal,
		.warn = pass_warning,
		.context = options,
	};
	struct tw_record_result result;
	if (options->pid.given) {
		static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
		for (size_t i = 0; i < TW_COUNT(endings); i++)
			catch_signal(endings[i], 0);
		signal(SIGXFSZ, SIG_IGN);
		signal(SIGPIPE, SIG_IGN);
	}
	TW_TRY(tw_record(path, options->operands.items, &settings, &result));
	*status = result.status;
	char summary[128] = "recorded in ";
	if (result.threads)
		snprintf(summary, sizeof summary,
			 "recorded %" PRIu64 " instructions of %" PRIu32 " thread%s%s in ",
			 result.instructions, result.threads, plural(result.threads),
			 settings.last_bytes ? ", and kept the last" : "");
	if (!options->quiet)
		say(summary, path);
	return NULL;
}

const struct command command_record = {
	.name = "record",
	.operands = "[--] PROGRAM [ARGUMENTS]",
	.summary = "run a program and record it, with or without trace hardware",
	.details = "Runs PROGRAM and records every instruction of its threads and child processes, "
		   "in\n" DEFAULT_FILE
		   " unless -o names a file. Exits with the program's status, or with 125 to 127\n"
		   "as env does. `tracewalk doctor` says which engines this machine has.\n",
	.groups = GROUP_ALL | GROUP_RECORD,
	.run = run,
};
