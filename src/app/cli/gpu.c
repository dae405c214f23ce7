#include "app/cli/command.h"

static struct tw_error *run(struct options *options, int *status)
{
	if (!options->operands.count)
		return tw_error_new(TW_ERR_USAGE,
				    "name a program: tracewalk gpu run -- PROGRAM [ARGUMENTS]");
	if (options->output)
		return tw_error_new(TW_ERR_USAGE, "gpu run writes no file; leave out -o");
	struct tw_gpu_options settings = { sizeof settings, options->device,
					   options->max_instructions.value };
	struct tw_gpu_result result;
	TW_TRY(tw_gpu_run(options->operands.items, &settings, &result));
	*status = result.status;
	char summary[128];
	snprintf(summary, sizeof summary,
		 "%" PRIu64 " instructions of %" PRIu64 " launch%s in %.4f s", result.instructions,
		 result.launches, result.launches == 1 ? "" : "es",
		 (double)result.running_ns / 1e9);
	if (!options->quiet)
		say("emulated ", summary);
	return NULL;
}

const struct command command_gpu_run = {
	.name = "gpu run",
	.operands = "[--] PROGRAM [ARGUMENTS]",
	.summary = "run an OpenCL program on an emulated Intel GPU",
	.details =
		"Intel's driver and compiler build PROGRAM's kernels, and tracewalk executes "
		"their\n"
		"machine code. Exits with the program's status, or with 125 to 127 as env does.\n",
	.groups = GROUP_ALL | GROUP_GPU,
	.run = run,
};
