// Threads, frames, and what stands in for variables. A frame's id is also the reference of its
// first scope, and registers have that plus REGISTERS.
#include "app/cli/value_text.h"
#include "app/dap/adapter.h"

#define REGISTERS (1 << 30)
#define MAX_FRAMES 1000

struct tw_error *dap_threads(struct adapter *adapter, json_object *arguments)
{
	(void)arguments;
	tw_buffer_text(&adapter->body, ",\"threads\":[");
	for (tw_thread_id id = 1;
	     adapter->scene && id <= tw_trace_info(adapter->trace)->thread_count; id++) {
		TW_AUTO_BUFFER struct tw_buffer name = { 0 };
		if (!tw_scene_position(adapter->scene, id))
			continue;
		const char *own = tw_trace_thread(adapter->trace, id)->name;
		tw_buffer_format(&name, "t%" PRIu32 " %s", id, own ? own : "");
		thread_add_items(&name, adapter->trace, id);
		tw_buffer_string(&name, "");
		TW_TRY(tw_buffer_check(&name));
		begin_item(&adapter->body, "id", id);
		json_text(&adapter->body, "name", tw_trim((char *)name.data));
		tw_buffer_text(&adapter->body, "}");
	}
	tw_buffer_text(&adapter->body, "]");
	return NULL;
}

static struct tw_error *find_cursor(struct adapter *adapter, int64_t thread, struct tw_cursor **out)
{
	uint64_t position = thread == (tw_thread_id)thread
				    ? tw_scene_position(adapter->scene, (tw_thread_id)thread)
				    : 0;
	if (!position)
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "thread %" PRId64 " is not running at this time", thread);
	*out = thread == adapter->session.point->thread ? adapter->session.cursor : adapter->probe;
	return *out == adapter->probe ? tw_cursor_seek(*out, (tw_thread_id)thread, position) : NULL;
}

struct tw_error *adapter_find_frame(struct adapter *adapter, int64_t id, struct tw_cursor **cursor,
				    size_t *number)
{
	if (id < 1 || (uint64_t)id > adapter->frames.count)
		return tw_error_new(TW_ERR_NOT_FOUND, "there is no such frame at this position");
	*number = adapter->frames.items[id - 1].number;
	return find_cursor(adapter, adapter->frames.items[id - 1].thread, cursor);
}

// The editor must ask for a text that only the trace has.
static struct tw_error *add_reference(struct adapter *adapter, const char *file)
{
	size_t index = 0;
	while (index < adapter->sources.count && strcmp(adapter->sources.items[index], file) != 0)
		index++;
	if (index == adapter->sources.count)
		TW_TRY(TW_PUSH(&adapter->sources, file));
	json_number(&adapter->body, "sourceReference", index + 1);
	return NULL;
}

struct tw_error *dap_source(struct adapter *adapter, json_object *arguments)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	uint64_t index = (uint64_t)number_of(arguments, "sourceReference", 0) - 1;
	if (index >= adapter->sources.count)
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "the trace does not hold that file; pass a sourceMap");
	for (struct tw_location at = { adapter->sources.items[index], 1, NULL };; at.line++) {
		struct tw_source_line line;
		TW_TRY(tw_code_source(adapter->trace, &at, &line));
		if (!line.text)
			break;
		tw_buffer_add(&text, line.text, line.size_bytes);
		tw_buffer_text(&text, "\n");
	}
	tw_buffer_string(&text, "");
	TW_TRY(tw_buffer_check(&text));
	json_text(&adapter->body, "content", (const char *)text.data);
	return NULL;
}

struct tw_error *adapter_add_source(struct adapter *adapter, const char *key,
				    const struct tw_location *location)
{
	struct tw_buffer *out = &adapter->body;
	struct tw_source_line source;
	TW_TRY(tw_code_source(adapter->trace, location, &source));
	TW_AUTO_FREE char *whole =
		source.path && *source.path != '/' ? realpath(source.path, NULL) : NULL;
	tw_buffer_format(out, ",\"%s\":{\"presentationHint\":\"%s\"", key,
			 source.path ? "normal" : "deemphasize");
	json_text(out, "name", tw_base_name(location->file));
	json_text(out, "path", whole ? whole : source.path ? source.path : location->file);
	if (source.path && !tw_is_file(source.path))
		TW_TRY(add_reference(adapter, location->file));
	tw_buffer_text(out, "}");
	json_number(out, "line", TW_MAX(location->line, 1) - 1 + (uint64_t)adapter->first_line);
	json_number(out, "column", (uint64_t)adapter->first_column);
	return NULL;
}

static struct tw_error *add_frame(struct adapter *adapter, struct frame_name name,
				  const struct tw_frame *frame)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	struct tw_buffer *out = &adapter->body;
	TW_TRY(TW_PUSH(&adapter->frames, name));
	TW_TRY(frame_add_name(&text, adapter->trace, frame));
	tw_buffer_string(&text, frame->kind == TW_FRAME_INLINED ? " [inlined]" : "");
	TW_TRY(tw_buffer_check(&text));
	begin_item(out, "id", adapter->frames.count);
	json_text(out, "name", (const char *)text.data);
	if (frame_has_code(frame))
		json_address(out, "instructionPointerReference", frame->address);
	else
		json_text(out, "presentationHint", "label");
	if (frame->location.file)
		TW_TRY(adapter_add_source(adapter, "source", &frame->location));
	else
		tw_buffer_text(out, ",\"line\":0,\"column\":0");
	tw_buffer_text(out, "}");
	return NULL;
}

