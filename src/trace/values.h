// Searching the value channel.
#ifndef TW_TRACE_VALUES_H
#define TW_TRACE_VALUES_H

#include "trace/scan.h"

#define TW_VALUE_CHUNKS_KEPT 4

// The place just before an access.
struct tw_moment {
	size_t chunk, index;
};

static inline int tw_moments_compare(struct tw_moment a, struct tw_moment b)
{
	return a.chunk != b.chunk ? TW_COMPARE(a.chunk, b.chunk) : TW_COMPARE(a.index, b.index);
}

// One cursor's own. It starts zeroed but for the log.
struct tw_value_reader {
	const struct tw_value_log *log;
	// The most recently used first.
	struct tw_unpacked_values {
		// One more than its number, or 0.
		size_t chunk;
		struct tw_buffer bytes;
		tw_accesses accesses;
	} recent[TW_VALUE_CHUNKS_KEPT];
};

void tw_value_reader_deinit(struct tw_value_reader *reader);

// Accesses of some kinds, as bits, that overlap a range. For steps, `address` is the thread.
struct tw_access_query {
	unsigned kinds;
	uint64_t address, size_bytes;
	enum tw_direction direction;
	// Nothing beyond it is found.
	struct tw_moment limit;
	// If set, it may stop a long search.
	struct tw_lookout *lookout;
};

// Moves `moment` to just before the nearest such access, which lives until the reader is next
// used. `out` is NULL if there is none.
struct tw_error *tw_values_find(struct tw_value_reader *reader, const struct tw_access_query *query,
				struct tw_moment *moment, const struct tw_access **out);

// Just before an instruction. `thread` is an index in the recording.
struct tw_error *tw_values_locate(struct tw_value_reader *reader, uint32_t thread,
				  uint64_t position, struct tw_moment *out);

// All accesses to a target, backwards.
struct tw_access_query tw_values_query(const struct tw_value_reader *reader, uint32_t thread,
				       const struct tw_target *target);
// The value of the query's range at that moment.
struct tw_error *tw_values_read(struct tw_value_reader *reader, struct tw_access_query query,
				struct tw_moment moment, struct tw_value *out);

// 0 if no instruction made the access.
tw_thread_id tw_values_thread_of(const struct tw_trace *trace, const struct tw_access *access);

bool tw_values_differ(const struct tw_value *a, const struct tw_value *b);

// Fails with TW_ERR_UNSUPPORTED if the trace has no values.
struct tw_error *tw_values_require(const struct tw_trace *trace);

#endif
