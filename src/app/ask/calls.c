#include "app/ask/places.h"

#define DEFAULT_DEPTH 12
#define DEFAULT_TOP 20
#define MAX_DEPTH 1024
#define BARS 10
#define BAR_COLUMNS 40
#define POSITION_COLUMNS 15

TW_DEFINE_AUTO(tw_outline);
TW_DEFINE_AUTO(tw_call_list);

struct asking {
	const struct options *options;
	struct subject subject;
	struct output output;
	uint64_t rows;
	struct tw_error *error;
};

static void deinit_asking(struct asking *asking)
{
	output_deinit(&asking->output);
	subject_deinit(&asking->subject);
	tw_error_free(asking->error);
}

static void add_heading(struct asking *asking, const char *first, bool has_time, const char *last)
{
	if (!asking->options->json && !asking->rows++)
		tw_buffer_format(&asking->output.buffer, "%s%10s %14s %s %-*s%s%s\n",
				 output_style(&asking->output, STYLE_HEADING), first,
				 "instructions", has_time ? "     time " : "",
				 *last ? POSITION_COLUMNS : 0, "position", last,
				 output_style(&asking->output, STYLE_PLAIN));
}

static void add_figures(struct tw_buffer *out, uint64_t number, const uint64_t costs[2],
			tw_thread_id thread, uint64_t position)
{
	char text[DURATION_BYTES];
	tw_buffer_decimal(out, number, 10);
	tw_buffer_decimal(out, costs[TW_MEASURE_INSTRUCTIONS], 15);
	if (costs[TW_MEASURE_TIME] != TW_UNKNOWN)
		tw_buffer_format(out, " %9s", duration_text(costs[TW_MEASURE_TIME], text));
	tw_buffer_text(out, "  ");
	position_add(out, thread, position);
}

static void add_node(struct asking *asking, const struct tw_outline_node *node)
{
	struct tw_buffer *out = &asking->output.buffer;
	if (asking->options->json) {
		tw_buffer_format(out, "{\"type\":\"node\",\"depth\":%" PRIu32, node->depth);
		json_text(out, "function", node->function);
		json_text(out, "image", node->image);
		json_number(out, "calls", node->calls);
		json_figures(out, node->costs, node->thread, node->position);
		json_number(out, "own_instructions", node->own_instructions);
		tw_buffer_text(out, "}\n");
		return;
	}
	add_heading(asking, "calls", node->costs[TW_MEASURE_TIME] != TW_UNKNOWN, "function");
	add_figures(out, node->function ? node->calls : 1, node->costs, node->thread,
		    node->position);
	int used = snprintf(NULL, 0, "t%" PRIu32 ":%" PRIu64, node->thread, node->position);
	tw_buffer_fill(out, ' ',
		       (size_t)TW_MAX(POSITION_COLUMNS - used, 1) + (size_t)2 * node->depth);
	tw_buffer_text(
		out, output_style(&asking->output, node->function ? STYLE_SYMBOL : STYLE_HEADING));
	if (node->function)
		escape_text(out, node->function);
	else
		tw_buffer_format(out, "thread %" PRIu32, node->thread);
	tw_buffer_format(out, "%s\n", output_style(&asking->output, STYLE_PLAIN));
}

static struct tw_error *add_tree(struct asking *asking)
{
	const struct options *options = asking->options;
	TW_AUTO(tw_outline) struct tw_outline *outline = NULL;
	uint64_t depth = options->depth.given ? options->depth.value
			 : options->all       ? MAX_DEPTH
					      : DEFAULT_DEPTH;
	struct tw_outline_options wanted = { sizeof wanted, &asking->subject.task.excerpt,
					     (uint32_t)TW_MIN(depth, MAX_DEPTH), options->is_sorted,
					     options->measure };
	const struct tw_outline_node *node;
	uint64_t shown[MAX_DEPTH + 2] = { 0 }, count = 0;
	uint32_t hidden_depth = UINT32_MAX;
	TW_TRY(task_end(&asking->subject.task,
			tw_outline_open(asking->subject.trace, &wanted, &outline)));
	for (size_t i = 0; (node = tw_outline_node(outline, i)); i++) {
		if (node->depth > hidden_depth)
			continue;
		shown[node->depth + 1] = 0;
		hidden_depth = node->depth && options->top.given &&
					       ++shown[node->depth] > options->top.value
				       ? node->depth
				       : UINT32_MAX;
		if (hidden_depth == UINT32_MAX) {
			add_node(asking, node);
			count++;
		}
		TW_TRY(output_drain(&asking->output));
	}
	if (options->json)
		tw_buffer_format(&asking->output.buffer,
				 "{\"type\":\"summary\",\"nodes\":%" PRIu64 "}\n", count);
	return NULL;
}

