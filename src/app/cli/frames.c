#include "app/cli/frames.h"

#include "app/cli/escape.h"
#include "app/cli/row_format.h"

#define FIRST_BATCH 64

struct tw_error *frames_read(struct tw_cursor *cursor, size_t limit, frame_list *frames)
{
	frames->count = 0;
	for (size_t wanted = 0, filled = 0; filled == wanted && frames->count < limit;) {
		wanted = TW_MIN(TW_MAX(frames->count, FIRST_BATCH), limit - frames->count);
		TW_NEED(TW_RESERVE(frames, wanted));
		TW_TRY(tw_cursor_stack(cursor, frames->count, frames->items + frames->count, wanted,
				       &filled));
		frames->count += filled;
	}
	return NULL;
}

struct tw_error *frame_read(struct tw_cursor *cursor, size_t number, struct tw_frame *out)
{
	size_t filled;
	TW_TRY(tw_cursor_stack(cursor, number, out, 1, &filled));
	if (filled)
		return NULL;
	TW_CLEANUP(frames_deinit) frame_list frames = { 0 };
	TW_TRY(frames_read(cursor, SIZE_MAX, &frames));
	return tw_error_new(TW_ERR_USAGE, "there is no frame %zu; the stack has 0 to %zu", number,
			    frames.count - 1);
}

// Moves `cursor` back to the instruction that a frame of its stack is at. `is_found` is false if
// that ran before the trace began.
static struct tw_error *frame_rewind(struct tw_cursor *cursor, const struct tw_frame *frame,
				     bool *is_found)
{
	const struct tw_point *point = tw_cursor_point(cursor);
	struct tw_move move = { sizeof move, TW_MOTION_OUT, TW_BACKWARD,
				.flags = TW_MOVE_NO_BREAKPOINTS };
	struct tw_stop stop = { 0 };
	while (!stop.reason && point->depth > frame->depth)
		TW_TRY(tw_cursor_move(cursor, &move, &stop));
	// After a gap or a switch of stacks, what is found may be another frame's.
	*is_found = point->depth == frame->depth &&
		    frame->code_address - point->address < MAX_INSTRUCTION_BYTES;
	return NULL;
}

struct tw_error *frame_add_name(struct tw_buffer *out, struct tw_trace *trace,
				const struct tw_frame *frame)
{
	struct tw_symbol symbol = { .name = frame->location.function };
	if (!frame_has_code(frame)) {
		tw_buffer_text(out, frame->kind == TW_FRAME_GAP
					    ? "<calls hidden by a gap>"
					    : "<signal, interrupt or system call>");
		return NULL;
	}
	if (!symbol.name)
		TW_TRY(tw_code_symbol(trace, frame->space, frame->address, 0, &symbol));
	if (symbol.name != frame->location.function)
		symbol.name = NULL;
	row_add_symbol(out, &symbol);
	return NULL;
}

static struct tw_error *add_text(struct output *output, struct tw_trace *trace,
				 const struct tw_frame *frame)
{
	struct tw_buffer *out = &output->buffer;
	const char *plain = output_style(output, STYLE_PLAIN);
	if (frame_has_code(frame))
		tw_buffer_format(out, "%s0x%" PRIx64 "%s in ", output_style(output, STYLE_ADDRESS),
				 frame->address, plain);
	tw_buffer_text(out,
		       output_style(output, frame_has_code(frame) ? STYLE_SYMBOL : STYLE_EVENT));
	TW_TRY(frame_add_name(out, trace, frame));
	tw_buffer_text(out, plain);
	if (frame->location.file) {
		tw_buffer_format(out, " at %s", output_style(output, STYLE_SOURCE));
		row_add_location(out, &frame->location);
		tw_buffer_text(out, plain);
	}
	if (frame->kind == TW_FRAME_INLINED)
		tw_buffer_format(out, " %s(inlined)%s", output_style(output, STYLE_FAINT), plain);
	return NULL;
}

