// `diff --call`: one call beside another.
#include "app/ask/differences.h"
#include "base/number.h"

#define DEFAULT_TOP 10

TW_DEFINE_AUTO(tw_call_list);
TW_DEFINE_AUTO(tw_contrast);

// A call as the user names it.
struct wish {
	char *function;
	// 0 for the first thread that has calls.
	tw_thread_id thread;
	// From 1, or from -1 for the last; or else 0, and the share of calls that cost no more.
	int64_t number;
	double share;
	uint64_t thread_calls;
	struct tw_call_row found;
};

static bool read_rank(const char *text, struct wish *wish)
{
	uint64_t number;
	bool has_sign = *text == '-' || *text == 'p';
	wish->share = !strcasecmp(text, "median") ? 0.5 : !strcasecmp(text, "max");
	if (wish->share > 0 || !strcasecmp(text, "min"))
		return true;
	if (!tw_count_parse(text + has_sign, strlen(text + has_sign), &number) || !number ||
	    number > (*text == 'p' ? 100 : INT64_MAX))
		return false;
	wish->share = (double)number / 100;
	wish->number = *text == 'p' ? 0 : has_sign ? -(int64_t)number : (int64_t)number;
	return true;
}

// `model` gives what the text leaves out, unless its function is NULL.
static struct tw_error *read_wish(struct tw_arena *arena, const char *text,
				  const struct wish *model, struct wish *out)
{
	size_t digits = *text == 't' ? strspn(text + 1, "0123456789") : 0;
	const char *whole = text;
	uint64_t thread;
	*out = (struct wish){ model->function, .thread = model->thread };
	if (digits && text[digits + 1] == ':' && text[digits + 2] != ':' &&
	    tw_count_parse(text + 1, digits, &thread)) {
		out->thread = (tw_thread_id)TW_MIN(thread, UINT32_MAX);
		text += digits + 2;
	}
	const char *at = strrchr(text, '@');
	if (at && at > text && read_rank(at + 1, out)) {
		TW_NEED(out->function = tw_arena_text(arena, text, (size_t)(at - text)));
		return NULL;
	}
	return model->function && read_rank(text, out)
		       ? NULL
		       : tw_error_new(TW_ERR_USAGE,
				      "'%s' is no call; give one like parse@3, t2:parse@-1, "
				      "parse@max, parse@median or parse@p90",
				      whole);
}

static bool receive(void *context, const struct tw_call_row *call)
{
	struct wish *wishes = context;
	for (struct wish *wish = wishes; wish < wishes + 2; wish++) {
		wish->thread = wish->thread ? wish->thread : call->thread;
		if (call->thread == wish->thread)
			wish->thread_calls = TW_MAX(wish->thread_calls, call->number);
		if (call->thread == wish->thread && (int64_t)call->number == wish->number)
			wish->found = *call;
	}
	return true;
}

// Finds those of the two that are of this side's function and thread.
static struct tw_error *find_calls(struct comparing *comparing, struct wish wishes[2], int side)
{
	struct subject *subject = comparing->subjects;
	const char *function = wishes[side].function;
	tw_thread_id thread = wishes[side].thread;
	struct tw_excerpt_options excerpt = subject->task.excerpt;
	excerpt.thread = excerpt.thread ? excerpt.thread : thread;
	TW_AUTO(tw_call_list) struct tw_call_list *list = NULL;
	enum tw_measure measure = comparing->options->measure;
	struct wish copies[] = { wishes[0], wishes[1] };
	struct tw_call_list_options wanted = {
		sizeof wanted, &excerpt, 0, measure, receive, copies
	};
	TW_TRY(blame_usage(task_end(&subject->task,
				    tw_call_list_open(subject->trace, function, &wanted, &list))));
	for (int i = 0; i < 2; i++) {
		struct wish *wish = &wishes[i];
		if (wish->found.position || wish->thread != thread ||
		    strcmp(wish->function, function) != 0)
			continue;
		const struct tw_call_row *ranked =
			tw_call_list_quantile(list, measure, wish->share);
		*wish = copies[i];
		if (!wish->number && ranked)
			wish->found = *ranked;
		if (wish->number < 0 && (uint64_t)-wish->number <= wish->thread_calls)
			wish->number += (int64_t)wish->thread_calls + 1;
		else if (!wish->found.position)
			return wish->number
				       ? tw_error_new(TW_ERR_USAGE,
						      "%s has %" PRIu64 " calls in thread %" PRIu32
						      "; `tracewalk calls` lists them",
						      function, wish->thread_calls,
						      TW_MAX(wish->thread, 1))
				       : tw_error_new(TW_ERR_USAGE, "%s has no whole call",
						      function);
	}
	return NULL;
}

static void add_call(struct comparing *comparing, const struct wish *wish, int side)
{
	struct tw_buffer *out = &comparing->output.buffer;
	const struct tw_call_row *call = &wish->found;
	char text[DURATION_BYTES];
	if (comparing->options->json) {
		tw_buffer_format(out, "{\"type\":\"call\",\"side\":\"%c\"", side ? 'b' : 'a');
		json_text(out, "function", wish->function);
		json_number(out, "call", call->number);
		json_figures(out, call->costs, call->thread, call->position);
		tw_buffer_text(out, "}\n");
		return;
	}
	tw_buffer_text(out, side ? "against " : "");
	escape_text(out, comparing->names[side]);
	tw_buffer_text(out, " at ");
	place_add_position(&comparing->output, call->thread, call->position);
	tw_buffer_format(out, ": %" PRIu64 " instructions", call->costs[TW_MEASURE_INSTRUCTIONS]);
	if (call->costs[TW_MEASURE_TIME] != TW_UNKNOWN)
		tw_buffer_format(out, ", %s", duration_text(call->costs[TW_MEASURE_TIME], text));
	tw_buffer_text(out, call->is_unfinished ? ", unfinished\n"
			    : call->has_gap     ? ", and a gap\n"
						: "\n");
}