static void add_call(struct asking *asking, const struct tw_call_row *call)
{
	struct tw_buffer *out = &asking->output.buffer;
	if (asking->options->json) {
		tw_buffer_format(out, "{\"type\":\"call\",\"call\":%" PRIu64, call->number);
		json_figures(out, call->costs, call->thread, call->position);
		tw_buffer_format(out, ",\"unfinished\":%s,\"gap\":%s}\n",
				 call->is_unfinished ? "true" : "false",
				 call->has_gap ? "true" : "false");
		asking->rows++;
		return;
	}
	add_heading(asking, "call", call->costs[TW_MEASURE_TIME] != TW_UNKNOWN, "");
	add_figures(out, call->number, call->costs, call->thread, call->position);
	tw_buffer_text(out, call->is_unfinished ? "  (unfinished)\n"
			    : call->has_gap     ? "  (has a gap)\n"
						: "\n");
}

static bool receive(void *context, const struct tw_call_row *call)
{
	struct asking *asking = context;
	add_call(asking, call);
	// The bar would come between the rows.
	if (asking->output.buffer.size >= OUTPUT_BATCH_BYTES) {
		progress_clear(&asking->subject.task.progress);
		asking->subject.task.progress.next_draw_ns = UINT64_MAX;
	}
	asking->error = output_drain(&asking->output);
	return !asking->error && output_wants_more(&asking->output) &&
	       (!asking->options->top.given || asking->rows < asking->options->top.value);
}

static void add_spread(struct asking *asking, const struct tw_call_list *list,
		       enum tw_measure measure)
{
	static const struct {
		const char *name;
		double share;
	} points[] = {
		{ "min", 0 }, { "median", 0.5 }, { "p90", 0.9 }, { "p99", 0.99 }, { "max", 1 }
	};
	struct tw_buffer *out = &asking->output.buffer;
	char text[DURATION_BYTES];
	uint64_t total = tw_call_list_info(list)->totals[measure];
	if (asking->options->json)
		tw_buffer_format(out, "{\"type\":\"spread\",\"measure\":\"%s\",\"total\":%" PRIu64,
				 measure ? "time_ns" : "instructions", total);
	else
		tw_buffer_format(out, "%-13s total %s", measure ? "time" : "instructions",
				 cost_text(total, measure, text));
	for (size_t i = 0; i < TW_COUNT(points); i++) {
		uint64_t cost =
			tw_call_list_quantile(list, measure, points[i].share)->costs[measure];
		if (asking->options->json)
			json_number(out, points[i].name, cost);
		else
			tw_buffer_format(out, ", %s %s", points[i].name,
					 cost_text(cost, measure, text));
	}
	tw_buffer_text(out, asking->options->json ? "}\n" : "\n");
}

// Keeps the first eight binary digits, for which counts are exact.
static uint64_t round_down(uint64_t cost)
{
	return cost & ~tw_low_bits(56 - (unsigned)__builtin_clzll(cost | 255));
}

// Bars are of equal width, or else each some powers of two wider than the last.
static uint64_t find_limit(uint64_t start, uint64_t least, uint64_t most)
{
	unsigned doublings = (unsigned)(__builtin_clzll(least | 1) - __builtin_clzll(most | 1));
	if (doublings > 4)
		return (uint64_t)1
		       << TW_MIN(64 - (unsigned)__builtin_clzll(start | 1) + doublings / BARS, 63);
	return round_down(start + (most - least) / BARS + 1 + start / 128);
}

