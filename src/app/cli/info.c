#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/lanes.h"

static const char *const timing_names[] = { "tsc", "mtc", "cyc" };

static uint64_t or_unknown(uint64_t value, bool is_known)
{
	return is_known ? value : TW_UNKNOWN;
}

static bool is_shown(const struct tw_thread_info *thread, const struct tw_thread_info *chosen)
{
	return !chosen || thread == chosen;
}

static const char *comma(const struct tw_buffer *out)
{
	return out->size && strchr("[{", out->data[out->size - 1]) ? "" : ",";
}

static void add_json_lists(struct tw_buffer *out, const struct tw_trace *trace,
			   const struct tw_thread_info *chosen)
{
	tw_buffer_text(out, ",\"samples\":{");
	const struct tw_sample_info *samples;
	for (uint32_t i = 0; (samples = tw_trace_samples(trace, i)); i++) {
		tw_buffer_text(out, comma(out));
		tw_escape_json(out, samples->event, strlen(samples->event));
		tw_buffer_format(out, ":%" PRIu64, samples->count);
	}
	tw_buffer_text(out, "},\"threads\":[");
	const struct tw_thread_info *thread;
	for (uint32_t id = 1; (thread = tw_trace_thread(trace, id)); id++) {
		if (!is_shown(thread, chosen))
			continue;
		tw_buffer_format(out, "%s{\"id\":%" PRIu32, comma(out), id);
		json_number(out, "tid", thread->tid);
		json_number(out, "instructions", thread->instructions);
		json_number(out, "gaps", thread->gaps);
		json_number(out, "pid", thread->pid);
		json_text(out, "name", thread->name);
		tw_buffer_text(out, "}");
	}
	tw_buffer_text(out, "],\"images\":[");
	const struct tw_image_info *image;
	for (uint32_t i = 0; (image = tw_trace_image(trace, i)); i++) {
		tw_buffer_format(out, "%s{\"missing\":%s", comma(out),
				 image->missing ? "true" : "false");
		json_text(out, "name", image->name);
		json_text(out, "path", image->path);
		json_text(out, "build_id", image->build_id);
		tw_buffer_text(out, "}");
	}
	tw_buffer_text(out, "]");
}

static void add_json(struct output *output, const struct options *options,
		     const struct tw_trace *trace, const struct tw_thread_info *chosen)
{
	struct tw_buffer *out = &output->buffer;
	const struct tw_trace_info *info = tw_trace_info(trace);
	const struct tw_clock_options *clock = &info->clock;
	tw_buffer_text(out, "{\"schema\":1");
	json_text(out, "source", info->source);
	json_number(out, "instructions", info->instructions);
	json_number(out, "gaps", info->gaps);
	add_json_lists(out, trace, chosen);
	launches_add(output, trace, true);
	json_text(out, "container", info->container);
	json_number(out, "trace_bytes", info->trace_bytes);
	json_number(out, "streams", info->stream_count);
	json_number(out, "family", or_unknown(info->cpu.family, info->cpu.family));
	json_number(out, "model", or_unknown(info->cpu.model, info->cpu.family));
	json_number(out, "stepping", or_unknown(info->cpu.stepping, info->cpu.family));
	json_text(out, "errata", info->errata);
	json_number(out, "cpuid_0x15_eax",
		    or_unknown(clock->cpuid_0x15_eax, clock->cpuid_0x15_eax));
	json_number(out, "cpuid_0x15_ebx",
		    or_unknown(clock->cpuid_0x15_ebx, clock->cpuid_0x15_ebx));
	json_number(out, "nom_freq", or_unknown(clock->nom_freq, clock->nom_freq));
	json_number(out, "mtc_freq", or_unknown(clock->mtc_freq, clock->has_mtc_freq));
	json_address(out, "output_base", or_unknown(options->output_base.value, options->offline));
	json_address(out, "output_mask", or_unknown(options->output_mask.value, options->offline));
	tw_buffer_format(out, ",\"values\":%s", info->register_count ? "true" : "false");
	json_text(out, "timing_advice", info->timing_advice);
	tw_buffer_text(out, ",\"timing\":[");
	for (size_t i = 0; i < TW_COUNT(timing_names); i++)
		if (info->timing >> i & 1)
			tw_buffer_format(out, "%s\"%s\"", comma(out), timing_names[i]);
	tw_buffer_text(out, "]}\n");
}

