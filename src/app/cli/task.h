// Long work of the library's on the part of a trace that --thread, --from and --to choose.
#ifndef TW_CLI_TASK_H
#define TW_CLI_TASK_H

#include "app/cli/command.h"

// It must not move. A zeroed one is closed.
struct task {
	const struct options *options;
	struct progress progress;
	tw_progress_fn *draw;
	// For the library. It shows progress and warnings.
	struct tw_excerpt_options excerpt;
};

struct tw_error *task_init(struct task *task, const struct options *options,
			   struct tw_trace *trace);

// Clears the bar, and passes on what the work gave.
static inline struct tw_error *task_end(struct task *task, struct tw_error *error)
{
	progress_clear(&task->progress);
	return error;
}

#endif
