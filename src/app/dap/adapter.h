// One conversation with an editor. adapter.c takes requests, and the other files answer them.
#ifndef TW_DAP_ADAPTER_H
#define TW_DAP_ADAPTER_H

#include "app/cli/command.h"
#include "app/connect/console.h"
#include "app/dap/wire.h"

// A request replaces all the breakpoints of one group: a file's, the functions' or the addresses'.
// Those two are named for the reason of a stop at them.
#define FUNCTION_GROUP "function breakpoint"
#define ADDRESS_GROUP "instruction breakpoint"

struct owned_breakpoint {
	const char *group;
	uint32_t number;
};

struct frame_name {
	tw_thread_id thread;
	size_t number;
};

// Starts zeroed but for the options.
struct adapter {
	struct options *options;
	struct wire wire;
	// The one being handled, until it has been answered; and the body of the next message.
	json_object *request;
	struct tw_buffer body;
	// What the client calls the first line, and the first column.
	int64_t first_line, first_column;
	bool shows_progress, stops_on_entry, is_configured, is_over;

	// These are set by a launch.
	struct tw_trace *trace;
	struct session session;
	struct tw_scene *scene;
	// For looking at other threads.
	struct tw_cursor *probe;
	TW_VEC(struct owned_breakpoint) breakpoints;
	// By id, less one. They hold until the next move.
	TW_VEC(struct frame_name) frames;
	// The files whose text only the trace has, by their reference less one.
	TW_VEC(const char *) sources;
	struct tw_arena arena;

	// Of the long work under way.
	const char *work_title;
	uint64_t work_id, next_report_ns;
	bool is_reported;
};

// It fills the body, and the answer is sent for it unless it has called adapter_respond().
typedef struct tw_error *request_fn(struct adapter *adapter, json_object *arguments);

void adapter_respond(struct adapter *adapter);
// Adds a line to the debug console.
void adapter_say(struct adapter *adapter, const char *text);

// Between these two, adapter_watch() tells of progress, and stops the work if the client asks.
void adapter_begin_work(struct adapter *adapter, const char *title);
tw_progress_fn adapter_watch;
void adapter_end_work(struct adapter *adapter);

// Adds `,"key":{...}` for the file, and the line.
struct tw_error *adapter_add_source(struct adapter *adapter, const char *key,
				    const struct tw_location *location);
// Reads the 0x1234 that the client was given, with any offset.
struct tw_error *adapter_read_address(json_object *arguments, const char *key, uint64_t *out);
// A cursor on the thread of a frame's id, or on the current one if there is no id.
struct tw_error *adapter_find_frame(struct adapter *adapter, int64_t id, struct tw_cursor **cursor,
				    size_t *number);
// What follows both a launch and the end of the configuration.
struct tw_error *adapter_start(struct adapter *adapter);

// launching.c
request_fn dap_initialize, dap_launch, dap_configured;
// breaking.c
request_fn dap_set_lines, dap_set_functions, dap_set_addresses;
// running.c
request_fn dap_continue, dap_reverse_continue, dap_next, dap_step_in, dap_step_out, dap_step_back,
	dap_pause, dap_evaluate;
// showing.c
request_fn dap_threads, dap_stack, dap_scopes, dap_variables, dap_source;
// disassembling.c
request_fn dap_disassemble;

#endif