static void add_label(struct output *output, const char *label)
{
	tw_buffer_format(&output->buffer, "%s%-14s%s", output_style(output, STYLE_HEADING), label,
			 output_style(output, STYLE_PLAIN));
}

static void add_setting(struct tw_buffer *out, const char *name, uint32_t value, bool is_known,
			const char *after)
{
	if (!is_known)
		tw_buffer_format(out, "%s unknown%s", name, after);
	else if (value < 10)
		tw_buffer_format(out, "%s %" PRIu32 "%s", name, value, after);
	else
		tw_buffer_format(out, "%s %" PRIu32 " (0x%" PRIx32 ")%s", name, value, value,
				 after);
}

static void add_processor(struct output *output, const struct tw_trace_info *info)
{
	struct tw_buffer *out = &output->buffer;
	add_label(output, "Processor");
	if (info->cpu.family) {
		tw_buffer_format(out, "%" PRIu32 "/%" PRIu32 "/%" PRIu32 ": ", info->cpu.family,
				 info->cpu.model, info->cpu.stepping);
		add_setting(out, "family", info->cpu.family, true, ", ");
		add_setting(out, "model", info->cpu.model, true, ", ");
		add_setting(out, "stepping", info->cpu.stepping, true, "\n");
	} else {
		tw_buffer_text(out, "unknown\n");
	}
	add_label(output, "Errata");
	tw_buffer_format(out, "%s\n", *info->errata ? info->errata : "none");
}

static void add_settings(struct output *output, const struct options *options,
			 const struct tw_trace_info *info)
{
	struct tw_buffer *out = &output->buffer;
	const struct tw_clock_options *clock = &info->clock;
	if (!strcmp(info->source, "intel-pt"))
		add_processor(output, info);
	if (info->register_count) {
		add_label(output, "Values");
		tw_buffer_text(out, "registers and memory\n");
	}
	add_label(output, "Time");
	for (size_t i = 0; i < TW_COUNT(timing_names); i++)
		if (info->timing >> i & 1)
			tw_buffer_format(out, "%s ", timing_names[i]);
	tw_buffer_format(out, "%s%s%s\n", info->timing ? "packets" : "",
			 info->timing && info->timing_advice ? "; " : "",
			 info->timing_advice ? info->timing_advice : "");
	if (clock->cpuid_0x15_eax || clock->nom_freq || clock->has_mtc_freq) {
		add_label(output, "Clock");
		add_setting(out, "cpuid_0x15_eax", clock->cpuid_0x15_eax, clock->cpuid_0x15_eax,
			    ", ");
		add_setting(out, "cpuid_0x15_ebx", clock->cpuid_0x15_ebx, clock->cpuid_0x15_ebx,
			    ", ");
		add_setting(out, "nom_freq", clock->nom_freq, clock->nom_freq, ", ");
		add_setting(out, "mtc_freq", clock->mtc_freq, clock->has_mtc_freq, "\n");
	}
	if (options->offline) {
		add_label(output, "Ring");
		tw_buffer_format(out, "%s, output_base 0x%" PRIx64 ", output_mask 0x%" PRIx64 "\n",
				 options->topa ? "ToPA" : "single range",
				 options->output_base.value, options->output_mask.value);
	}
}

static void add_id(struct tw_buffer *out, uint64_t id)
{
	if (id == TW_UNKNOWN)
		tw_buffer_format(out, " %8s", "-");
	else
		tw_buffer_format(out, " %8" PRIu64, id);
}

