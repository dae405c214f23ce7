// The samples of a perf.data, each with the memory that its process had.
//
// Records are in order only within each processor's buffer. So one pass collects the mappings, and
// a second reads the samples, of which none is kept.
#ifndef TW_SOURCE_PERF_SAMPLES_H
#define TW_SOURCE_PERF_SAMPLES_H

#include "format/perf_sample.h"
#include "source/perf.h"

// Some samples that are read together. There are none after the last.
struct tw_sample_batch {
	size_t count;
	struct tw_perf_brief briefs[TW_PERF_BATCH];
	// Of their processes.
	uint32_t views[TW_PERF_BATCH];
	// If not NULL, they all come from one record of this event, whose further fields follow.
	// That gives a sample for each counter of its group that has moved.
	const struct tw_perf_event *recorder;
	struct tw_perf_sample fields;
};

// A process, from a fork or an exec to the next.
struct tw_perf_life {
	uint64_t start_ns;
	// `earlier` is one more than the index of the pid's life before, or 0.
	uint32_t space, earlier;
};

// Starts zeroed but for `source.recording`, which has only been opened.
struct tw_perf_samples {
	struct tw_perf_source source;
	// For the kernel's addresses; and for a process of which nothing is known.
	uint32_t kernel_view, empty_view;
	// Where the symbol lay that the kernel's image is named after, or 0.
	uint64_t kernel_anchor;
	// Samples that were too short for their fields.
	uint64_t damaged;

	struct tw_perf_reader reader;
	uint64_t released;
	bool is_timed;
	TW_VEC(struct tw_perf_life) lives;
	struct tw_map latest_lives;
	// When each mapping was made.
	TW_VEC(uint64_t) mapping_times;
	struct tw_perf_recent_view {
		uint64_t first_ns, end_ns;
		uint32_t pid, view;
	} recent[64];
	// The last value of each counter that samples read, by its id and thread.
	TW_VEC(uint64_t) values;
	struct tw_map value_numbers;
};

struct tw_error *tw_perf_samples_init(struct tw_perf_samples *samples);
// Whether the event at that index in `source.reader` has any.
bool tw_perf_samples_has(const struct tw_perf_samples *samples, size_t event);
// `wanted` are the further fields to be read, of enum tw_perf_sample_field.
struct tw_error *tw_perf_samples_read(struct tw_perf_samples *samples, uint64_t wanted,
				      struct tw_sample_batch *batch);
void tw_perf_samples_deinit(struct tw_perf_samples *samples);

#endif
