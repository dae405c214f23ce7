// What a perf.data says of itself: in sections of the file form, or in records of the pipe form.
#ifndef TW_FORMAT_PERF_HEADER_H
#define TW_FORMAT_PERF_HEADER_H

#include "format/perf_reader.h"

// Reads the header and its sections, and points `in` at the records.
struct tw_error *tw_perf_header_read(struct tw_perf_reader *reader);

// Takes note of a record, if it is of this sort.
struct tw_error *tw_perf_header_note(struct tw_perf_reader *reader,
				     const struct tw_perf_record *record);

#endif
