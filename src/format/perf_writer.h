// Putting together the records of a perf.data that holds Intel PT for each thread.
#ifndef TW_FORMAT_PERF_WRITER_H
#define TW_FORMAT_PERF_WRITER_H

#include "base/buffer.h"
#include "format/perf_layout.h"

struct tw_perf_pt_setup {
	// Whether records carry times, and the trace TSC packets.
	bool timed;
	uint64_t time_zero_ns, time_multiplier, time_shift;
};

// Who a record is about, and when.
struct tw_perf_origin {
	uint32_t pid, tid;
	uint64_t time_ns;
};

// Each function adds to `out`, which the owner may empty at any time.
struct tw_perf_writer {
	struct tw_perf_pt_setup setup;
	struct tw_buffer out;
};

// The start of a file whose records take `record_bytes` in all. They begin with
// tw_perf_write_info().
void tw_perf_write_header(struct tw_perf_writer *writer, uint64_t record_bytes);
void tw_perf_write_info(struct tw_perf_writer *writer);

void tw_perf_write_name(struct tw_perf_writer *writer, const char *name, bool is_exec,
			struct tw_perf_origin origin);
void tw_perf_write_mapping(struct tw_perf_writer *writer, uint64_t start, uint64_t end,
			   uint64_t offset, const char *path, struct tw_perf_origin origin);
void tw_perf_write_start(struct tw_perf_writer *writer, struct tw_perf_origin origin);

// Bytes of buffer number `buffer`, from `offset` in it. Here the time is a time stamp count.
void tw_perf_write_trace(struct tw_perf_writer *writer, uint32_t buffer, uint64_t offset,
			 struct tw_bytes trace, struct tw_perf_origin origin);

#endif
