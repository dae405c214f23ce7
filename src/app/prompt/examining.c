// The commands that show registers and memory.
#include "app/cli/escape.h"
#include "app/cli/value_text.h"
#include "app/prompt/commands.h"

#define ROW_BYTES 16
#define PLAIN_BYTES 4
#define NAME_COLUMNS 10

struct tw_error *require_values(const struct session *session, const char *name)
{
	return tw_trace_info(session->trace)->register_count
		       ? NULL
		       : tw_error_new(TW_ERR_USAGE,
				      "%s needs registers and memory, and this trace holds only "
				      "the flow; "
				      "nearest: list, disassemble, backtrace",
				      name);
}

bool say_watched(struct session *session, const struct tw_breakpoint *breakpoint)
{
	struct tw_target target;
	enum tw_watch_kind kind;
	struct tw_value values[2];
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	struct tw_element element = { 0 };
	if (!tw_watchpoint_target(session->cursor, breakpoint->number, &target, &kind))
		return false;
	tw_watchpoint_values(session->cursor, &values[0], &values[1]);
	tw_succeeded(tw_target_parse_typed(session->cursor, breakpoint->location, false,
					   PLAIN_BYTES, &target, &element));
	bool has_changed =
		kind != TW_WATCH_READ &&
		(memcmp(values[0].bytes, values[1].bytes, values->size_bytes) != 0 ||
		 memcmp(values[0].is_known, values[1].is_known, values->size_bytes) != 0);
	for (size_t i = !has_changed; i < TW_COUNT(values); i++) {
		value_add_typed(&text, &values[i], element);
		tw_buffer_text(&text, i ? "" : " -> ");
	}
	session_say(session, "Watchpoint %" PRIu32 ", %s: %.*s", breakpoint->number,
		    breakpoint->location, (int)text.size, text.size ? (const char *)text.data : "");
	return true;
}

static void say_typed(struct session *session, const char *name, const char *middle,
		      const struct tw_value *value, struct tw_element element, const char *end)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	value_add_typed(&text, value, element);
	tw_buffer_string(&text, end);
	if (!(session->output.buffer.failed |= text.failed))
		session_say(session, "%-*s%s%s", middle[1] ? 0 : NAME_COLUMNS, name, middle,
			    (const char *)text.data);
}

// A GPU's registers have elements even when no type is asked for.
static struct tw_error *show_register(struct session *session, const char *name,
				      const struct tw_target *target, struct tw_element element,
				      bool hides_unknown)
{
	struct tw_value value;
	char hex[VALUE_TEXT_BYTES], decimal[VALUE_TEXT_BYTES];
	TW_TRY(tw_cursor_value(session->cursor, target, &value));
	value_format(&value, 'd', decimal);
	if (element.size_bytes)
		say_typed(session, name, " ", &value, element,
			  value.is_changed ? "  (changed)" : "");
	else if (value_count_known(&value))
		session_say(session, "%-10s %s%s%s%s", name, value_hex(&value, hex),
			    strchr(decimal, 'x') ? "" : "  ", strchr(decimal, 'x') ? "" : decimal,
			    value.is_changed ? "  (changed)" : "");
	else if (!hides_unknown)
		session_say(session, "%-10s unknown", name);
	return NULL;
}

static void show_pc(struct session *session)
{
	session_say(session, "%-10s 0x%0*" PRIx64, "pc",
		    session->point->mode == TW_MODE_AARCH64 ? 16 : 8, session->point->address);
}

static struct tw_error *show_group(struct session *session, enum tw_register_group group)
{
	const struct tw_register_info *info;
	struct tw_element words = { tw_trace_launch(session->trace, 0) ? PLAIN_BYTES : 0, 'x' };
	for (uint32_t i = 0; (info = tw_trace_register(session->trace, i)); i++)
		if (info->group == group)
			TW_TRY(show_register(session, info->name,
					     &(struct tw_target){ true, i, info->size_bytes },
					     words, group != TW_REGISTERS_GENERAL));
	return NULL;
}

static bool is_pc(const char *name)
{
	return !strcasecmp(name + (*name == '$'), "pc");
}

struct tw_error *show_registers(struct session *session, const struct verb_use *use)
{
	const char *names = use->operands;
	TW_TRY(require_values(session, "info registers"));
	if (!*names) {
		if (tw_trace_launch(session->trace, 0))
			TW_TRY(show_operands(session, use));
		TW_TRY(show_group(session, TW_REGISTERS_GENERAL));
		show_pc(session);
	}
	for (struct tw_bytes word; next_word(&names, &word);) {
		TW_AUTO_FREE char *name = strndup((const char *)word.data, word.size);
		struct tw_target target;
		struct tw_element element;
		TW_NEED(name);
		if (is_pc(name)) {
			show_pc(session);
			continue;
		}
		TW_TRY(tw_target_parse_typed(session->cursor, name, false, PLAIN_BYTES, &target,
					     &element));
		TW_TRY(show_register(session, name + (*name == '$'), &target, element, false));
	}
	return NULL;
}

struct tw_error *show_all_registers(struct session *session, const struct verb_use *use)
{
	TW_TRY(show_registers(session, use));
	if (*use->operands)
		return NULL;
	TW_TRY(show_group(session, TW_REGISTERS_VECTOR));
	return show_group(session, TW_REGISTERS_SYSTEM);
}

