#include "app/dap/adapter.h"

#include "base/number.h"

#define FIRST_REPORT_NS 300000000
#define REPORT_NS 100000000

void adapter_respond(struct adapter *adapter)
{
	wire_respond(&adapter->wire, TW_TAKE(adapter->request), NULL, &adapter->body);
}

void adapter_say(struct adapter *adapter, const char *text)
{
	TW_AUTO_BUFFER struct tw_buffer line = { 0 }, body = { 0 };
	escape_text(&line, text);
	tw_buffer_text(&line, "\n");
	tw_buffer_text(&body, ",\"category\":\"console\",\"output\":");
	escape_buffer(&body, &line, tw_escape_json);
	wire_tell(&adapter->wire, "output", &body);
}

void adapter_begin_work(struct adapter *adapter, const char *title)
{
	adapter->work_title = title;
	adapter->work_id++;
	adapter->next_report_ns = tw_now_ns() + FIRST_REPORT_NS;
}

static void report(struct adapter *adapter, const char *event, uint64_t percentage)
{
	TW_AUTO_BUFFER struct tw_buffer body = { 0 };
	tw_buffer_format(&body, ",\"progressId\":\"%" PRIu64 "\"", adapter->work_id);
	if (!adapter->is_reported) {
		json_text(&body, "title", adapter->work_title);
		tw_buffer_text(&body, ",\"cancellable\":true");
	}
	if (percentage != TW_UNKNOWN)
		json_number(&body, "percentage", percentage);
	wire_tell(&adapter->wire, event, &body);
}

static bool is_asked_to_stop(const struct adapter *adapter)
{
	TW_EACH (request, &adapter->wire.waiting) {
		const char *command = text_of(*request, "command");
		json_object *arguments = field_of(*request, "arguments", json_type_object);
		if (command && (!strcmp(command, "pause") || !strcmp(command, "disconnect") ||
				!strcmp(command, "terminate") ||
				(!strcmp(command, "cancel") && text_of(arguments, "progressId"))))
			return true;
	}
	return adapter->wire.is_closed;
}

bool adapter_watch(void *context, uint64_t done, uint64_t total)
{
	struct adapter *adapter = context;
	wire_receive(&adapter->wire, false);
	if (adapter->work_title && adapter->shows_progress &&
	    tw_now_ns() >= adapter->next_report_ns) {
		report(adapter, adapter->is_reported ? "progressUpdate" : "progressStart",
		       (uint64_t)(100 * (double)done / (double)TW_MAX(total, 1)));
		adapter->is_reported = true;
		adapter->next_report_ns = tw_now_ns() + REPORT_NS;
	}
	return !is_asked_to_stop(adapter);
}

void adapter_end_work(struct adapter *adapter)
{
	if (adapter->is_reported)
		report(adapter, "progressEnd", TW_UNKNOWN);
	adapter->is_reported = false;
	adapter->work_title = NULL;
}

struct tw_error *adapter_read_address(json_object *arguments, const char *key, uint64_t *out)
{
	const char *text = text_of(arguments, key);
	if (!text || !tw_number_parse(text, strlen(text), 10, out))
		return tw_error_new(TW_ERR_USAGE, "%s is to be an address, such as \"0x1234\"",
				    key);
	*out += (uint64_t)number_of(arguments, "offset", 0);
	return NULL;
}

static struct tw_error *agree(struct adapter *adapter, json_object *arguments)
{
	(void)adapter, (void)arguments;
	return NULL;
}

static struct tw_error *disconnect(struct adapter *adapter, json_object *arguments)
{
	(void)arguments;
	adapter->is_over = true;
	return NULL;
}

static struct tw_error *terminate(struct adapter *adapter, json_object *arguments)
{
	(void)arguments;
	adapter_respond(adapter);
	wire_tell(&adapter->wire, "terminated", NULL);
	return NULL;
}