struct tw_error *dap_stack(struct adapter *adapter, json_object *arguments)
{
	struct tw_cursor *cursor;
	int64_t first = number_of(arguments, "startFrame", 0),
		levels = number_of(arguments, "levels", 0);
	size_t wanted = levels < 1 || levels > MAX_FRAMES ? MAX_FRAMES : (size_t)levels, count;
	TW_AUTO_FREE struct tw_frame *frames = calloc(wanted + 1, sizeof *frames);
	TW_NEED(frames);
	first = TW_MAX(first, 0);
	TW_TRY(find_cursor(adapter, number_of(arguments, "threadId", 0), &cursor));
	TW_TRY(tw_cursor_stack(cursor, (size_t)first, frames, wanted + 1, &count));
	// One more than was given makes the editor ask for more.
	json_number(&adapter->body, "totalFrames", (uint64_t)first + count);
	tw_buffer_text(&adapter->body, ",\"stackFrames\":[");
	for (size_t i = 0; i < TW_MIN(count, wanted); i++)
		TW_TRY(add_frame(
			adapter,
			(struct frame_name){ tw_cursor_point(cursor)->thread, (size_t)first + i },
			&frames[i]));
	tw_buffer_text(&adapter->body, "]");
	return NULL;
}

struct tw_error *dap_scopes(struct adapter *adapter, json_object *arguments)
{
	struct tw_buffer *out = &adapter->body;
	struct tw_cursor *cursor;
	int64_t id = number_of(arguments, "frameId", 0);
	size_t number;
	TW_TRY(adapter_find_frame(adapter, id, &cursor, &number));
	tw_buffer_text(out, ",\"scopes\":[");
	begin_item(out, "variablesReference", (uint64_t)id);
	tw_buffer_text(out, ",\"name\":\"Trace\",\"expensive\":false}");
	if (tw_trace_info(adapter->trace)->register_count && !number) {
		begin_item(out, "variablesReference", (uint64_t)id + REGISTERS);
		tw_buffer_text(out, ",\"name\":\"Registers\",\"presentationHint\":\"registers\","
				    "\"expensive\":false}");
	}
	tw_buffer_text(out, "]");
	return NULL;
}

TW_PRINTF(3, 4)
static void add_variable(struct tw_buffer *out, const char *name, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *value = tw_format_list(format, arguments);
	va_end(arguments);
	begin_item(out, "variablesReference", 0);
	json_text(out, "name", name);
	json_text(out, "value", value ? value : "");
	tw_buffer_text(out, "}");
}

static struct tw_error *add_operands(struct adapter *adapter, struct tw_cursor *cursor)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	struct tw_named_value operands[TW_MAX_OPERANDS];
	const struct tw_point *point = tw_cursor_point(cursor);
	size_t count;
	TW_TRY(mask_add_at(&text, adapter->trace, point,
			   lane_in(adapter->session.chosen, point->thread), false));
	TW_TRY(tw_cursor_operands(cursor, operands, TW_COUNT(operands), &count));
	for (size_t i = 0; i <= count; i++, text.size = 0) {
		if (i)
			value_add_typed(&text, &operands[i - 1].value, operands[i - 1].element);
		TW_TRY(tw_buffer_check(&text));
		add_variable(&adapter->body, i ? operands[i - 1].name : "mask", "%.*s",
			     (int)text.size, (const char *)text.data);
	}
	return NULL;
}

static struct tw_error *add_registers(struct adapter *adapter, struct tw_cursor *cursor)
{
	const struct tw_register_info *info;
	if (tw_trace_launch(adapter->trace, 0))
		TW_TRY(add_operands(adapter, cursor));
	for (uint32_t i = 0; (info = tw_trace_register(adapter->trace, i)); i++) {
		struct tw_value value;
		char text[VALUE_TEXT_BYTES];
		if (info->group != TW_REGISTERS_GENERAL)
			continue;
		TW_TRY(tw_cursor_value(cursor, &(struct tw_target){ true, i, info->size_bytes },
				       &value));
		add_variable(&adapter->body, info->name, "%s", value_hex(&value, text));
	}
	return NULL;
}

static void add_facts(struct adapter *adapter, const struct tw_point *point)
{
	struct tw_buffer *out = &adapter->body;
	uint64_t time_ns = point->tsc == TW_UNKNOWN ? TW_UNKNOWN
						    : tw_trace_time_ns(adapter->trace, point->tsc);
	add_variable(out, "position", "t%" PRIu32 ":%" PRIu64, point->thread, point->position);
	add_variable(out, "of", "%" PRIu64,
		     tw_trace_thread(adapter->trace, point->thread)->instructions);
	if (time_ns != TW_UNKNOWN)
		add_variable(out, "time", "%" PRIu64 ".%09" PRIu64 " s", time_ns / 1000000000,
			     time_ns % 1000000000);
	if (point->gaps)
		add_variable(out, "gaps before", "%" PRIu64, point->gaps);
}

struct tw_error *dap_variables(struct adapter *adapter, json_object *arguments)
{
	int64_t reference = number_of(arguments, "variablesReference", 0);
	struct tw_cursor *cursor;
	size_t number;
	TW_TRY(adapter_find_frame(adapter, reference % REGISTERS, &cursor, &number));
	tw_buffer_text(&adapter->body, ",\"variables\":[");
	if (reference >= REGISTERS)
		TW_TRY(add_registers(adapter, cursor));
	else
		add_facts(adapter, tw_cursor_point(cursor));
	tw_buffer_text(&adapter->body, "]");
	return NULL;
}
