// The commands for breakpoints.
#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/prompt/commands.h"
#include "base/number.h"

typedef TW_VEC(uint32_t) number_list;

static void deinit_numbers(number_list *numbers)
{
	free(numbers->items);
}

struct tw_error *spell_location(struct session *session, const char *operand, struct tw_buffer *out)
{
	struct tw_frame frame;
	uint64_t line;
	TW_TRY(frame_read(session->cursor, session->frame, &frame));
	const char *file = session->listed.file ? session->listed.file : frame.location.file;
	if (!*operand) {
		tw_buffer_format(out, "0x%" PRIx64,
				 frame_has_code(&frame) ? frame.address : session->point->address);
	} else if (!tw_count_parse(operand, strlen(operand), &line)) {
		tw_buffer_text(out, operand);
	} else if (file) {
		tw_buffer_format(out, "%s:%" PRIu64, file, line);
	} else {
		return tw_error_new(TW_ERR_USAGE,
				    "this code has no source file; give one, as in a.c:%s",
				    operand);
	}
	tw_buffer_string(out, "");
	return tw_buffer_check(out);
}

static size_t count_addresses(const struct tw_sites *sites)
{
	size_t count = 0;
	while (tw_sites_address(sites, count) != TW_UNKNOWN)
		count++;
	return count;
}

static const struct tw_breakpoint *find_numbered(const struct session *session, uint64_t number)
{
	const struct tw_breakpoint *breakpoint;
	for (size_t i = 0; (breakpoint = tw_cursor_breakpoint(session->cursor, i)); i++)
		if (breakpoint->number == number)
			break;
	return breakpoint;
}

static struct tw_error *add_breakpoint(struct session *session, const struct verb_use *use,
				       uint32_t *number)
{
	TW_AUTO_BUFFER struct tw_buffer location = { 0 };
	if (strstr(use->operands, " if "))
		return tw_error_new(
			TW_ERR_USAGE, "%s; `ignore` counts hits",
			tw_trace_info(session->trace)->register_count
				? "conditions are not supported, but `watch` stops at changes"
				: "a condition needs values, and this trace holds only the flow");
	if (tw_trace_launch(session->trace, 0) && !strcasecmp(use->operands, "nan")) {
		TW_TRY(tw_breakpoint_add_not_finite(session->cursor, number));
		session_say(session, "Breakpoint %" PRIu32 " on any NaN or infinity.", *number);
		return NULL;
	}
	TW_TRY(spell_location(session, use->operands, &location));
	TW_TRY(tw_breakpoint_add(session->cursor, (const char *)location.data, number));
	const struct tw_breakpoint *added = find_numbered(session, *number);
	size_t count = count_addresses(added->sites);
	if (count > 1)
		session_say(session, "Breakpoint %" PRIu32 " at %s, in %zu places.", *number,
			    added->location, count);
	else
		session_say(session, "Breakpoint %" PRIu32 " at %s (0x%" PRIx64 ").", *number,
			    added->location, tw_sites_address(added->sites, 0));
	return NULL;
}

struct tw_error *do_break(struct session *session, const struct verb_use *use)
{
	uint32_t number;
	return add_breakpoint(session, use, &number);
}

struct tw_error *do_temporary_break(struct session *session, const struct verb_use *use)
{
	uint32_t number = 0;
	TW_TRY(add_breakpoint(session, use, &number));
	return TW_PUSH(&session->temporaries, number);
}

struct tw_error *do_watch(struct session *session, const struct verb_use *use)
{
	enum tw_watch_kind kind = *use->name == 'r'   ? TW_WATCH_READ
				  : *use->name == 'a' ? TW_WATCH_ACCESS
						      : TW_WATCH_CHANGE;
	struct tw_target target;
	uint32_t number;
	// gdb's way to ask for what is always so here.
	const char *what = use->operands + (tw_starts_with(use->operands, "-l ") ? 3 : 0);
	TW_TRY(tw_watchpoint_add(session->cursor, what, kind, &number));
	tw_watchpoint_target(session->cursor, number, &target, &kind);
	if (target.is_register ||
	    (target.address >= TW_SHARED_MEMORY && tw_trace_launch(session->trace, 0)))
		session_say(session, "Watchpoint %" PRIu32 " on %s.", number, what);
	else
		session_say(session,
			    "Watchpoint %" PRIu32 " on %s (%" PRIu64 " byte%s at 0x%" PRIx64 ").",
			    number, what, target.size_bytes, target.size_bytes > 1 ? "s" : "",
			    target.address);
	return NULL;
}

static bool is_temporary(const struct session *session, uint32_t number)
{
	TW_EACH (each, &session->temporaries)
		if (*each == number)
			return true;
	return false;
}

struct tw_error *spend_breakpoint(struct session *session, uint32_t number)
{
	return is_temporary(session, number) ? tw_breakpoint_delete(session->cursor, number) : NULL;
}

static struct tw_error *add_numbers_between(const struct session *session, uint64_t first,
					    uint64_t last, number_list *numbers)
{
	const struct tw_breakpoint *breakpoint;
	for (size_t i = 0; (breakpoint = tw_cursor_breakpoint(session->cursor, i)); i++)
		if (breakpoint->number >= first && breakpoint->number <= last)
			TW_TRY(TW_PUSH(numbers, breakpoint->number));
	return NULL;
}