static void add_tables(struct output *output, const struct tw_trace *trace,
		       const struct tw_thread_info *chosen)
{
	struct tw_buffer *out = &output->buffer;
	const char *heading = output_style(output, STYLE_HEADING),
		   *plain = output_style(output, STYLE_PLAIN);
	const struct tw_thread_info *thread;
	for (uint32_t id = 1; (thread = tw_trace_thread(trace, id)); id++) {
		if (id == 1)
			tw_buffer_format(
				out,
				"\n%sThread      pid      tid   instructions     gaps  name%s\n",
				heading, plain);
		if (!is_shown(thread, chosen))
			continue;
		tw_buffer_format(out, "%6" PRIu32, id);
		add_id(out, thread->pid);
		add_id(out, thread->tid);
		tw_buffer_format(out, " %14" PRIu64 " %8" PRIu64 "  ", thread->instructions,
				 thread->gaps);
		escape_text(out, thread->name ? thread->name : "-");
		tw_buffer_text(out, "\n");
	}
	const struct tw_image_info *image;
	for (uint32_t i = 0; (image = tw_trace_image(trace, i)); i++) {
		if (!i)
			tw_buffer_format(out, "\n%sImages%s\n", heading, plain);
		tw_buffer_text(out, "  ");
		escape_text(out, image->path ? image->path : image->name);
		if (image->missing)
			tw_buffer_format(out, "  %smissing%s", output_style(output, STYLE_GAP),
					 plain);
		tw_buffer_text(out, "\n");
	}
}

// A launch may have a million threads.
static void add_launches(struct output *output, const struct options *options,
			 const struct tw_trace *trace, const struct tw_thread_info *chosen)
{
	struct tw_buffer *out = &output->buffer;
	struct chosen_lane item;
	add_label(output, "Threads");
	tw_buffer_format(out, "%" PRIu32 "\n", tw_trace_info(trace)->thread_count);
	launches_add(output, trace, false);
	if (!chosen)
		return;
	tw_buffer_format(out, "\n%sThread %" PRIu32 "%s: %" PRIu64 " instructions",
			 output_style(output, STYLE_HEADING), chosen->id,
			 output_style(output, STYLE_PLAIN), chosen->instructions);
	thread_add_items(out, trace, chosen->id);
	if (tw_succeeded(find_chosen_lane(options, trace, &item)) && item.thread)
		tw_buffer_format(out, "; that work-item is lane %" PRIu32, item.lane);
	tw_buffer_text(out, "\n");
}

static void add_text(struct output *output, const struct options *options,
		     const struct tw_trace *trace, const struct tw_thread_info *chosen)
{
	struct tw_buffer *out = &output->buffer;
	const struct tw_trace_info *info = tw_trace_info(trace);
	add_label(output, "Source");
	tw_buffer_format(out, "%s (%s)", info->source, info->container);
	if (info->stream_count)
		tw_buffer_format(out, ", %" PRIu64 " bytes in %" PRIu32 " stream%s",
				 info->trace_bytes, info->stream_count, plural(info->stream_count));
	tw_buffer_text(out, "\n");
	add_label(output, "Instructions");
	tw_buffer_format(out, "%" PRIu64 "\n", info->instructions);
	add_label(output, "Gaps");
	tw_buffer_format(out, "%" PRIu64 "\n", info->gaps);
	const struct tw_sample_info *samples;
	for (uint32_t i = 0; (samples = tw_trace_samples(trace, i)); i++) {
		add_label(output, i ? "" : "Samples");
		tw_buffer_format(out, "%" PRIu64 " ", samples->count);
		escape_text(out, samples->event);
		tw_buffer_text(out, "\n");
	}
	if (info->stream_count)
		add_settings(output, options, info);
	if (tw_trace_launch(trace, 0))
		add_launches(output, options, trace, chosen);
	else
		add_tables(output, trace, chosen);
}

void info_add(const struct options *options, struct tw_trace *trace,
	      const struct tw_thread_info *chosen, struct output *output)
{
	if (options->json)
		add_json(output, options, trace, chosen);
	else
		add_text(output, options, trace, chosen);
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	const struct tw_thread_info *chosen;
	TW_TRY(open_trace(options, 0, status, &trace));
	TW_TRY(find_chosen_thread(options, trace, &chosen));
	TW_TRY(output_init(&output, options));
	info_add(options, trace, chosen, &output);
	return output_finish(&output);
}

const struct command command_info = {
	.name = "info",
	.operands = "FILE",
	.summary = "count a trace's instructions, and show its threads and images",
	.details = "Decodes FILE and says what it holds, and which processor and clock settings "
		   "are in use.\n"
		   "FILE is a perf.data, a `perf record --kcore` folder, a .tw recording, raw "
		   "Intel PT,\na CoreSight snapshot's folder, Tarmac text, a Windows IPT file, an "
		   "lldb bundle, a dump,\na GPU capture, or -.\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_TARGET,
	.run = run,
};
