// Sharing numbered tasks among threads, with progress and cancelling.
#ifndef TW_BASE_WORKERS_H
#define TW_BASE_WORKERS_H

#include "base/error.h"

struct tw_work {
	size_t task_count;
	unsigned worker_count;
	// Runs each task once. No two calls at one time have the same `worker`.
	struct tw_error *(*run)(void *context, unsigned worker, size_t task);
	// If set, each worker calls it once it has no more tasks.
	struct tw_error *(*finish)(void *context, unsigned worker);
	void *context;
	tw_progress_fn *progress;
	void *progress_context;
};

// How many workers to share that many tasks among. 0 `jobs` means one for each usable processor.
unsigned tw_worker_count(unsigned jobs, size_t task_count);

// A worker takes neighbouring tasks for as long as it can, since they tend to need the same things.
// The calling thread is worker 0. Stops at the first error, and returns it.
struct tw_error *tw_work_run(const struct tw_work *work);

#endif
