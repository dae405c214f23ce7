/** @file The part of a trace that some long work is about, and how that work is done. */
#ifndef TRACEWALK_EXCERPT_H
#define TRACEWALK_EXCERPT_H

#include <tracewalk/trace.h>

TW_BEGIN_DECLS

/** Receives a sentence, which lives only for the call. */
typedef void tw_warning_fn(void *context, const char *text);

/** Zero means the default everywhere, and a NULL pointer to one means all defaults. */
struct tw_excerpt_options {
	/** sizeof(struct tw_excerpt_options) */
	size_t size;
	/** The default is every thread. */
	tw_thread_id thread;
	/** Threads that decode. The default is one for each usable processor. */
	uint32_t jobs;
	/** Instructions of that thread, as for tw_walk_open(). The default is all. */
	uint64_t first, last;
	tw_progress_fn *progress;
	tw_warning_fn *warn;
	/** For those two. */
	void *context;
};

TW_END_DECLS

#endif
