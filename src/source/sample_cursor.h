// The second pass over a perf.data: reading the samples of some of its parts. Each thread has its
// own cursor.
#ifndef TW_SOURCE_SAMPLE_CURSOR_H
#define TW_SOURCE_SAMPLE_CURSOR_H

#include "format/perf_sample.h"
#include "source/perf_samples.h"

// What stands for the view of a guest, whose memory is not known.
#define TW_VIEW_GUEST TW_VIEW_BARE

struct tw_sample {
	uint64_t address;
	// The view that has the address; and the index of the event in the file.
	uint32_t view, event;
	uint64_t period;
};

// Some samples that are read together. There are none after the part's last.
struct tw_sample_batch {
	size_t count;
	struct tw_sample samples[TW_PERF_BATCH];
	// If not NULL, they all come from one record of this event, whose further fields follow.
	// That gives a sample for each counter of its group that has moved.
	const struct tw_perf_event *recorder;
	struct tw_perf_sample fields;
	// Of that record's process.
	uint32_t view;
};

// Starts zeroed but for the first two.
struct tw_sample_cursor {
	struct tw_perf_samples *samples;
	// The further fields to be read, of enum tw_perf_sample_field.
	uint64_t wanted;
	// Samples that were too short for their fields.
	uint64_t damaged;

	struct tw_perf_reader reader;
	uint64_t released;
	struct tw_perf_brief briefs[TW_PERF_BATCH];
	struct tw_perf_period recent[64];
	// The last value of each counter that samples read, by its id and thread.
	TW_VEC(uint64_t) values;
	struct tw_map value_numbers;
};

// Whether those fields, or counters, make it necessary for one cursor to read all parts in order.
bool tw_sample_cursor_is_serial(const struct tw_perf_samples *samples, uint64_t wanted);

// `part` is an index in the source's parts.
void tw_sample_cursor_start(struct tw_sample_cursor *cursor, size_t part);
struct tw_error *tw_sample_cursor_read(struct tw_sample_cursor *cursor,
				       struct tw_sample_batch *batch);
void tw_sample_cursor_deinit(struct tw_sample_cursor *cursor);

#endif
