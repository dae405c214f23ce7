// Long work on an excerpt of a trace, as a caller of the library asked for it.
#ifndef TW_ANALYSIS_JOB_H
#define TW_ANALYSIS_JOB_H

#include "analysis/functions.h"
#include "trace/census.h"
#include <tracewalk/calls.h>

// A zeroed one is closed.
struct tw_job {
	struct tw_trace *trace;
	struct tw_excerpt_options options;
	struct tw_excerpt excerpt;
	// Those of the excerpt.
	uint64_t instructions;
	struct tw_functions functions;
};

// Fails as tw_walk_open() does. `given` may be NULL.
struct tw_error *tw_job_init(struct tw_job *job, struct tw_trace *trace,
			     const struct tw_excerpt_options *given);
void tw_job_deinit(struct tw_job *job);

// The job's part of a thread. `last` is less than `first` if there is none.
struct tw_excerpt tw_job_part(const struct tw_job *job, const struct tw_indexed_thread *thread);

// Fails with TW_ERR_CANCELLED if the caller wants that.
struct tw_error *tw_job_report(const struct tw_job *job, uint64_t instructions_done);
TW_PRINTF(2, 3) void tw_job_warn(const struct tw_job *job, const char *format, ...);

// Whether the trace has times that can be given in nanoseconds.
bool tw_job_has_time(const struct tw_job *job);
// Fails unless the trace has that measure.
struct tw_error *tw_job_check_measure(const struct tw_job *job, enum tw_measure measure);

// `out` ends with tw_census_deinit().
struct tw_error *tw_job_count(const struct tw_job *job, struct tw_census *out);

#endif
