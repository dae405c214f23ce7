// What is shown beside the code: how often the trace ran it, and the samples of --profile.
#ifndef TW_PROMPT_COUNTS_H
#define TW_PROMPT_COUNTS_H

#include "app/report/gathering.h"
#include "base/map.h"

#include <pthread.h>

// A zeroed one is closed. It must not move once opened.
struct counts {
	// What the `counts` command chose, if it has been used.
	bool is_chosen, is_off;
	struct gathering gathering;
	struct options options;
	struct tw_trace *trace;
	const atomic_bool *is_interrupted;
	bool has_trace, has_lines;
	// By file and line, one more than the index of a row.
	struct tw_map lines;
	// The result of the last lookup, by event.
	struct tw_cost *costs;

	// While it counts on a thread of its own, nothing above may be touched.
	bool is_busy;
	pthread_t thread;
	atomic_bool is_done, is_cancelled;
	struct tw_error *error;
};

// Reads the files of --profile. The trace is counted only when that is needed, and gives up once
// `is_interrupted`.
struct tw_error *counts_init(struct counts *counts, const struct options *options,
			     struct tw_trace *trace, const atomic_bool *is_interrupted);
void counts_deinit(struct counts *counts);

// Makes the lookups work; the one by line only if `needs_lines`.
struct tw_error *counts_prepare(struct counts *counts, bool needs_lines);
// Starts doing that on another thread, unless it has been done or they are off; or sees it end.
struct tw_error *counts_poll(struct counts *counts);

static inline bool counts_are_ready(const struct counts *counts)
{
	return !counts->is_busy && !counts->is_off && counts->has_lines;
}

// These two set `costs`. The second says whether the line has any, with what was inlined at it.
struct tw_error *counts_at(struct counts *counts, uint32_t space, uint64_t address);
bool counts_on_line(struct counts *counts, const struct tw_location *line);

#endif
