#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/frames.h"
#include "app/cli/range.h"
#include "app/cli/value_text.h"

struct finding {
	const struct options *options;
	struct tw_trace *trace;
	struct tw_cursor *cursor;
	struct tw_sites *sites;
	struct range range;
	struct output output;
	uint64_t visits;
	struct progress progress;
	tw_progress_fn *draw;
	struct tw_error *error;
};

static void deinit_finding(struct finding *finding)
{
	output_deinit(&finding->output);
	tw_sites_close(finding->sites);
	tw_cursor_close(finding->cursor);
	tw_trace_close(finding->trace);
}

static bool is_in_range(const struct finding *finding, uint64_t position)
{
	return position >= finding->range.first && position <= finding->range.last;
}

// Stops a search that has left the range, and shows what has been found while it goes on.
static bool watch(void *context, uint64_t position, uint64_t total)
{
	struct finding *finding = context;
	(void)total;
	tw_succeeded(output_flush(&finding->output));
	return is_in_range(finding, position) && !finding->output.is_abandoned;
}

static struct tw_error *search_thread(struct finding *finding, const struct tw_thread_info *thread)
{
	const struct options *options = finding->options;
	struct tw_move move = { sizeof move, TW_MOTION_FIND,
				options->only_last ? TW_BACKWARD : TW_FORWARD,
				.sites = finding->sites, .flags = TW_MOVE_FROM_HERE };
	TW_TRY(tw_cursor_seek(finding->cursor, thread->id,
			      options->only_last ? TW_MIN(finding->range.last, thread->instructions)
						 : finding->range.first));
	for (struct tw_stop stop; !finding->output.is_abandoned; move.flags = 0) {
		TW_TRY(tw_cursor_move(finding->cursor, &move, &stop));
		if (stop.reason ||
		    !is_in_range(finding, tw_cursor_point(finding->cursor)->position))
			break;
		finding->visits++;
		if (!options->count) {
			TW_TRY(point_add(&finding->output, options, finding->trace, finding->cursor,
					 "visit"));
			tw_buffer_text(&finding->output.buffer, options->json ? "}\n" : "");
			TW_TRY(output_drain(&finding->output));
		}
		if (options->only_first || options->only_last)
			break;
	}
	return NULL;
}

static struct tw_error *add_result(struct finding *finding, const struct tw_lane_result *found)
{
	const struct options *options = finding->options;
	finding->visits++;
	if (options->count)
		return NULL;
	TW_TRY(result_add(&finding->output, options, finding->trace, finding->cursor, found,
			  options->written ? "write" : "nan"));
	tw_buffer_text(&finding->output.buffer, options->json ? "}\n" : "");
	progress_clear(&finding->progress);
	return output_drain(&finding->output);
}

static bool take_result(void *context, const struct tw_lane_result *found)
{
	struct finding *finding = context;
	if (!is_in_range(finding, found->position))
		return true;
	finding->error = add_result(finding, found);
	return !finding->error && !finding->options->only_first && !finding->output.is_abandoned;
}

static bool draw(void *context, uint64_t done, uint64_t total)
{
	struct finding *finding = context;
	if (finding->output.buffer.size)
		progress_clear(&finding->progress);
	tw_succeeded(output_flush(&finding->output));
	return !finding->draw || finding->draw(&finding->progress, done, total);
}

static struct tw_error *search_values(struct finding *finding)
{
	const struct options *options = finding->options;
	tw_thread_id thread = finding->range.thread ? finding->range.thread->id : 0;
	if (options->only_last && options->to)
		return tw_error_new(TW_ERR_USAGE, "for the last write before a position, run "
						  "`last-write` there in `tracewalk replay`");
	struct tw_search wanted = { sizeof wanted,
				    options->written ? TW_SEARCH_WRITES : TW_SEARCH_NOT_FINITE,
				    options->only_last ? TW_SEARCH_ONLY_LAST : 0,
				    options->written,
				    thread,
				    thread,
				    draw,
				    take_result,
				    finding };
	finding->draw = progress_start(&finding->progress, options);
	struct tw_error *error = blame_usage(tw_trace_search(finding->trace, &wanted));
	progress_clear(&finding->progress);
	tw_error_keep_first(&error, finding->error);
	return error;
}

static struct tw_error *search(struct finding *finding)
{
	const struct options *options = finding->options;
	struct tw_buffer *out = &finding->output.buffer;
	const struct tw_thread_info *thread;
	tw_cursor_watch(finding->cursor, watch, finding);
	if (options->json)
		json_header(out, "find");
	if (!finding->sites)
		TW_TRY(search_values(finding));
	for (tw_thread_id id = 1; finding->sites && !finding->output.is_abandoned &&
				  (thread = tw_trace_thread(finding->trace, id));
	     id++)
		if (thread->instructions &&
		    (!finding->range.thread || finding->range.thread == thread))
			TW_TRY(search_thread(finding, thread));
	if (options->json)
		tw_buffer_format(out, "{\"type\":\"summary\",\"count\":%" PRIu64 "}\n",
				 finding->visits);
	else if (options->count)
		tw_buffer_format(out, "%" PRIu64 "\n", finding->visits);
	return output_finish(&finding->output);
}

static struct tw_error *run(struct options *options, int *status)
{
	size_t kinds = (size_t) !!options->written + options->not_finite;
	if (options->operands.count + kinds != 2 || kinds > 1)
		return tw_error_new(TW_ERR_USAGE,
				    "give a trace file and one location, such as parse, http.c:74 "
				    "or 0x4011a0; or in its place, --write MEMORY or --nan");
	if (options->only_first && options->only_last)
		return tw_error_new(TW_ERR_USAGE, "give --first or --last, not both");
	const char *location = kinds ? NULL : options->operands.items[--options->operands.count];
	TW_CLEANUP(deinit_finding)
	struct finding finding = { options,
				   .range = { .type = options->from || options->to ? RANGE_POSITIONS
										   : RANGE_ALL,
					      .first = 1,
					      .last = UINT64_MAX } };
	TW_TRY(open_trace(options, 0, status, &finding.trace));
	TW_TRY(open_cursor(options, finding.trace, NULL, &finding.cursor));
	TW_TRY(range_resolve(options, finding.trace, &finding.range));
	if (location)
		TW_TRY(blame_usage(tw_sites_open(finding.trace, location, &finding.sites)));
	TW_TRY(output_init(&finding.output, options));
	TW_TRY(search(&finding));
	if (!finding.visits && !*status)
		*status = STATUS_NEGATIVE;
	return NULL;
}

const struct command command_find = {
	.name = "find",
	.operands = "FILE LOCATION",
	.summary = "list every visit to a function, line or address, or every write",
	.details = "Lists the position of each entry to a function, visit to a line, or run of an\n"
		   "instruction, thread by thread. Exits with 1 if there is none.\n\n"
		   "  tracewalk find run.tw parse\n"
		   "  tracewalk find run.tw http.c:74 --count\n"
		   "  tracewalk find run.tw 0x4011a0 --last\n"
		   "  tracewalk find launch.tw --write 'out[17]'\n"
		   "  tracewalk find launch.tw --nan --first\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_FIND | GROUP_FROM | GROUP_TO,
	.run = run,
};