// Reads numbers and ranges such as 2-4. All are checked before any is acted on.
static struct tw_error *read_numbers(const struct session *session, const struct verb_use *use,
				     number_list *numbers)
{
	const char *rest = use->operands;
	rest += tw_starts_with(rest, "breakpoints") ? strlen("breakpoints") : 0;
	if (!*rest)
		return add_numbers_between(session, 1, UINT32_MAX, numbers);
	for (struct tw_bytes word; next_word(&rest, &word);) {
		const char *text = (const char *)word.data, *dash = memchr(text, '-', word.size);
		size_t size = dash ? (size_t)(dash - text) : word.size, known = numbers->count;
		uint64_t first, last = 0;
		if (!tw_count_parse(text, size, &first) ||
		    (dash && !tw_count_parse(dash + 1, word.size - size - 1, &last)))
			return tw_error_new(
				TW_ERR_USAGE,
				"%s takes the numbers of breakpoints, as in 1 3-5, not '%.*s'",
				use->name, (int)word.size, text);
		TW_TRY(add_numbers_between(session, first, dash ? last : first, numbers));
		if (numbers->count == known)
			return tw_error_new(
				TW_ERR_USAGE,
				"there is no breakpoint %.*s; `info breakpoints` lists them",
				(int)word.size, text);
	}
	return NULL;
}

struct tw_error *do_delete(struct session *session, const struct verb_use *use)
{
	TW_CLEANUP(deinit_numbers) number_list numbers = { 0 };
	TW_TRY(read_numbers(session, use, &numbers));
	TW_EACH (number, &numbers)
		if (find_numbered(session, *number))
			TW_TRY(tw_breakpoint_delete(session->cursor, *number));
	return NULL;
}

struct tw_error *do_enable(struct session *session, const struct verb_use *use)
{
	TW_CLEANUP(deinit_numbers) number_list numbers = { 0 };
	TW_TRY(read_numbers(session, use, &numbers));
	TW_EACH (number, &numbers)
		TW_TRY(tw_breakpoint_enable(session->cursor, *number,
					    use->direction == TW_FORWARD));
	return NULL;
}

static bool share_an_address(const struct tw_sites *a, const struct tw_sites *b)
{
	for (size_t i = 0; tw_sites_address(a, i) != TW_UNKNOWN; i++)
		if (tw_sites_have_address(b, tw_sites_address(a, i)))
			return true;
	return false;
}

struct tw_error *do_clear(struct session *session, const struct verb_use *use)
{
	TW_AUTO_BUFFER struct tw_buffer location = { 0 };
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	const struct tw_breakpoint *breakpoint;
	bool has_cleared = false;
	TW_TRY(spell_location(session, use->operands, &location));
	TW_TRY(tw_sites_open(session->trace, (const char *)location.data, &sites));
	for (size_t i = 0; (breakpoint = tw_cursor_breakpoint(session->cursor, i));) {
		if (!share_an_address(sites, breakpoint->sites)) {
			i++;
			continue;
		}
		session_say(session, "Deleted breakpoint %" PRIu32 ".", breakpoint->number);
		TW_TRY(tw_breakpoint_delete(session->cursor, breakpoint->number));
		has_cleared = true;
	}
	return has_cleared
		       ? NULL
		       : tw_error_new(TW_ERR_USAGE,
				      "there is no breakpoint at %s; `info breakpoints` lists them",
				      (const char *)location.data);
}

struct tw_error *do_ignore(struct session *session, const struct verb_use *use)
{
	size_t size = strcspn(use->operands, " \t");
	const char *rest = use->operands + size;
	uint64_t number, count;
	if (!tw_count_parse(use->operands, size, &number) ||
	    !tw_count_parse(rest, strlen(rest), &count))
		return tw_error_new(
			TW_ERR_USAGE,
			"ignore takes a breakpoint's number and a count, as in `ignore 1 5`");
	TW_TRY(tw_breakpoint_ignore(session->cursor, (uint32_t)TW_MIN(number, UINT32_MAX), count));
	session_say(session, "Breakpoint %" PRIu64 " will be passed %" PRIu64 " time%s.", number,
		    count, plural(count));
	return NULL;
}

struct tw_error *show_breakpoints(struct session *session, const struct verb_use *use)
{
	const struct tw_breakpoint *each = tw_cursor_breakpoint(session->cursor, 0);
	(void)use;
	session_say(session, each ? "Num  Enabled  Hits      Ignore    Places  Location"
				  : "No breakpoints.");
	for (size_t i = 0; (each = tw_cursor_breakpoint(session->cursor, i)); i++)
		session_say(session, "%-4" PRIu32 " %-8s %-9" PRIu64 " %-9" PRIu64 " %-7zu %s",
			    each->number,
			    !each->enabled                        ? "no"
			    : is_temporary(session, each->number) ? "once"
								  : "yes",
			    each->hits, each->ignore_count, count_addresses(each->sites),
			    each->location);
	return NULL;
}
