#include "app/cli/command.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#define DEFAULT_FILE "trace.tw"

static volatile sig_atomic_t program;

// What the terminal sends reaches the program by itself, and SIGPIPE and SIGXFSZ are about our
// file.
static void pass_on(int signal, siginfo_t *info, void *context)
{
	(void)context;
	int saved = errno;
	if (info->si_code != SI_KERNEL && signal != SIGPIPE && signal != SIGXFSZ)
		kill(program, signal);
	errno = saved;
}

// A signal ends the program, and not the recording of how it ends.
static void outlive_signals(void *context, int pid)
{
	static const int signals[] = { SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGPIPE, SIGXFSZ };
	(void)context;
	program = pid;
	for (size_t i = 0; i < TW_COUNT(signals); i++)
		sigaction(signals[i],
			  &(struct sigaction){ .sa_sigaction = pass_on,
					       .sa_flags = SA_RESTART | SA_SIGINFO },
			  NULL);
}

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
