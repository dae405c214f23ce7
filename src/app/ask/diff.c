#include "app/ask/differences.h"

static struct tw_error *compare_traces(struct comparing *comparing, int *status)
{
	const struct options *options = comparing->options;
	struct options second = *options;
	// The second's thread is the counterpart of the first's, unless positions must be read in
	// it.
	if (!options->from && !options->to)
		forget_thread(&second);
	for (size_t side = 0; side < 2; side++) {
		comparing->sides[side] = &comparing->subjects[side];
		comparing->names[side] = options->operands.items[side];
		TW_TRY(subject_init_with_cursor(comparing->sides[side], side ? &second : options,
						side, status));
	}
	TW_TRY(output_init(&comparing->output, options));
	if (options->json)
		json_header(&comparing->output.buffer, "diff");
	return comparing_run(comparing, &comparing->subjects[0].task.excerpt,
			     &comparing->subjects[1].task.excerpt, status);
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_CLEANUP(comparing_deinit) struct comparing comparing = { .options = options };
	if (options->operands.count != (options->call ? 1 : 2))
		return tw_error_new(TW_ERR_USAGE,
				    "give two trace files; or one, and --call FUNCTION@N");
	if (!options->call && (options->against || options->is_sorted || options->top.given))
		return tw_error_new(TW_ERR_USAGE, "--against, --sort and --top go with --call");
	TW_TRY(options->call ? comparing_run_calls(&comparing, status)
			     : compare_traces(&comparing, status));
	return output_finish(&comparing.output);
}

const struct command command_diff = {
	.name = "diff",
	.operands = "FILE FILE | FILE --call FUNCTION@N",
	.summary = "find where two runs, or two calls, part ways",
	.details =
		"Names the branch where the control flow first differs, and where it rejoins. "
		"What\ndiffers only inside the loader, the allocator, string routines or the "
		"kernel is\ncounted and left out. Exits with 0 if the paths are equal, 1 if not, "
		"and 4 if gaps\nprevent an answer. `tracewalk view A B` shows both runs.\n\n"
		"  tracewalk diff pass.tw fail.tw --skip 'log_*'\n"
		"  tracewalk diff old.tw new.tw --by line\n"
		"  tracewalk diff run.tw --call handle_request@4711 --against median\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_FROM | GROUP_TO | GROUP_CHOICE | GROUP_PAIR |
		  GROUP_DIFF,
	.run = run,
};
