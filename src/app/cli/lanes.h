// How a GPU's masks, work-items and launches read, as text and as JSON.
#ifndef TW_CLI_LANES_H
#define TW_CLI_LANES_H

#include "app/cli/output.h"

// The work-item that was asked for. A zeroed one is none.
struct chosen_lane {
	tw_thread_id thread;
	uint32_t lane;
};

// X, X,Y or X,Y,Z, perhaps in brackets.
bool work_item_parse(const char *text, uint64_t id[3]);
// The one that --work-item names, if it was given.
struct tw_error *find_chosen_lane(const struct options *options, const struct tw_trace *trace,
				  struct chosen_lane *out);

static inline uint32_t lane_in(struct chosen_lane chosen, tw_thread_id thread)
{
	return chosen.thread == thread ? chosen.lane : TW_NO_LANE;
}

// A digit for four lanes, or dashes if the instruction ignores the mask. For a `lane`, a star
// follows if it takes part. As JSON: the fields mask and active.
void mask_add(struct tw_buffer *out, uint64_t mask, uint32_t lanes, uint32_t lane, bool is_json);
// The same for one instruction. It adds nothing unless the trace is a GPU's.
struct tw_error *mask_add_at(struct tw_buffer *out, struct tw_trace *trace,
			     const struct tw_point *point, uint32_t lane, bool is_json);

// As in 17,0,0; or a field, which is null for NULL.
void work_item_add(struct tw_buffer *out, const uint64_t id[3]);
void json_work_item(struct tw_buffer *out, const char *key, const uint64_t *id);

// As in ", launch 2, work-items 16,0,0 to 31,0,0". It adds nothing unless the trace is a GPU's.
void thread_add_items(struct tw_buffer *out, const struct tw_trace *trace, tw_thread_id thread);

// For `info`: a table, or the field "launches".
void launches_add(struct output *output, const struct tw_trace *trace, bool is_json);
// A line for each, after `indent`.
void buffers_add(struct tw_buffer *out, const struct tw_trace *trace,
		 const struct tw_launch *launch, const char *indent);

#endif