static const struct {
	const char *command;
	request_fn *handle;
	bool needs_trace;
} requests[] = {
	{ "initialize", dap_initialize, false },
	{ "launch", dap_launch, false },
	{ "attach", dap_launch, false },
	{ "configurationDone", dap_configured, false },
	{ "disconnect", disconnect, false },
	{ "terminate", terminate, false },
	{ "cancel", agree, false },
	{ "setExceptionBreakpoints", agree, false },
	{ "threads", dap_threads, false },
	{ "setBreakpoints", dap_set_lines, true },
	{ "setFunctionBreakpoints", dap_set_functions, true },
	{ "setInstructionBreakpoints", dap_set_addresses, true },
	{ "continue", dap_continue, true },
	{ "reverseContinue", dap_reverse_continue, true },
	{ "next", dap_next, true },
	{ "stepIn", dap_step_in, true },
	{ "stepOut", dap_step_out, true },
	{ "stepBack", dap_step_back, true },
	{ "pause", dap_pause, true },
	{ "evaluate", dap_evaluate, true },
	{ "stackTrace", dap_stack, true },
	{ "scopes", dap_scopes, true },
	{ "variables", dap_variables, true },
	{ "disassemble", dap_disassemble, true },
	{ "source", dap_source, true },
};

static struct tw_error *dispatch(struct adapter *adapter, json_object *request)
{
	const char *command = text_of(request, "command");
	if (!command)
		return tw_error_new(TW_ERR_FORMAT,
				    "the message is no JSON object with a command, after "
				    "a Content-Length of at most 16 MiB");
	for (size_t i = 0; i < TW_COUNT(requests); i++) {
		if (strcmp(command, requests[i].command) != 0)
			continue;
		if (requests[i].needs_trace && !adapter->scene)
			return tw_error_new(TW_ERR_USAGE, "no trace is open; launch one first");
		return requests[i].handle(adapter,
					  field_of(request, "arguments", json_type_object));
	}
	return tw_error_new(TW_ERR_UNSUPPORTED, "tracewalk does not support '%s'", command);
}

static void answer(struct adapter *adapter, json_object *request)
{
	adapter->request = request;
	adapter->body.size = 0;
	struct tw_error *error = dispatch(adapter, request);
	adapter_end_work(adapter);
	if (adapter->request || !request)
		wire_respond(&adapter->wire, request, error ? tw_error_message(error) : NULL,
			     &adapter->body);
	else if (error)
		adapter_say(adapter, tw_error_message(error));
	tw_error_free(error);
	json_object_put(request);
}

static void deinit_adapter(struct adapter *adapter)
{
	tw_scene_close(adapter->scene);
	tw_cursor_close(adapter->probe);
	session_deinit(&adapter->session);
	tw_trace_close(adapter->trace);
	wire_deinit(&adapter->wire);
	tw_buffer_deinit(&adapter->body);
	free(adapter->breakpoints.items);
	free(adapter->frames.items);
	free(adapter->sources.items);
	tw_arena_deinit(&adapter->arena);
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_CLEANUP(deinit_adapter)
	struct adapter adapter = { options, .first_line = 1, .first_column = 1 };
	(void)status;
	if (isatty(STDIN_FILENO))
		return tw_error_new(TW_ERR_USAGE,
				    "an editor is to start this command, and be on its "
				    "standard input; see `tracewalk dap --help`");
	for (json_object *request; !adapter.is_over && wire_next(&adapter.wire, &request);)
		answer(&adapter, request);
	return NULL;
}

const struct command command_dap = {
	.name = "dap",
	.operands = "[FILE]",
	.summary = "let an editor walk a trace, by the Debug Adapter Protocol",
	.details =
		"An editor starts this. Its launch configuration names the file as \"trace\", and "
		"may\n"
		"have \"from\", \"sysroot\", \"images\", \"sourceMap\" and \"stopOnEntry\". The "
		"debug\n"
		"console takes the commands of `tracewalk replay`. editors/ in the sources has an\n"
		"extension for VS Code, and the lines for Neovim.\n",
	.groups = GROUP_READING | GROUP_THREAD | GROUP_FROM,
	.run = run,
};
