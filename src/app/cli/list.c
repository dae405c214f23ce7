#include "app/cli/list.h"

#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/listing.h"

static void add_heading(struct listing *listing, const struct tw_thread_info *thread)
{
	struct tw_buffer *out = &listing->output->buffer;
	if (listing->options->addresses || listing->options->json)
		return;
	tw_buffer_format(out, "%s%sthread %" PRIu32, thread->id > 1 ? "\n" : "",
			 output_style(listing->output, STYLE_HEADING), thread->id);
	if (thread->tid != TW_UNKNOWN)
		tw_buffer_format(out, ", tid %" PRIu64, thread->tid);
	if (thread->name) {
		tw_buffer_text(out, ", ");
		escape_text(out, thread->name);
	}
	thread_add_items(out, listing->trace, thread->id);
	tw_buffer_format(out, ": %" PRIu64 " instructions%s\n", thread->instructions,
			 output_style(listing->output, STYLE_PLAIN));
}

static struct tw_error *add_range(struct listing *listing, struct range range)
{
	if (listing->options->source_only && range.type == RANGE_FIRST) {
		listing->lines_left = range.count;
		range.last = UINT64_MAX;
	}
	if (listing->options->source_only && range.type == RANGE_LAST)
		TW_TRY(listing_find_last_lines(listing, range.thread, range.count, &range.first));
	if (range.thread)
		return listing_add(listing, range.thread, range.first, range.last);
	const struct tw_thread_info *thread;
	for (tw_thread_id id = 1;
	     output_wants_more(listing->output) && (thread = tw_trace_thread(listing->trace, id));
	     id++) {
		add_heading(listing, thread);
		TW_TRY(listing_add(listing, thread, 1, UINT64_MAX));
	}
	return NULL;
}

static struct tw_error *advise(const struct listing *listing, struct tw_buffer *advice)
{
	const struct options *options = listing->options;
	if (!tw_trace_info(listing->trace)->thread_count)
		tw_buffer_text(advice, "the trace holds no instructions");
	else if ((options->source || options->source_only) && !listing->lines)
		tw_buffer_format(advice, "this code has no line information; %s",
				 tw_trace_launch(listing->trace, 0)
					 ? "capture it with `gpu run -g`"
					 : "build it with -g, or install its debug files");
	else if (listing->rows.missing_source)
		tw_buffer_format(
			advice,
			"%s: not found, so some lines have no text; pass --source-map OLD=NEW",
			listing->rows.missing_source);
	tw_buffer_string(advice, "");
	return tw_buffer_check(advice);
}

struct tw_error *list_parse(struct options *options, struct range *out)
{
	TW_TRY(range_parse(options, out));
	if (options->addresses && !options->info &&
	    (options->json || options->source || options->source_only || options->timestamps ||
	     options->events || options->fold))
		return tw_error_new(TW_ERR_USAGE,
				    "--addresses prints nothing else, so it cannot go with --json, "
				    "--source, --source-only, --timestamps, --events or --fold");
	return NULL;
}

struct tw_error *list_add(const struct options *options, struct tw_trace *trace, struct range range,
			  struct output *output, struct tw_buffer *advice)
{
	TW_CLEANUP(listing_deinit) struct listing listing = { 0 };
	listing_init(&listing, trace, options, output);
	TW_TRY(find_chosen_lane(options, trace, &listing.chosen));
	if (options->json)
		json_header(&output->buffer, "list");
	TW_TRY(add_range(&listing, range));
	if (options->json)
		tw_buffer_format(&output->buffer,
				 "{\"type\":\"summary\",\"instructions\":%" PRIu64
				 ",\"gaps\":%" PRIu64 ",\"lines\":%" PRIu64 "}\n",
				 listing.instructions, listing.gaps, listing.lines);
	return advise(&listing, advice);
}

static struct tw_error *run(struct options *options, int *status)
{
	struct range range;
	TW_TRY(list_parse(options, &range));
	if (options->info)
		return command_info.run(options, status);
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	TW_TRY(open_trace(options, 0, status, &trace));
	TW_TRY(require_flow(options, trace));
	TW_TRY(range_resolve(options, trace, &range));
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	TW_AUTO_BUFFER struct tw_buffer advice = { 0 };
	if (options->timestamps && tw_trace_info(trace)->timing_advice)
		warn(options, "%s", tw_trace_info(trace)->timing_advice);
	TW_TRY(output_init(&output, options));
	TW_TRY(list_add(options, trace, range, &output, &advice));
	TW_TRY(output_finish(&output));
	if (*advice.data && !output.is_abandoned)
		warn(options, "%s", (const char *)advice.data);
	return NULL;
}

const struct command command_list = {
	.name = "list",
	.alias = "decode",
	.operands = "FILE [N | -N | FIRST LAST]",
	.summary = "list the instructions that ran (also called decode)",
	.details =
		"Lists instructions in the order they ran, with a line for each gap.\n\n"
		"  tracewalk list run.tw                 every thread, under a heading\n"
		"  tracewalk list run.tw 5               the first five of thread 1\n"
		"  tracewalk list run.tw -12             the last twelve\n"
		"  tracewalk list run.tw 15 23           15 through 23\n"
		"  tracewalk decode run.tw /src -12      with source, as WinDbg spells it\n"
		"  tracewalk decode --target :2345 -12   from a gdbserver that traces branches\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_LIST | GROUP_FROM | GROUP_TO | GROUP_TARGET,
	.run = run,
};
