#include "app/cli/range.h"

#include "app/cli/command.h"
#include "app/cli/number.h"

struct signed_count {
	uint64_t value;
	bool is_negative;
};

static bool parse_signed(const char *word, struct signed_count *out)
{
	out->is_negative = *word == '-';
	word += *word == '-' || *word == '+';
	return count_parse(word, strlen(word), &out->value);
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
	if (colon && count_parse(text, (size_t)(colon - text), &out->first) &&
	    count_parse(colon + 1, strlen(colon + 1), &out->last))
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

// Reads the "t2:" of a position.
static struct tw_error *take_thread(const struct tw_trace *trace, const char **text,
				    const struct tw_thread_info **thread)
{
	const char *colon = *text ? strchr(*text, ':') : NULL;
	uint64_t id;
	if (!colon || **text != 't' || !count_parse(*text + 1, (size_t)(colon - *text - 1), &id))
		return NULL;
	const struct tw_thread_info *named =
		tw_trace_thread(trace, (tw_thread_id)TW_MIN(id, UINT32_MAX));
	if (!named || (*thread && *thread != named))
		return tw_error_new(TW_ERR_USAGE, "%s: %s", *text,
				    named ? "a range lies within one thread"
					  : "there is no such thread");
	*thread = named;
	*text = colon + 1;
	return NULL;
}

static struct tw_error *parse_position(const char *text, uint64_t total, uint64_t *out)
{
	if (!text || count_parse(text, strlen(text), out))
		return NULL;
	char *end;
	double percent = strtod(text, &end);
	if (!strcmp(text, "start") || !strcmp(text, "end"))
		percent = *text == 'e' ? 100 : 0;
	else if (end == text || strcmp(end, "%") != 0 || !(percent >= 0 && percent <= 100))
		return tw_error_new(
			TW_ERR_USAGE,
			"'%s' is no position; give one like 1234, t2:1234, 50%%, start or end",
			text);
	*out = (uint64_t)((long double)total * percent / 100);
	*out += !*out;
	return NULL;
}

struct tw_error *range_resolve(const struct options *options, const struct tw_trace *trace,
			       struct range *range)
{
	const char *from = options->from, *to = options->to;
	TW_TRY(find_chosen_thread(options, trace, &range->thread));
	if (range->type == RANGE_ALL)
		return NULL;
	TW_TRY(take_thread(trace, &from, &range->thread));
	TW_TRY(take_thread(trace, &to, &range->thread));
	if (!range->thread && !(range->thread = tw_trace_thread(trace, 1)))
		return tw_error_new(TW_ERR_USAGE,
				    "the range is outside the trace, which has no instructions");
	uint64_t total = range->thread->instructions;
	TW_TRY(parse_position(from, total, &range->first));
	TW_TRY(parse_position(to, total, &range->last));
	TW_TRY(check_order(range));
	if (range->type == RANGE_LAST) {
		range->first = total - TW_MIN(range->count, total) + 1;
		range->last = UINT64_MAX;
	}
	// A thread without instructions still has its gaps to show.
	if (range->first > TW_MAX(total, 1))
		return tw_error_new(TW_ERR_USAGE,
				    "the range starts at %" PRIu64 ", past the end: thread %" PRIu32
				    " has %" PRIu64 " instructions",
				    range->first, range->thread->id, total);
	return NULL;
}
