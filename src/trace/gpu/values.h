// Registers and memory in a capture: what values.h and watch.h do with a log, done by running
// again.
#ifndef TW_TRACE_GPU_VALUES_H
#define TW_TRACE_GPU_VALUES_H

#include "trace/cursor.h"
#include "trace/gpu/launches.h"

struct tw_error *tw_launches_value(struct tw_cursor *cursor, const struct tw_target *target,
				   struct tw_value *out);
// Sets `thread` to 0 if nothing has written it.
struct tw_error *tw_launches_last_write(struct tw_cursor *cursor, const struct tw_target *target,
					tw_thread_id *thread, uint64_t *position);

// What the instruction of a hit has just left where `probe` looked.
struct tw_error *tw_launches_read_result(struct tw_gpu_rerun *rerun,
					 const struct tw_gpu_probe *probe,
					 const struct tw_gpu_hit *hit, struct tw_element element,
					 struct tw_lane_result *out);

// watch.c: as tw_watches_meet().
struct tw_error *tw_launches_meet_watches(struct tw_cursor *cursor, uint64_t from, uint64_t *to,
					  uint32_t *number);

// search.c: the search has been checked.
struct tw_error *tw_launches_search(struct tw_trace *trace, const struct tw_search *search);

#endif
