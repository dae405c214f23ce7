// Positions as people write them.
#include "base/number.h"
#include "trace/motion.h"

#include <ctype.h>

#define NANO 1000000000
#define LONGEST_NS ((uint64_t)30 * 24 * 3600 * NANO)
#define FORMS "give one like 1234, t2:1234, start, end, 50%%, 1.5ms, parse@3 or http.c:74@-1"

struct request {
	struct tw_cursor *cursor;
	const struct tw_thread_info *thread;
	// Without its thread.
	char *text;
	bool clamps;
	struct tw_place place;
};

// Reads digits with a point among them, as billionths, whatever the locale. Gives what follows.
static const char *read_decimal(const char *text, long double *billionths)
{
	long double unit = NANO;
	bool has_digits = false;
	for (*billionths = 0; isdigit((unsigned char)*text); text++, has_digits = true)
		*billionths = *billionths * 10 + (*text - '0') * unit;
	if (*text == '.')
		for (text++; isdigit((unsigned char)*text); text++, has_digits = true)
			*billionths += (*text - '0') * (unit /= 10);
	return has_digits ? text + strspn(text, " ") : NULL;
}

static struct tw_error *find_start_tsc(struct request *request, uint64_t *out)
{
	struct tw_tape *tape = &request->cursor->tape;
	const struct tw_history *own = tape->history;
	struct tw_spot spot;
	tw_thread_id first = 1;
	while (!tw_trace_thread(request->cursor->trace, first)->instructions)
		first++;
	TW_TRY(tw_history_get(request->cursor->trace, first, &tape->history));
	TW_TRY(tw_tape_read(tape, 1, &spot));
	tape->history = own;
	*out = TW_UNKNOWN;
	TW_EACH (circumstance, &spot.expansion->circumstances)
		*out = TW_MIN(*out, circumstance->tsc);
	return NULL;
}

static struct tw_error *find_time(struct request *request, long double time_ns)
{
	const struct tw_trace *trace = request->cursor->trace;
	struct tw_tape *tape = &request->cursor->tape;
	uint64_t start, earlier = 0, total = request->thread->instructions;
	TW_TRY(find_start_tsc(request, &start));
	if (tw_trace_time_ns(trace, start) == TW_UNKNOWN)
		return tw_error_new(TW_ERR_USAGE, "%s: the trace %s; give a number or a percentage",
				    request->text,
				    start == TW_UNKNOWN ? "has no timestamps"
							: "does not give its clock's rate");
	// No trace lasts long enough for a longer time to mean anything else.
	uint64_t after_ns = (uint64_t)TW_MIN(time_ns + 0.5L, (long double)LONGEST_NS);
	uint64_t tsc =
		tw_time_to_tsc(&trace->recording.scale, tw_trace_time_ns(trace, start) + after_ns);
	if (after_ns)
		TW_TRY(tw_tape_count_until(tape, tsc - 1, &earlier));
	request->place.position = TW_MIN(earlier + 1, total);
	if (earlier < total || request->clamps)
		return NULL;
	struct tw_spot last;
	TW_TRY(tw_tape_read(tape, total, &last));
	uint64_t end_ns =
		tw_trace_time_ns(trace, last.circumstance->tsc) - tw_trace_time_ns(trace, start);
	return tw_error_new(TW_ERR_USAGE,
			    "%s is past the end: thread %" PRIu32 " has times up to %" PRIu64
			    ".%06" PRIu64 "ms",
			    request->text, request->thread->id, end_ns / 1000000, end_ns % 1000000);
}

static struct tw_error *find_measure(struct request *request)
{
	static const struct {
		const char *name;
		uint32_t per_second;
	} units[] = { { "s", 1 },
		      { "ms", 1000 },
		      { "us", 1000000 },
		      { "\u00b5s", 1000000 },
		      { "\u03bcs", 1000000 },
		      { "ns", NANO } };
	long double amount;
	const char *unit = read_decimal(request->text, &amount);
	for (size_t i = 0; unit && i < TW_COUNT(units); i++)
		if (!strcasecmp(unit, units[i].name))
			return find_time(request, amount / units[i].per_second);
	if (!unit || strcmp(unit, "%") != 0)
		return tw_error_new(TW_ERR_USAGE, "'%s' is no position; " FORMS, request->text);
	if (amount > 100.0L * NANO)
		return tw_error_new(TW_ERR_USAGE,
				    "'%s' is no position: a percentage is from 0%% to 100%%",
				    request->text);
	uint64_t position = (uint64_t)(request->thread->instructions * (amount / NANO) / 100);
	request->place.position = TW_MAX(position, 1);
	return NULL;
}

