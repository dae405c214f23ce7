#include "record/engine.h"

static const struct tw_engine *const engines[] = { &tw_engine_step };

struct tw_error *tw_record(const char *path, char *const argv[],
			   const struct tw_record_options *given, struct tw_record_result *out)
{
	struct tw_record_options options;
	TW_TRY(tw_options_copy(given, &options, sizeof options));
	size_t found = 0;
	while (options.engine && found < TW_COUNT(engines) &&
	       strcmp(engines[found]->name, options.engine) != 0)
		found++;
	if (found == TW_COUNT(engines))
		return tw_error_new(TW_ERR_USAGE, "there is no engine '%s'; use --engine step",
				    options.engine);
	if (!argv[0])
		return tw_error_new(TW_ERR_USAGE, "no program to record was given");
	TW_CLEANUP(tw_log_deinit) struct tw_log log = { 0 };
	*out = (struct tw_record_result){ 0 };
	TW_TRY(tw_log_init(&log, path));
	TW_TRY(engines[found]->run(&log, argv, &options, out));
	return tw_log_commit(&log);
}