static struct tw_error *add_fields(struct tw_buffer *out, struct tw_trace *trace,
				   const struct tw_frame *frame)
{
	struct tw_symbol symbol = { 0 };
	if (frame_has_code(frame))
		TW_TRY(tw_code_symbol(trace, frame->space, frame->code_address, 0, &symbol));
	json_address(out, "addr", frame->address);
	json_text(out, "sym", symbol.name);
	json_number(out, "off",
		    symbol.name ? symbol.offset + frame->address - frame->code_address
				: TW_UNKNOWN);
	json_text(out, "function", frame->location.function);
	row_add_json_location(out, frame->location.file ? &frame->location : NULL);
	json_text(out, "image", symbol.image);
	json_number(out, "depth", frame->depth);
	return NULL;
}

struct tw_error *frame_add(struct output *output, const struct options *options,
			   struct tw_trace *trace, struct frame_line line)
{
	static const char *const kinds[] = { [TW_FRAME_FUNCTION] = "function",
					     [TW_FRAME_INLINED] = "inlined",
					     [TW_FRAME_TRAP] = "trap",
					     [TW_FRAME_GAP] = "gap" };
	struct tw_buffer *out = &output->buffer;
	if (options->json) {
		tw_buffer_format(out, "{\"type\":\"frame\",\"frame\":%zu", line.number);
		json_text(out, "kind", kinds[line.frame->kind]);
		json_number(out, "thread", line.thread);
		json_number(out, "pos", line.position ? line.position : TW_UNKNOWN);
		TW_TRY(add_fields(out, trace, line.frame));
		tw_buffer_text(out, "}\n");
		return NULL;
	}
	tw_buffer_format(out, "#%-2zu ", line.number);
	TW_TRY(add_text(output, trace, line.frame));
	if (line.position) {
		tw_buffer_format(out, "  %s", output_style(output, STYLE_FAINT));
		position_add(out, line.thread, line.position);
		tw_buffer_text(out, output_style(output, STYLE_PLAIN));
	}
	tw_buffer_text(out, "\n");
	return NULL;
}

struct tw_error *stack_add(struct output *output, const struct options *options,
			   struct tw_trace *trace, struct tw_cursor *cursor, size_t limit,
			   size_t *count)
{
	const struct tw_point *point = tw_cursor_point(cursor);
	TW_CLEANUP(frames_deinit) frame_list frames = { 0 };
	TW_TRY(frames_read(cursor, limit, &frames));
	*count = frames.count;
	for (size_t i = 0; i < frames.count && !output->is_abandoned; i++) {
		bool is_found = false;
		if (frame_has_code(&frames.items[i]))
			TW_TRY(frame_rewind(cursor, &frames.items[i], &is_found));
		TW_TRY(frame_add(output, options, trace,
				 (struct frame_line){ i, &frames.items[i], point->thread,
						      is_found ? point->position : 0 }));
		TW_TRY(output_drain(output));
	}
	return NULL;
}

struct tw_error *point_add(struct output *output, const struct options *options,
			   struct tw_trace *trace, struct tw_cursor *cursor, const char *type)
{
	const struct tw_point *point = tw_cursor_point(cursor);
	struct tw_buffer *out = &output->buffer;
	struct tw_frame frame;
	TW_TRY(frame_read(cursor, 0, &frame));
	if (options->json) {
		tw_buffer_format(out, "{\"type\":\"%s\"", type);
		json_number(out, "thread", point->thread);
		json_number(out, "pos", point->position);
		json_number(out, "time_ns", tw_trace_time_ns(trace, point->tsc));
		return add_fields(out, trace, &frame);
	}
	tw_buffer_text(out, output_style(output, STYLE_HEADING));
	position_add(out, point->thread, point->position);
	tw_buffer_format(out, "%s  ", output_style(output, STYLE_PLAIN));
	TW_TRY(add_text(output, trace, &frame));
	tw_buffer_text(out, "\n");
	return NULL;
}