static void add_record(struct tw_buffer *out, const struct tw_contrast_row *row)
{
	tw_buffer_format(out, "{\"type\":\"%s\"", row->file ? "line" : "function");
	json_text(out, "function", row->function);
	if (row->file) {
		json_text(out, "file", tw_base_name(row->file));
		json_number(out, "line", row->line);
	}
	json_text(out, "path", row->file ? row->file : row->path);
	for (int side = 0; side < 2; side++) {
		tw_buffer_format(out, ",\"%c\":{\"count\":%" PRIu64, side ? 'b' : 'a',
				 row->counts[side]);
		json_number(out, "instructions", row->costs[side][TW_MEASURE_INSTRUCTIONS]);
		json_number(out, "time_ns", row->costs[side][TW_MEASURE_TIME]);
		json_number(out, "pos", row->positions[side] ? row->positions[side] : TW_UNKNOWN);
		tw_buffer_text(out, "}");
	}
	tw_buffer_text(out, "}\n");
}

static void add_row(struct comparing *comparing, const struct tw_contrast_row *row, bool is_first)
{
	struct output *output = &comparing->output;
	struct tw_buffer *out = &output->buffer;
	enum tw_measure measure = row->file ? TW_MEASURE_INSTRUCTIONS : comparing->options->measure;
	uint64_t a = row->costs[0][measure], b = row->costs[1][measure];
	char extra[DURATION_BYTES + 1] = { a > b ? '+' : '-' }, counts[48];
	cost_text(TW_MAX(a, b) - TW_MIN(a, b), measure, extra + 1);
	if (is_first)
		tw_buffer_format(out, "\n%s%14s %16s  %s%s\n", output_style(output, STYLE_HEADING),
				 measure ? "own time" : "instructions",
				 row->file ? "runs" : "calls", row->file ? "line" : "function",
				 output_style(output, STYLE_PLAIN));
	snprintf(counts, sizeof counts, "%" PRIu64 " vs %" PRIu64, row->counts[0], row->counts[1]);
	tw_buffer_format(out, "%14s %16s  ", extra, counts);
	escape_text(out, row->file ? tw_base_name(row->file) : row->path);
	if (row->file) {
		tw_buffer_format(out, ":%" PRIu32 "%s", row->line, row->function ? " in " : "");
		escape_text(out, row->function ? row->function : "");
	}
	tw_buffer_text(out, "\n");
}

static struct tw_error *add_contrast(struct comparing *comparing, const struct wish wishes[2])
{
	const struct options *options = comparing->options;
	struct subject *subject = comparing->subjects;
	TW_AUTO(tw_contrast) struct tw_contrast *contrast = NULL;
	const struct tw_contrast_row *row;
	uint64_t shown[2] = { 0 }, top = options->top.given              ? options->top.value
					 : options->all || options->json ? UINT64_MAX
									 : DEFAULT_TOP;
	TW_TRY(task_end(&subject->task,
			tw_contrast_open(subject->trace,
					 (struct tw_call_row[]){ wishes[0].found, wishes[1].found },
					 options->measure, &subject->task.excerpt, &contrast)));
	for (size_t i = 0; (row = tw_contrast_row(contrast, i)); i++) {
		if (++shown[!row->file] > top)
			continue;
		if (options->json)
			add_record(&comparing->output.buffer, row);
		else
			add_row(comparing, row, shown[!row->file] == 1);
		TW_TRY(output_drain(&comparing->output));
	}
	tw_buffer_text(&comparing->output.buffer, options->json ? "" : "\n");
	return NULL;
}

struct tw_error *comparing_run_calls(struct comparing *comparing, int *status)
{
	const struct options *options = comparing->options;
	TW_CLEANUP(tw_arena_deinit) struct tw_arena arena = { 0 };
	struct wish wishes[2], none = { 0 };
	struct tw_excerpt_options parts[2];
	TW_TRY(read_wish(&arena, options->call, &none, &wishes[0]));
	TW_TRY(read_wish(&arena, options->against ? options->against : "median", wishes,
			 &wishes[1]));
	TW_TRY(subject_init_with_cursor(comparing->subjects, options, 0, status));
	// A call that counts from the end takes a second pass.
	for (int side = 0; side < 2;) {
		if (wishes[side].found.position)
			side++;
		else
			TW_TRY(find_calls(comparing, wishes, side));
	}
	TW_TRY(output_init(&comparing->output, options));
	if (options->json)
		json_header(&comparing->output.buffer, "diff");
	for (int side = 0; side < 2; side++) {
		const struct tw_call_row *call = &wishes[side].found;
		TW_NEED(comparing->names[side] = tw_arena_format(
				&arena, "%s@%" PRIu64, wishes[side].function, call->number));
		add_call(comparing, &wishes[side], side);
		comparing->sides[side] = comparing->subjects;
		parts[side] = comparing->subjects->task.excerpt;
		parts[side].thread = call->thread;
		parts[side].first = call->position;
		parts[side].last = call->position + call->costs[TW_MEASURE_INSTRUCTIONS] - 1;
	}
	TW_TRY(add_contrast(comparing, wishes));
	return comparing_run(comparing, &parts[0], &parts[1], status);
}
