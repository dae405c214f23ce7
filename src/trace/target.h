// Registers and memory as people write them.
#ifndef TW_TRACE_TARGET_H
#define TW_TRACE_TARGET_H

#include "trace/trace.h"
#include <tracewalk/values.h>

struct tw_gpu_surveyed;

// As tw_target_parse_typed(), where there is no cursor and so no register. `in` is the launch
// whose names count, or NULL if the trace is not a GPU's.
struct tw_error *tw_memory_parse(struct tw_trace *trace, const struct tw_gpu_surveyed *in,
				 const char *text, struct tw_target *out,
				 struct tw_element *element);

#endif
