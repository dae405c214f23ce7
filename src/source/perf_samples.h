// The samples of a perf.data, each with the memory that its process had.
//
// Records are in order only within each processor's buffer. So one pass collects the mappings, and
// a second, in sample_cursor.h, reads the samples, of which none is kept.
#ifndef TW_SOURCE_PERF_SAMPLES_H
#define TW_SOURCE_PERF_SAMPLES_H

#include "source/perf.h"

// A process, from a fork or an exec to the next.
struct tw_perf_life {
	uint64_t start_ns;
	// `earlier` is one more than the index of the pid's life before, or 0.
	uint32_t space, earlier;
};

// A time during which a process has one view.
struct tw_perf_period {
	uint64_t first_ns, end_ns;
	uint32_t pid, view;
};

// Starts zeroed but for `source.recording`, which has only been opened.
struct tw_perf_samples {
	struct tw_perf_source source;
	// For the kernel's addresses; and for a process of which nothing is known.
	uint32_t kernel_view, empty_view;
	// Where the symbol lay that the kernel's image is named after, or 0.
	uint64_t kernel_anchor;
	// Guards the views while cursors read.
	pthread_mutex_t lock;

	bool is_timed;
	TW_VEC(struct tw_perf_life) lives;
	struct tw_map latest_lives;
	// When each mapping was made.
	TW_VEC(uint64_t) mapping_times;
};

struct tw_error *tw_perf_samples_init(struct tw_perf_samples *samples);
// Whether the event at that index in `source.reader` has any.
bool tw_perf_samples_has(const struct tw_perf_samples *samples, size_t event);
// The period around that time of a process. Without times, they are numbers of records.
struct tw_error *tw_perf_samples_find(struct tw_perf_samples *samples, uint32_t pid,
				      uint64_t time_ns, struct tw_perf_period *out);
void tw_perf_samples_deinit(struct tw_perf_samples *samples);

#endif
