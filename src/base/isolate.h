// Work in a process of its own, for a library that bad input can crash.
#ifndef TW_BASE_ISOLATE_H
#define TW_BASE_ISOLATE_H

#include "base/buffer.h"
#include <tracewalk/api.h>

struct tw_isolated {
	// It runs in a copy of this process, so `out` and its error are all that it leaves.
	struct tw_error *(*run)(void *context, tw_progress_fn *progress, void *progress_context,
				struct tw_buffer *out);
	void *context;
	// It may be NULL, and is called in this process.
	tw_progress_fn *progress;
	void *progress_context;
	// The message of the TW_ERR_FORMAT that a crash gives.
	const char *crash;
};

// Appends the work's bytes to `out`.
struct tw_error *tw_isolate(const struct tw_isolated *work, struct tw_buffer *out);

#endif
