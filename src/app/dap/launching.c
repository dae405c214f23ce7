#include "app/dap/adapter.h"

struct tw_error *dap_initialize(struct adapter *adapter, json_object *arguments)
{
	static const char *const abilities[] = {
		"ConfigurationDoneRequest", "FunctionBreakpoints",
		"InstructionBreakpoints",   "StepBack",
		"SteppingGranularity",      "DisassembleRequest",
		"DelayedStackTraceLoading", "CancelRequest",
		"TerminateRequest",
	};
	adapter->first_line = flag_of(arguments, "linesStartAt1", true);
	adapter->first_column = flag_of(arguments, "columnsStartAt1", true);
	adapter->shows_progress = flag_of(arguments, "supportsProgressReporting", false);
	for (size_t i = 0; i < TW_COUNT(abilities); i++)
		tw_buffer_format(&adapter->body, ",\"supports%s\":true", abilities[i]);
	return NULL;
}

// Adds the option's word and its value, if there is one.
static struct tw_error *add_words(struct adapter *adapter, struct options *words,
				  const char *option, const char *value)
{
	char *word = value ? tw_arena_format(&adapter->arena, "%s=%s", option, value) : NULL;
	TW_NEED(word || !value);
	return word ? TW_PUSH(&words->operands, word) : NULL;
}

// The configuration is read as the options that it stands for.
static struct tw_error *take_configuration(struct adapter *adapter, json_object *arguments,
					   struct options *out)
{
	TW_CLEANUP(options_deinit) struct options words = { 0 };
	json_object *images = field_of(arguments, "images", json_type_array),
		    *maps = field_of(arguments, "sourceMap", json_type_object);
	TW_TRY(TW_PUSH(&words.operands, "dap"));
	TW_TRY(add_words(adapter, &words, "--sysroot", text_of(arguments, "sysroot")));
	TW_TRY(add_words(adapter, &words, "--symbol-path", text_of(arguments, "symbolPath")));
	TW_TRY(add_words(adapter, &words, "--from",
			 json_object_get_string(json_object_object_get(arguments, "from"))));
	TW_TRY(add_words(adapter, &words, "--work-item",
			 json_object_get_string(json_object_object_get(arguments, "workItem"))));
	TW_TRY(add_words(adapter, &words, "--launch",
			 json_object_get_string(json_object_object_get(arguments, "launch"))));
	for (size_t i = 0; images && i < json_object_array_length(images); i++)
		TW_TRY(add_words(adapter, &words, "--image",
				 json_object_get_string(json_object_array_get_idx(images, i))));
	for (struct lh_entry *map = maps ? lh_table_head(json_object_get_object(maps)) : NULL; map;
	     map = lh_entry_next(map)) {
		const char *to = json_object_get_string(lh_entry_v(map));
		TW_TRY(add_words(adapter, &words, "--source-map",
				 tw_arena_format(&adapter->arena, "%s=%s",
						 (const char *)lh_entry_k(map), to ? to : "")));
	}
	TW_TRY(TW_PUSH(&words.operands, NULL));
	return options_parse(out, GROUP_READING | GROUP_FROM | GROUP_THREAD,
			     (int)words.operands.count - 1, words.operands.items);
}

static struct tw_error *choose_file(struct adapter *adapter, json_object *arguments)
{
	struct options *options = adapter->options;
	const char *path = text_of(arguments, "trace");
	path = path ? path : text_of(arguments, "program");
	if (path) {
		char *kept = tw_arena_string(&adapter->arena, path);
		TW_NEED(kept);
		options->operands.count = 0;
		TW_TRY(TW_PUSH(&options->operands, kept));
	}
	if (!options->operands.count || !strcmp(*options->operands.items, "-"))
		return tw_error_new(TW_ERR_USAGE,
				    "name the trace's file as \"trace\" in the configuration");
	return NULL;
}

static struct tw_error *open_all(struct adapter *adapter)
{
	struct session *session = &adapter->session;
	adapter_begin_work(adapter, "Indexing the trace");
	TW_TRY(open_trace_quietly(adapter->options, 0, adapter_watch, adapter, &adapter->trace));
	adapter_end_work(adapter);
	TW_TRY(console_init(session, adapter->options, adapter->trace));
	// What comes before main seldom has source to show.
	if (!adapter->options->from && adapter->stops_on_entry)
		tw_succeeded(tw_cursor_goto(session->cursor, "main", 0));
	tw_cursor_watch(session->cursor, adapter_watch, adapter);
	TW_TRY(tw_cursor_open(adapter->trace, session->point->thread, &adapter->probe));
	return tw_scene_open(session->cursor, 0, &adapter->scene);
}

struct tw_error *dap_launch(struct adapter *adapter, json_object *arguments)
{
	if (adapter->scene)
		return tw_error_new(TW_ERR_USAGE, "a trace is open already");
	adapter->stops_on_entry = flag_of(arguments, "stopOnEntry", true);
	TW_TRY(take_configuration(adapter, arguments, adapter->options));
	TW_TRY(choose_file(adapter, arguments));
	struct tw_error *error = open_all(adapter);
	if (error) {
		tw_cursor_close(TW_TAKE(adapter->probe));
		session_deinit(&adapter->session);
		adapter->session = (struct session){ 0 };
		tw_trace_close(TW_TAKE(adapter->trace));
		return error;
	}
	adapter_respond(adapter);
	for (uint32_t i = 0; tw_trace_warning(adapter->trace, i); i++)
		adapter_say(adapter, tw_trace_warning(adapter->trace, i));
	adapter_say(adapter,
		    "Type `help` here for more motions, such as reverse-step, reverse-finish "
		    "and goto.");
	wire_tell(&adapter->wire, "initialized", NULL);
	return adapter->is_configured ? adapter_start(adapter) : NULL;
}

struct tw_error *dap_configured(struct adapter *adapter, json_object *arguments)
{
	bool starts = adapter->scene && !adapter->is_configured;
	(void)arguments;
	adapter->is_configured = true;
	adapter_respond(adapter);
	return starts ? adapter_start(adapter) : NULL;
}
