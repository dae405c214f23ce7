#include "analysis/job.h"

struct tw_error *tw_job_init(struct tw_job *job, struct tw_trace *trace,
			     const struct tw_excerpt_options *given)
{
	struct tw_excerpt_options *options = &job->options;
	job->trace = job->functions.trace = trace;
	if (given)
		TW_TRY(tw_options_copy(given, options, sizeof *options));
	job->instructions = trace->info.instructions;
	if (!options->thread)
		return options->first || options->last
			       ? tw_error_new(TW_ERR_USAGE, "a range needs a thread")
			       : NULL;
	struct tw_excerpt *excerpt = &job->excerpt;
	excerpt->first = TW_MAX(options->first, 1);
	excerpt->last = options->last ? options->last : UINT64_MAX;
	TW_TRY(tw_trace_find_range(trace, options->thread, excerpt->first, excerpt->last,
				   &excerpt->thread));
	excerpt->last = TW_MIN(excerpt->last, excerpt->thread->info.instructions);
	job->instructions = excerpt->last + 1 - excerpt->first;
	return NULL;
}

void tw_job_deinit(struct tw_job *job)
{
	tw_functions_deinit(&job->functions);
}

struct tw_excerpt tw_job_part(const struct tw_job *job, const struct tw_indexed_thread *thread)
{
	if (job->excerpt.thread == thread)
		return job->excerpt;
	return (struct tw_excerpt){ thread, 1,
				    job->excerpt.thread ? 0 : thread->info.instructions };
}

struct tw_error *tw_job_report(const struct tw_job *job, uint64_t instructions_done)
{
	const struct tw_excerpt_options *options = &job->options;
	return !options->progress || options->progress(options->context,
						       TW_MIN(instructions_done, job->instructions),
						       TW_MAX(job->instructions, 1))
		       ? NULL
		       : tw_error_new(TW_ERR_CANCELLED, "stopped");
}

void tw_job_warn(const struct tw_job *job, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *text = tw_format_list(format, arguments);
	va_end(arguments);
	if (job->options.warn)
		job->options.warn(job->options.context, text ? text : format);
}

bool tw_job_has_time(const struct tw_job *job)
{
	return (job->trace->index.timing & TW_TIMING_TSC) &&
	       tw_trace_time_ns(job->trace, 0) != TW_UNKNOWN;
}

struct tw_error *tw_job_check_measure(const struct tw_job *job, enum tw_measure measure)
{
	if ((unsigned)measure > TW_MEASURE_TIME)
		return tw_error_new(TW_ERR_USAGE, "there is no such measure");
	return measure && !tw_job_has_time(job)
		       ? tw_error_new(TW_ERR_UNSUPPORTED,
				      "the trace has no times in seconds; go by instructions")
		       : NULL;
}

struct tw_error *tw_job_count(const struct tw_job *job, struct tw_census *out)
{
	return tw_census_take(
		out, job->trace, job->excerpt,
		&(struct tw_open_options){ .jobs = job->options.jobs,
					   .progress = job->options.progress,
					   .progress_context = job->options.context });
}
