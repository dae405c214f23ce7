// The fields of a perf.data's SAMPLE record.
#ifndef TW_FORMAT_PERF_SAMPLE_H
#define TW_FORMAT_PERF_SAMPLE_H

#include "format/perf_reader.h"

#define TW_PERF_BRANCH_BYTES 24
// How many samples are worth reading at once.
#define TW_PERF_BATCH 256

// The fields that every sample starts with. What its event does not record is 0.
struct tw_perf_brief {
	uint64_t address, time_ns, period;
	uint32_t pid, tid;
	// An index among the reader's events; and an enum tw_perf_misc.
	uint32_t event, mode;
};

// Those that may follow, or are empty. The bytes last until the next record is read.
struct tw_perf_sample {
	// The counters of the event's group, for tw_perf_next_counter().
	struct tw_reader counters;
	// Addresses and the markers of their contexts, innermost first.
	struct tw_bytes chain;
	// The newest first.
	struct tw_bytes branches;
	// The user's registers that the event names, and a copy of the top of that stack.
	struct tw_bytes registers, stack;
};

struct tw_perf_branch {
	uint64_t from, to;
	// Since the branch before, or 0 if the processor does not say.
	uint16_t cycles;
};

// False if the record is too short for the fields of its event.
bool tw_perf_sample_read(const struct tw_perf_reader *reader, const struct tw_perf_record *record,
			 struct tw_perf_brief *brief, struct tw_perf_sample *out);

// Reads the samples that come next, many times faster than tw_perf_reader_next(). It stops before
// any other record, and before a sample that has any of `refused`, of enum tw_perf_sample_field.
size_t tw_perf_read_briefs(struct tw_perf_reader *reader, uint64_t refused,
			   struct tw_perf_brief *briefs, size_t capacity);

// Passes over up to `limit` samples that come next, and adds to `counts`, by event.
void tw_perf_count_samples(struct tw_perf_reader *reader, size_t limit, uint64_t *counts);

// Whether its samples say what the counters of its group stood at.
static inline bool tw_perf_reads_group(const struct tw_perf_event *event)
{
	return (event->sample_type & TW_PERF_SAMPLE_READ) && (event->read_format & TW_PERF_READ_ID);
}

// The next counter's id and its value so far. False after the last.
bool tw_perf_next_counter(const struct tw_perf_event *event, struct tw_reader *counters,
			  uint64_t *id, uint64_t *value);

static inline struct tw_perf_branch tw_perf_branch_at(struct tw_bytes branches, size_t index)
{
	const uint8_t *entry = branches.data + index * TW_PERF_BRANCH_BYTES;
	return (struct tw_perf_branch){ tw_load(entry, 8), tw_load(entry + 8, 8),
					(uint16_t)(tw_load(entry + 16, 8) >> 4) };
}

// The register with that number of perf's, or TW_UNKNOWN.
uint64_t tw_perf_register(const struct tw_perf_event *event, const struct tw_perf_sample *sample,
			  unsigned number);

#endif
