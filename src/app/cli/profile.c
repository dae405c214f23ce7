#include "app/report/ranking.h"

#include <sys/stat.h>

static struct tw_error *gather(struct gathering *gathering, const struct options *options,
			       uint32_t flags, size_t first, size_t end)
{
	TW_TRY(gathering_init(gathering, options, options->self ? 0 : flags, options->grouping));
	return gathering_read(gathering, options->operands.items + first, end - first);
}

static struct tw_error *rank(struct gathering *gathering, int *status)
{
	TW_TRY(tw_profile_rank(gathering->profile, gathering->event,
			       gathering->options->by_inclusive));
	gathering_report(gathering, status);
	return NULL;
}

static struct tw_error *compare(const struct options *options, int *status)
{
	TW_CLEANUP(gathering_deinit) struct gathering before = { 0 }, after = { 0 };
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	size_t count = options->operands.count,
	       split = count == 2 ? 1 : (size_t)options->diff.value;
	uint32_t flags = options->by_inclusive ? TW_PROFILE_INCLUSIVE : 0;
	if (!split || split >= count)
		return tw_error_new(TW_ERR_USAGE, "--diff takes two files, or stands between two "
						  "sets: BEFORE... --diff AFTER...");
	if (options->output && names_pprof(options->output))
		return tw_error_new(
			TW_ERR_USAGE,
			"a difference cannot be saved as pprof; save each side by itself");
	TW_TRY(gather(&before, options, flags, 0, split));
	TW_TRY(gather(&after, options, flags, split, count));
	TW_TRY(rank(&before, status));
	TW_TRY(rank(&after, status));
	TW_TRY(output_init(&output, options));
	TW_TRY(difference_add(&before, &after, &output));
	return output_finish(&output);
}

static struct tw_error *save(struct gathering *gathering, const char *path, int *status)
{
	mode_t mode = output_mode_for(path);
	TW_TRY(tw_profile_save(gathering->profile, path));
	if (tw_is_file(path))
		chmod(path, mode);
	gathering_report(gathering, status);
	return NULL;
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_CLEANUP(gathering_deinit) struct gathering gathering = { 0 };
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	bool saves = options->output && names_pprof(options->output);
	if (!options->operands.count)
		return tw_error_new(TW_ERR_USAGE, "name at least one file: a perf.data, a trace, a "
						  "callgrind file or a pprof profile");
	if (options->self && options->by_inclusive)
		return tw_error_new(TW_ERR_USAGE,
				    "--self leaves out the inclusive costs that --sort asks for");
	if (options->diff.given)
		return compare(options, status);
	TW_TRY(gather(&gathering, options, saves ? TW_PROFILE_KEEP_STACKS : TW_PROFILE_INCLUSIVE, 0,
		      options->operands.count));
	if (saves)
		TW_TRY(save(&gathering, TW_TAKE(options->output), status));
	if (saves && !options->json)
		return NULL;
	TW_TRY(rank(&gathering, status));
	TW_TRY(output_init(&output, options));
	TW_TRY(ranking_add(&gathering, &output));
	return output_finish(&output);
}

const struct command command_profile = {
	.name = "profile",
	.operands = "FILE...",
	.summary = "show cost by image, procedure or line; compare or merge profiles",
	.details = "Merges perf.data, traces, callgrind files and pprof profiles in any mix. With\n"
		   "-o FILE.pprof it saves the result, which may be merged again.\n\n"
		   "  tracewalk profile perf.data --by line\n"
		   "  tracewalk profile old/*.data --diff new/*.data\n"
		   "  tracewalk profile *.data -o all.pprof\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_FROM | GROUP_TO | GROUP_PROFILE,
	.run = run,
};