// Takes any /NFU off the front of `text`.
static struct tw_error *read_format(const char **text, struct examining *how)
{
	static const char units[] = "bhwg";
	char *rest;
	if (**text != '/')
		return NULL;
	uint64_t count = strtoull(*text + 1, &rest, 10);
	how->count = count && (*text)[1] != '-' ? count : 1;
	for (; *rest && !strchr(" \t", *rest); rest++) {
		if (strchr(units, *rest))
			how->unit_bytes = 1u << (strchr(units, *rest) - units);
		else if (strchr("xducfs", *rest))
			how->format = *rest;
		else
			return tw_error_new(TW_ERR_USAGE,
					    "'%s' is no format: give a count, one of the letters "
					    "xducfs, and one of bhwg for the size, as in /4xg",
					    *text);
	}
	*text = rest + strspn(rest, " \t");
	return NULL;
}

struct tw_error *do_print(struct session *session, const struct verb_use *use)
{
	struct examining how = { .unit_bytes = PLAIN_BYTES };
	struct tw_element element;
	const char *what = use->operands;
	struct tw_target target = { .address = session->point->address };
	struct tw_value value = { .size_bytes = sizeof target.address };
	char text[VALUE_TEXT_BYTES];
	TW_TRY(read_format(&what, &how));
	bool is_number = is_pc(what) || *what == '&';
	TW_TRY(tw_target_parse_typed(session->cursor, what, false, how.unit_bytes, &target,
				     &element));
	element.size_bytes *= !is_number;
	element.format = how.format ? how.format : element.format;
	memcpy(value.bytes, &target.address, sizeof target.address);
	memset(value.is_known, true, sizeof target.address);
	if (!is_number)
		TW_TRY(tw_cursor_value(session->cursor, &target, &value));
	bool is_known = value_count_known(&value);
	if (!session->options->json && is_known && element.size_bytes) {
		say_typed(session, what, " = ", &value, element,
			  !target.is_register && target.size_bytes > value.size_bytes ? "..." : "");
		return NULL;
	}
	if (!session->options->json) {
		session_say(session, "%s = %s", what,
			    is_known ? value_format(&value, how.format, text) : "unknown");
		return NULL;
	}
	struct tw_buffer *out = &session->output.buffer;
	tw_buffer_text(out, "{\"type\":\"value\"");
	json_text(out, "name", what);
	json_address(out, "addr", target.is_register || is_number ? TW_UNKNOWN : target.address);
	json_text(out, "value", is_known ? value_hex(&value, text) : NULL);
	json_elements(out, &value, element);
	tw_buffer_format(out, ",\"changed\":%s}\n", value.is_changed ? "true" : "false");
	return NULL;
}

static struct tw_error *read_memory(struct session *session, uint64_t size, struct tw_value *out)
{
	return tw_cursor_value(session->cursor,
			       &(struct tw_target){ false, session->examining.next, size }, out);
}

static struct tw_error *show_string(struct session *session)
{
	struct tw_buffer *out = &session->output.buffer;
	struct tw_value value;
	size_t size = 0;
	TW_TRY(read_memory(session, TW_VALUE_MAX_BYTES, &value));
	while (size < value.size_bytes && value.bytes[size])
		size++;
	bool is_whole = size < value.size_bytes && value.is_known[size];
	tw_buffer_format(out, "0x%" PRIx64 ":  \"", session->examining.next);
	tw_escape_terminal(out, (const char *)value.bytes, size);
	tw_buffer_text(out, is_whole ? "\"\n" : "\"...\n");
	session->examining.next += TW_MAX(size + is_whole, 1);
	return NULL;
}

static struct tw_error *show_row(struct session *session, unsigned unit_bytes, uint64_t count)
{
	struct tw_buffer *out = &session->output.buffer;
	bool is_shared = tw_trace_launch(session->trace, 0) &&
			 session->examining.next >> 32 == TW_SHARED_MEMORY >> 32;
	tw_buffer_format(out, "%s0x%" PRIx64 ": ", is_shared ? "shared+" : "",
			 session->examining.next - is_shared * TW_SHARED_MEMORY);
	for (; count; count--, session->examining.next += unit_bytes) {
		struct tw_value value;
		char text[VALUE_TEXT_BYTES];
		TW_TRY(read_memory(session, unit_bytes, &value));
		tw_buffer_format(out, " %*s", 2 + 2 * (int)unit_bytes,
				 value_format(&value, session->examining.format, text));
	}
	tw_buffer_text(out, "\n");
	return NULL;
}

struct tw_error *do_examine(struct session *session, const struct verb_use *use)
{
	struct examining how = session->examining;
	const char *what = use->operands;
	struct tw_target target = { .address = how.next };
	if (!how.format)
		how = (struct examining){ .unit_bytes = PLAIN_BYTES, .format = 'x' };
	how.count = *what ? 1 : how.count;
	TW_TRY(read_format(&what, &how));
	if (*what || !session->examining.format)
		TW_TRY(tw_target_parse(session->cursor, what, true, 1, &target));
	how.next = target.address;
	session->examining = how;
	unsigned unit_bytes = how.format == 'c' ? 1 : how.unit_bytes;
	for (uint64_t left = how.count, count; left && output_wants_more(&session->output);
	     left -= count) {
		count = how.format == 's' ? 1 : TW_MIN(left, TW_MIN(ROW_BYTES / unit_bytes, 8));
		TW_TRY(how.format == 's' ? show_string(session)
					 : show_row(session, unit_bytes, count));
		TW_TRY(output_drain(&session->output));
	}
	return NULL;
}
