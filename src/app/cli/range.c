#include "app/cli/range.h"

#include "app/cli/command.h"
#include "base/number.h"

struct signed_count {
	uint64_t value;
	bool is_negative;
};

static bool parse_signed(const char *word, struct signed_count *out)
{
	out->is_negative = *word == '-';
	word += *word == '-' || *word == '+';
	return tw_count_parse(word, strlen(word), &out->value);
}

// A file may be called 5, so the first operand is the trace if all the others are numbers too.
static struct tw_error *take_numbers(struct options *options, struct signed_count numbers[2],
				     size_t *count)
{
	struct signed_count number;
	char **words = options->operands.items;
	size_t kept = 0, numeric = 0, total = options->operands.count;
	for (size_t i = 0; i < total; i++)
		numeric += parse_signed(words[i], &number);
	for (size_t i = 0; i < total; i++) {
		if (!parse_signed(words[i], &number) ||
		    (!i && numeric == total && tw_is_file(words[i])))
			words[kept++] = words[i];
		else if (*count == 2)
			return tw_error_new(TW_ERR_USAGE,
					    "a range is one number or two, and %s is a third",
					    words[i]);
		else
			numbers[(*count)++] = number;
	}
	options->operands.count = kept;
	return NULL;
}

static struct tw_error *parse_pair(const char *text, struct range *out)
{
	const char *colon = strchr(text, ':');
	out->type = RANGE_BETWEEN;
	if (colon && tw_count_parse(text, (size_t)(colon - text), &out->first) &&
	    tw_count_parse(colon + 1, strlen(colon + 1), &out->last))
		return NULL;
	return tw_error_new(TW_ERR_USAGE,
			    "--range takes two decimal numbers, as in 15:23, not '%s'", text);
}

static struct tw_error *check_order(const struct range *range)
{
	if (!range->first || !range->last)
		return tw_error_new(TW_ERR_USAGE,
				    "a range cannot hold 0: instructions are numbered from 1");
	if (range->first > range->last)
		return tw_error_new(TW_ERR_USAGE,
				    "the range %" PRIu64 " to %" PRIu64
				    " is reversed; give the smaller number first",
				    range->first, range->last);
	return NULL;
}

struct tw_error *range_parse(struct options *options, struct range *out)
{
	struct signed_count numbers[2];
	size_t count = 0;
	*out = (struct range){ .first = 1, .last = UINT64_MAX };
	TW_TRY(take_numbers(options, numbers, &count));
	if (!!count + options->first.given + options->last.given + !!options->range +
		    (options->from || options->to) >
	    1)
		return tw_error_new(
			TW_ERR_USAGE,
			"give one range: numbers, --first, --last, --range, or --from and --to");
	if (count == 2) {
		if (numbers[0].is_negative || numbers[1].is_negative)
			return tw_error_new(
				TW_ERR_USAGE,
				"a range of two numbers counts from 1, so neither can be negative");
		*out = (struct range){ .type = RANGE_BETWEEN,
				       .first = numbers[0].value,
				       .last = numbers[1].value };
	} else if (count || options->first.given || options->last.given) {
		out->type = (count ? numbers[0].is_negative : options->last.given) ? RANGE_LAST
										   : RANGE_FIRST;
		out->last = out->count =
			count ? numbers[0].value : options->first.value + options->last.value;
	} else if (options->range) {
		TW_TRY(parse_pair(options->range, out));
	} else if (options->from || options->to) {
		out->type = RANGE_POSITIONS;
	}
	return check_order(out);
}

static struct tw_error *go_to(struct tw_cursor *cursor, const char *position, uint32_t flags,
			      struct range *range, uint64_t *out)
{
	if (!position)
		return NULL;
	TW_TRY(blame_usage(tw_cursor_goto(cursor, position, flags)));
	if (range->thread && range->thread->id != tw_cursor_point(cursor)->thread)
		return tw_error_new(TW_ERR_USAGE, "%s: a range lies within one thread", position);
	*out = tw_cursor_point(cursor)->position;
	return NULL;
}

// The thread that a position names with "t2:", or 0.
static uint64_t thread_in(const char *position)
{
	uint64_t id = 0;
	return position && tw_thread_prefix_parse(position, &id) ? id : 0;
}

uint64_t range_named_thread(const struct options *options)
{
	return thread_in(options->from) ? thread_in(options->from) : thread_in(options->to);
}

// Such a thread has its ends and their fractions, and no other position.
static struct tw_error *check_without_instructions(const char *position,
						   const struct tw_thread_info *thread)
{
	uint64_t number;
	const char *rest = position ? position + tw_thread_prefix_parse(position, &number) : "end";
	size_t size = strspn(rest, "0123456789.");
	if (!strcmp(rest, "start") || !strcmp(rest, "end") || (size && !strcmp(rest + size, "%")) ||
	    (tw_count_parse(rest, strlen(rest), &number) && number))
		return NULL;
	return tw_error_new(TW_ERR_USAGE,
			    "%s is no position in thread %" PRIu32 ", which has only gaps",
			    position, thread->id);
}

static struct tw_error *resolve_positions(const struct options *options, struct tw_trace *trace,
					  struct range *range)
{
	TW_AUTO(tw_cursor) struct tw_cursor *cursor = NULL;
	// A thread without instructions still has its gaps to show.
	if (!range->thread->instructions) {
		TW_TRY(check_without_instructions(options->from, range->thread));
		return check_without_instructions(options->to, range->thread);
	}
	TW_TRY(tw_cursor_open(trace, range->thread->id, &cursor));
	TW_TRY(go_to(cursor, options->from, 0, range, &range->first));
	return go_to(cursor, options->to, TW_GOTO_CLAMP, range, &range->last);
}

struct tw_error *range_resolve(const struct options *options, struct tw_trace *trace,
			       struct range *range)
{
	TW_TRY(find_chosen_thread(options, trace, &range->thread));
	if (range->type == RANGE_ALL)
		return NULL;
	uint64_t named = range_named_thread(options);
	if (!range->thread && named)
		range->thread = tw_trace_thread(trace, (tw_thread_id)TW_MIN(named, UINT32_MAX));
	if (!range->thread && !(range->thread = tw_trace_thread(trace, 1)))
		return tw_error_new(TW_ERR_USAGE,
				    "the range is outside the trace, which has no instructions");
	uint64_t total = range->thread->instructions;
	if (range->type == RANGE_POSITIONS)
		TW_TRY(resolve_positions(options, trace, range));
	TW_TRY(check_order(range));
	if (range->type == RANGE_LAST) {
		range->first = total - TW_MIN(range->count, total) + 1;
		range->last = UINT64_MAX;
	}
	if (range->first > TW_MAX(total, 1))
		return tw_error_new(TW_ERR_USAGE,
				    "the range starts at %" PRIu64 ", past the end: thread %" PRIu32
				    " has %" PRIu64 " instructions",
				    range->first, range->thread->id, total);
	return NULL;
}