static void add_histogram(struct asking *asking, const struct tw_call_list *list,
			  enum tw_measure measure)
{
	struct tw_buffer *out = &asking->output.buffer;
	uint64_t least = tw_call_list_quantile(list, measure, 0)->costs[measure],
		 most = tw_call_list_quantile(list, measure, 1)->costs[measure],
		 all = tw_call_list_info(list)->whole_calls, below = 0;
	for (uint64_t start = least, limit; below < all && start < INT64_MAX; start = limit) {
		char from[DURATION_BYTES], to[DURATION_BYTES];
		limit = find_limit(start, least, most);
		uint64_t count = tw_call_list_count_below(list, measure, limit) - below;
		below += count;
		if (asking->options->json) {
			tw_buffer_format(out, "{\"type\":\"bucket\",\"measure\":\"%s\"",
					 measure ? "time_ns" : "instructions");
			json_number(out, "from", start);
			json_number(out, "to", TW_MIN(limit - 1, most));
			json_number(out, "calls", count);
			tw_buffer_text(out, "}\n");
		} else if (least < most) {
			tw_buffer_format(out, "%s%12s to %-10s %10" PRIu64 "%s",
					 start == least ? "\n" : "",
					 cost_text(start, measure, from),
					 cost_text(TW_MIN(limit - 1, most), measure, to), count,
					 count ? " " : "");
			tw_buffer_fill(out, '#', (count * BAR_COLUMNS + all - 1) / all);
			tw_buffer_text(out, "\n");
		}
	}
}

static struct tw_error *add_list(struct asking *asking, const char *function, int *status)
{
	const struct options *options = asking->options;
	struct tw_buffer *out = &asking->output.buffer;
	TW_AUTO(tw_call_list) struct tw_call_list *list = NULL;
	uint64_t top = options->top.given ? options->top.value
		       : options->all     ? UINT64_MAX
					  : DEFAULT_TOP;
	struct tw_call_list_options wanted = {
		sizeof wanted,    &asking->subject.task.excerpt,       options->is_sorted ? top : 0,
		options->measure, options->is_sorted ? NULL : receive, asking
	};
	TW_TRY(blame_usage(
		task_end(&asking->subject.task,
			 tw_call_list_open(asking->subject.trace, function, &wanted, &list))));
	TW_TRY(TW_TAKE(asking->error));
	for (size_t i = 0; tw_call_list_row(list, i); i++) {
		add_call(asking, tw_call_list_row(list, i));
		TW_TRY(output_drain(&asking->output));
	}
	const struct tw_call_list_info *info = tw_call_list_info(list);
	if (!options->json) {
		tw_buffer_format(out, "%s%" PRIu64 " call%s of ", info->calls ? "\n" : "",
				 info->calls, plural(info->calls));
		escape_text(out, function);
		if (info->whole_calls < info->calls)
			tw_buffer_format(out, ", of which %" PRIu64 " whole", info->whole_calls);
		tw_buffer_text(out, "\n");
	}
	for (unsigned measure = 0; measure <= info->has_time && info->whole_calls; measure++)
		add_spread(asking, list, measure);
	if (info->whole_calls)
		add_histogram(asking, list, options->measure);
	if (options->json)
		tw_buffer_format(out,
				 "{\"type\":\"summary\",\"calls\":%" PRIu64
				 ",\"whole_calls\":%" PRIu64 "}\n",
				 info->calls, info->whole_calls);
	*status = info->calls || *status ? *status : STATUS_NEGATIVE;
	return NULL;
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_CLEANUP(deinit_asking) struct asking asking = { .options = options };
	if (options->operands.count > 2)
		return tw_error_new(TW_ERR_USAGE,
				    "give a trace file and one function; '%s' is a third word",
				    options->operands.items[2]);
	if (options->operands.count == 2 && options->depth.given)
		return tw_error_new(TW_ERR_USAGE, "--depth is for the tree, so name no function");
	TW_TRY(subject_init(&asking.subject, options, 0, status));
	TW_TRY(output_init(&asking.output, options));
	if (options->json)
		json_header(&asking.output.buffer, "calls");
	TW_TRY(options->operands.count == 2 ? add_list(&asking, options->operands.items[1], status)
					    : add_tree(&asking));
	return output_finish(&asking.output);
}

const struct command command_calls = {
	.name = "calls",
	.operands = "FILE [FUNCTION]",
	.summary = "show the call tree, or each call of one function",
	.details =
		"The tree folds all calls by one path into one row. A function's calls come with\n"
		"percentiles and a histogram. Exits with 1 if it was never called.\n\n"
		"  tracewalk calls run.tw --depth 6 --sort instructions --top 5\n"
		"  tracewalk calls run.tw handle_request --sort time\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_FROM | GROUP_TO | GROUP_CALLS,
	.run = run,
};
