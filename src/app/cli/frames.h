// How a cursor's position and its frames read, as text and as JSON.
#ifndef TW_CLI_FRAMES_H
#define TW_CLI_FRAMES_H

#include "app/cli/output.h"

#define MAX_INSTRUCTION_BYTES 16

typedef TW_VEC(struct tw_frame) frame_list;

static inline void frames_deinit(frame_list *frames)
{
	free(frames->items);
}

// Replaces `frames` by the innermost `limit`, or as many as there are.
struct tw_error *frames_read(struct tw_cursor *cursor, size_t limit, frame_list *frames);
// Fails with TW_ERR_USAGE if the stack has no such frame.
struct tw_error *frame_read(struct tw_cursor *cursor, size_t number, struct tw_frame *out);

static inline bool frame_has_code(const struct tw_frame *frame)
{
	return frame->address != TW_UNKNOWN;
}

// The function, or else the image and the address in it, or what a frame without code stands for.
struct tw_error *frame_add_name(struct tw_buffer *out, struct tw_trace *trace,
				const struct tw_frame *frame);

// A whole line or record. `position` is where the frame is at, or 0 to leave that out.
struct frame_line {
	size_t number;
	const struct tw_frame *frame;
	tw_thread_id thread;
	uint64_t position;
};

struct tw_error *frame_add(struct output *output, const struct options *options,
			   struct tw_trace *trace, struct frame_line line);

// The cursor's innermost `limit` frames, each with its position. It moves the cursor.
struct tw_error *stack_add(struct output *output, const struct options *options,
			   struct tw_trace *trace, struct tw_cursor *cursor, size_t limit,
			   size_t *count);

// The cursor's position, address, function and line: a whole line, or an open record of that type.
struct tw_error *point_add(struct output *output, const struct options *options,
			   struct tw_trace *trace, struct tw_cursor *cursor, const char *type);

// As in t1:1234.
static inline void position_add(struct tw_buffer *out, tw_thread_id thread, uint64_t position)
{
	tw_buffer_format(out, "t%" PRIu32 ":%" PRIu64, thread, position);
}

#endif
