#include "app/dap/adapter.h"

// A line without code stands for the next that has some, this far on.
#define MAX_SLIDE 12

typedef struct tw_error *spell_fn(struct adapter *adapter, const char *group, json_object *wanted,
				  struct tw_buffer *out);

// Whether the location is a line of the file at `path`, or of one that is not on this machine.
static bool means_file(struct tw_trace *trace, const char *location, const char *path)
{
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	struct tw_location line;
	struct tw_source_line source;
	return tw_succeeded(tw_sites_open(trace, location, &sites)) &&
	       tw_sites_line(sites, &line) && tw_succeeded(tw_code_source(trace, &line, &source)) &&
	       (!source.path || !strcmp(line.file, path) || is_same_file(source.path, path));
}

// The editor's path may differ from the compiler's at its start.
static struct tw_error *spell_line(struct adapter *adapter, const char *path, json_object *wanted,
				   struct tw_buffer *out)
{
	int64_t line = number_of(wanted, "line", -1);
	if (line < adapter->first_line || line > INT32_MAX)
		return tw_error_new(TW_ERR_USAGE, "there is no such line");
	line += 1 - adapter->first_line;
	for (int slide = 0; slide <= MAX_SLIDE; slide++) {
		for (const char *rest = path; rest;
		     rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL) {
			out->size = 0;
			tw_buffer_format(out, "%s:%" PRId64 "%c", rest, line + slide, '\0');
			TW_TRY(tw_buffer_check(out));
			if (means_file(adapter->trace, (const char *)out->data, path))
				return NULL;
		}
	}
	return tw_error_new(TW_ERR_NOT_FOUND, "no image of the trace has code for %s:%" PRId64,
			    tw_base_name(path), line);
}

static struct tw_error *spell_function(struct adapter *adapter, const char *group,
				       json_object *wanted, struct tw_buffer *out)
{
	const char *name = text_of(wanted, "name");
	(void)adapter, (void)group;
	tw_buffer_string(out, name ? name : "");
	return NULL;
}

static struct tw_error *spell_address(struct adapter *adapter, const char *group,
				      json_object *wanted, struct tw_buffer *out)
{
	uint64_t address;
	(void)adapter, (void)group;
	TW_TRY(adapter_read_address(wanted, "instructionReference", &address));
	tw_buffer_format(out, "0x%" PRIx64 "%c", address, '\0');
	return NULL;
}

static struct tw_error *add(struct adapter *adapter, const char *group, spell_fn *spell,
			    json_object *wanted)
{
	TW_AUTO_BUFFER struct tw_buffer location = { 0 };
	struct tw_cursor *cursor = adapter->session.cursor;
	const struct tw_breakpoint *added;
	struct tw_location line;
	uint32_t number;
	const char *condition = text_of(wanted, "condition");
	if (condition && *condition)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "a breakpoint in a trace takes no condition");
	TW_TRY(spell(adapter, group, wanted, &location));
	TW_TRY(tw_buffer_check(&location));
	TW_TRY(tw_breakpoint_add(cursor, (const char *)location.data, &number));
	TW_TRY(TW_PUSH(&adapter->breakpoints, (struct owned_breakpoint){ group, number }));
	json_number(&adapter->body, "id", number);
	for (size_t i = 0; (added = tw_cursor_breakpoint(cursor, i)); i++)
		if (added->number == number && tw_sites_line(added->sites, &line))
			json_number(&adapter->body, "line",
				    line.line - 1 + (uint64_t)adapter->first_line);
	return NULL;
}

static struct tw_error *replace(struct adapter *adapter, const char *group, spell_fn *spell,
				json_object *arguments)
{
	json_object *list = field_of(arguments, "breakpoints", json_type_array);
	struct tw_buffer *out = &adapter->body;
	TW_NEED(group = tw_arena_string(&adapter->arena, group));
	for (size_t i = adapter->breakpoints.count; i--;) {
		struct owned_breakpoint *old = &adapter->breakpoints.items[i];
		if (strcmp(old->group, group) != 0)
			continue;
		// The console may have deleted it.
		tw_succeeded(tw_breakpoint_delete(adapter->session.cursor, old->number));
		*old = adapter->breakpoints.items[--adapter->breakpoints.count];
	}
	tw_buffer_text(out, ",\"breakpoints\":[");
	for (size_t i = 0; list && i < json_object_array_length(list); i++) {
		begin_item(out, "column", (uint64_t)adapter->first_column);
		struct tw_error *error =
			add(adapter, group, spell, json_object_array_get_idx(list, i));
		if (error)
			json_text(out, "message", tw_error_message(error));
		tw_buffer_text(out, tw_succeeded(error) ? ",\"verified\":true}"
							: ",\"verified\":false}");
	}
	tw_buffer_text(out, "]");
	return NULL;
}

struct tw_error *dap_set_lines(struct adapter *adapter, json_object *arguments)
{
	const char *path = text_of(field_of(arguments, "source", json_type_object), "path");
	return path && *path ? replace(adapter, path, spell_line, arguments)
			     : tw_error_new(TW_ERR_USAGE, "the source has no path");
}

struct tw_error *dap_set_functions(struct adapter *adapter, json_object *arguments)
{
	return replace(adapter, FUNCTION_GROUP, spell_function, arguments);
}

struct tw_error *dap_set_addresses(struct adapter *adapter, json_object *arguments)
{
	return replace(adapter, ADDRESS_GROUP, spell_address, arguments);
}
