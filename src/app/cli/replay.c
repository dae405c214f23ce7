#include "app/cli/command.h"
#include "app/prompt/prompt.h"

static struct tw_error *run(struct options *options, int *status)
{
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	TW_CLEANUP(session_deinit) struct session session = { 0 };
	TW_TRY(open_trace(options, 0, status, &trace));
	TW_TRY(session_init(&session, options, trace));
	gathering_report(&session.counts.gathering, status);
	options->no_pager = true;
	TW_TRY(output_init(&session.output, options));
	TW_TRY(prompt_run(&session));
	if (options->batch && (session.is_interrupted || session.failures))
		*status = session.is_interrupted ? STATUS_INTERRUPTED : STATUS_USAGE;
	return output_finish(&session.output);
}

const struct command command_replay = {
	.name = "replay",
	.operands = "FILE",
	.summary = "walk a trace forwards and backwards, at a prompt like gdb's",
	.details =
		"Steps, runs to breakpoints and shows the stack, in either direction. Type `help`\n"
		"at the prompt for its commands.\n\n"
		"  tracewalk replay run.tw --from end\n"
		"  tracewalk replay run.tw --batch -ex 'break parse' -ex continue -ex bt\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_FROM | GROUP_SCRIPT | GROUP_BATCH |
		  GROUP_COUNTS,
	.run = run,
};