static struct tw_error *find_visit(struct request *request)
{
	struct tw_move move = { .motion = TW_MOTION_FIND, .count = 1, .flags = TW_MOVE_FROM_HERE };
	char *at = strrchr(request->text, '@'),
	     *digits = at ? at + 1 + (at[1] == '-' || at[1] == '+') : NULL;
	if (at && tw_count_parse(digits, strlen(digits), &move.count)) {
		if (!move.count)
			return tw_error_new(TW_ERR_USAGE,
					    "%s: the first visit is @1, and the last @-1",
					    request->text);
		move.direction = at[1] == '-' ? TW_BACKWARD : TW_FORWARD;
		*at = '\0';
	} else {
		move.count = 1;
	}
	TW_AUTO(tw_sites) struct tw_sites *sites = NULL;
	struct tw_stop stop;
	struct tw_error *error = tw_sites_open(request->cursor->trace, request->text, &sites);
	// A bare word may have been meant as something other than a function.
	TW_TRY(at || strchr(request->text, ':') ? error : tw_error_about("no position", error));
	move.sites = sites;
	request->place.position = move.direction == TW_FORWARD ? 1 : request->thread->instructions;
	TW_TRY(tw_journey_make(request->cursor, &move, &request->place, &stop));
	if (stop.reason == TW_STOP_REQUESTED)
		return tw_error_new(TW_ERR_CANCELLED, "the search for %s was stopped",
				    request->text);
	if (stop.reason && !stop.count)
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "thread %" PRIu32
				    " never comes to %s; `tracewalk find` looks in all threads",
				    request->thread->id, request->text);
	if (stop.reason)
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "there is no such visit: thread %" PRIu32
				    " has %s@1 to %s@%" PRIu64,
				    request->thread->id, request->text, request->text, stop.count);
	return NULL;
}

static struct tw_error *resolve(struct request *request)
{
	const char *text = request->text;
	uint64_t *position = &request->place.position;
	if (tw_count_parse(text, strlen(text), position)) {
		if (request->clamps)
			*position = TW_MIN(*position, request->thread->instructions);
		return tw_cursor_check_position(request->cursor, *position);
	}
	if (!strcasecmp(text, "start") || !strcasecmp(text, "end")) {
		*position =
			tolower((unsigned char)*text) == 's' ? 1 : request->thread->instructions;
		return NULL;
	}
	bool is_location = !strncasecmp(text, "0x", 2) || strpbrk(text, "@:`") ||
			   (*text && !strchr("0123456789.+-", *text));
	return is_location ? find_visit(request) : find_measure(request);
}

// Takes the "t2:" off a position.
static char *take_thread(char *text, tw_thread_id *thread)
{
	uint64_t id = 0;
	size_t size = tw_thread_prefix_parse(text, &id);
	if (size)
		*thread = (tw_thread_id)TW_MIN(id, UINT32_MAX);
	return text + size;
}

struct tw_error *tw_cursor_goto(struct tw_cursor *cursor, const char *position, uint32_t flags)
{
	if (flags & ~(uint32_t)TW_GOTO_CLAMP)
		return tw_error_new(
			TW_ERR_USAGE,
			"this version of the library does not know the flags 0x%" PRIx32, flags);
	TW_AUTO_FREE char *copy = strdup(position);
	TW_NEED(copy);
	tw_thread_id thread = cursor->point.thread;
	char *text = tw_trim(take_thread(tw_trim(copy), &thread));
	TW_TRY(tw_cursor_begin(cursor, thread));
	struct request request = { cursor,
				   cursor->tape.history->thread,
				   text,
				   flags & TW_GOTO_CLAMP,
				   { 0, TW_ALL_LEVELS } };
	struct tw_error *error = resolve(&request);
	return tw_cursor_end(cursor, error, request.place);
}
