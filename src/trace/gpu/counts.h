// The census of a capture. The survey has that of the whole, and an excerpt is run again.
#ifndef TW_TRACE_GPU_COUNTS_H
#define TW_TRACE_GPU_COUNTS_H

#include "trace/census.h"

struct tw_error *tw_launches_count(struct tw_census *census, struct tw_trace *trace,
				   struct tw_excerpt excerpt);

#endif
