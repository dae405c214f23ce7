#include "record/engine.h"

// The default is the first that will do.
static const struct tw_engine *const engines[] = {
#ifdef __x86_64__
	&tw_engine_hardware, &tw_engine_translate, &tw_engine_step,
#endif
	&tw_engine_qemu, NULL
};

static struct tw_error *check_engine(const struct tw_engine *engine,
				     const struct tw_record_options *options)
{
	if (options->pid && !engine->attaches)
		return tw_error_new(TW_ERR_USAGE, "only --engine step can attach to a process");
	if ((options->start_at || options->stop_at || options->flags) && !engine->has_bounds)
		return tw_error_new(TW_ERR_USAGE,
				    "--start-at, --stop-at, --no-children and "
				    "--no-exec need --engine translate, and a program for x86-64");
	return engine->check ? engine->check() : NULL;
}

// NULL if there is none.
static const struct tw_engine *find_engine(const char *name)
{
	for (size_t i = 0; name && engines[i]; i++)
		if (!strcasecmp(engines[i]->name, name))
			return engines[i];
	return NULL;
}

static const struct tw_engine *choose_engine(const struct tw_record_options *options,
					     const char *program)
{
	if (program && tw_is_arm_program(program))
		return &tw_engine_qemu;
	const struct tw_engine *engine = find_engine(secure_getenv("TRACEWALK_ENGINE"));
	if (engine && tw_succeeded(check_engine(engine, options)))
		return engine;
	for (size_t i = 1; (engine = engines[i - 1]) && engines[i] &&
			   !tw_succeeded(check_engine(engine, options));)
		i++;
	return engine;
}

struct tw_error *tw_record(const char *path, char *const argv[],
			   const struct tw_record_options *given, struct tw_record_result *out)
{
	struct tw_record_options options;
	TW_TRY(tw_options_copy(given, &options, sizeof options));
	if (options.flags & ~(uint64_t)(TW_RECORD_NO_CHILDREN | TW_RECORD_NO_EXEC))
		return tw_error_new(TW_ERR_USAGE,
				    "the options have flags that this version does not know");
	if (options.pid > INT32_MAX)
		return tw_error_new(TW_ERR_USAGE, "there is no process %" PRIu64, options.pid);
	const struct tw_engine *engine =
		options.engine ? find_engine(options.engine)
			       : choose_engine(&options, argv && !options.pid ? *argv : NULL);
	if (!engine)
		return tw_error_new(
			TW_ERR_USAGE,
			"there is no engine '%s'; use hardware, translate, step or qemu",
			options.engine);
	TW_TRY(check_engine(engine, &options));
	if (!options.pid && (!argv || !argv[0]))
		return tw_error_new(TW_ERR_USAGE, "no program to record was given");
	TW_CLEANUP(tw_log_deinit) struct tw_log log = { .last_bytes = options.last_bytes };
	*out = (struct tw_record_result){ 0 };
	TW_TRY(tw_log_init(&log, path));
	TW_TRY(engine->run(&log, argv, &options, out));
	out->threads = log.thread_count;
	out->instructions = log.instructions;
	return tw_log_commit(&log);
}
