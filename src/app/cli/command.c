#include "app/cli/command.h"

#include "app/cli/escape.h"
#include "app/cli/lanes.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define BAR_WIDTH 30
#define FIRST_DRAW_NS 250000000
#define REDRAW_NS 80000000

void say(const char *kind, const char *text)
{
	TW_AUTO_BUFFER struct tw_buffer line = { 0 };
	tw_buffer_format(&line, "tracewalk: %s", kind);
	escape_text(&line, text);
	tw_buffer_string(&line, "\n");
	fputs(line.failed ? "tracewalk: out of memory\n" : (const char *)line.data, stderr);
}

void warn(const struct options *options, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *text = options->quiet ? NULL : tw_format_list(format, arguments);
	va_end(arguments);
	if (text)
		say("warning: ", text);
}

static bool draw_progress(void *context, uint64_t done, uint64_t total)
{
	struct progress *progress = context;
	if (tw_now_ns() < progress->next_draw_ns)
		return true;
	char bar[BAR_WIDTH + 1] = { 0 };
	for (size_t i = 0; i < BAR_WIDTH; i++)
		bar[i] = i < done * BAR_WIDTH / total ? '#' : '.';
	fprintf(stderr, "\rdecoding [%s] %3" PRIu64 "%%", bar, done * 100 / total);
	*progress = (struct progress){ tw_now_ns() + REDRAW_NS, true };
	return true;
}

tw_progress_fn *progress_start(struct progress *progress, const struct options *options)
{
	*progress = (struct progress){ tw_now_ns() + FIRST_DRAW_NS, false };
	return !options->quiet && isatty(STDERR_FILENO) ? draw_progress : NULL;
}

void progress_clear(struct progress *progress)
{
	if (progress->is_shown)
		fprintf(stderr, "\r%*s\r", BAR_WIDTH + 16, "");
	progress->is_shown = false;
}

bool is_same_file(const char *one, const char *other)
{
	struct stat a, b;
	return !stat(one, &a) && !stat(other, &b) && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static struct tw_error *check_operands(const struct options *options)
{
	if (!options->operands.count)
		return tw_error_new(TW_ERR_USAGE, "name a trace file");
	if (options->operands.count > 1 && options->target)
		return tw_error_new(TW_ERR_USAGE,
				    "'%s' is no option, and --target takes the place of a file",
				    options->operands.items[0]);
	if (options->operands.count > 1)
		return tw_error_new(TW_ERR_USAGE,
				    "'%s' is no option, and '%s' is already the trace file",
				    options->operands.items[1], options->operands.items[0]);
	if (options->output && is_same_file(options->output, options->operands.items[0]))
		return tw_error_new(TW_ERR_USAGE,
				    "%s is the trace itself; choose another file for -o",
				    options->output);
	return NULL;
}

struct tw_error *check_reading_options(const struct options *options)
{
	if (options->cpuid_0x15_eax.given != options->cpuid_0x15_ebx.given)
		return tw_error_new(TW_ERR_USAGE,
				    "--cpuid-0x15-eax (/cpuid_0x15_eax) and --cpuid-0x15-ebx "
				    "(/cpuid_0x15_ebx) are a ratio: give both");
	if (options->offline && !(options->output_base.given && options->output_mask.given))
		return tw_error_new(TW_ERR_USAGE,
				    "%s needs --output-base (/output_base, MSR 0x560) and "
				    "--output-mask (/output_mask, MSR 0x561)",
				    options->target ? "a ring" : "--offline");
	if (!options->offline &&
	    (options->output_base.given || options->output_mask.given || options->topa))
		return tw_error_new(TW_ERR_USAGE,
				    "--output-base, --output-mask and --topa describe a ring "
				    "buffer; add --offline (/offline)");
	return NULL;
}

static uint32_t narrow(struct number_option number)
{
	return (uint32_t)TW_MIN(number.value, UINT32_MAX);
}

struct tw_open_options reading_options(const struct options *options)
{
	return (struct tw_open_options){
		.size = sizeof(struct tw_open_options),
		.flags = (options->no_cache ? TW_OPEN_NO_CACHE : 0) |
			 (options->offline ? TW_OPEN_RING : 0) |
			 (options->target ? TW_OPEN_TARGET : 0) |
			 (options->topa ? TW_OPEN_TOPA : 0) |
			 (options->stepping.given ? TW_OPEN_STEPPING : 0),
		.jobs = narrow(options->jobs),
		.sysroot = options->sysroot,
		.images = options->images.items,
		.image_count = options->images.count,
		.source_maps = options->source_maps.items,
		.source_map_count = options->source_maps.count,
		.filters = options->filters.items,
		.filter_count = options->filters.count,
		.etms = options->etms.items,
		.etm_count = options->etms.count,
		.cpu = { narrow(options->family), narrow(options->model),
			 narrow(options->stepping) },
		.clock = { narrow(options->cpuid_0x15_eax), narrow(options->cpuid_0x15_ebx),
			   narrow(options->nom_freq), narrow(options->mtc_freq),
			   options->mtc_freq.given },
		.output_base = options->output_base.value,
		.output_mask = options->output_mask.value,
		.symbol_path = options->symbol_path,
		.cr3 = options->cr3.value,
		.page_levels = options->page_levels.value,
		.timeout_ms = options->timeout_ms.value,
		.download_path = options->download,
	};
}

static bool is_incomplete(const struct tw_trace *trace)
{
	for (uint32_t i = 0; tw_trace_image(trace, i); i++)
		if (tw_trace_image(trace, i)->missing)
			return true;
	return tw_trace_info(trace)->gaps || tw_trace_info(trace)->lacks_launches;
}

struct tw_error *open_trace_quietly(const struct options *options, uint32_t flags,
				    tw_progress_fn *progress, void *context, struct tw_trace **out)
{
	TW_TRY(check_operands(options));
	TW_TRY(check_reading_options(options));
	struct tw_open_options settings = reading_options(options);
	settings.flags |= flags;
	settings.progress = progress;
	settings.progress_context = context;
	return tw_trace_open(options->operands.items[0], &settings, out);
}

void report_opening(const struct options *options, const struct tw_trace *trace, int *status)
{
	for (uint32_t i = 0; tw_trace_warning(trace, i); i++)
		warn(options, "%s", tw_trace_warning(trace, i));
	if (options->strict && is_incomplete(trace))
		*status = STATUS_INCOMPLETE;
}

struct tw_error *open_trace(const struct options *options, uint32_t flags, int *status,
			    struct tw_trace **out)
{
	struct progress progress;
	struct tw_error *error = open_trace_quietly(
		options, flags, progress_start(&progress, options), &progress, out);
	progress_clear(&progress);
	TW_TRY(error);
	report_opening(options, *out, status);
	return NULL;
}

struct tw_error *require_flow(const struct options *options, const struct tw_trace *trace)
{
	if (tw_trace_info(trace)->stream_count || !tw_trace_samples(trace, 0))
		return NULL;
	return tw_error_new(TW_ERR_FORMAT,
			    "%s holds samples but no instruction trace; record with `perf record "
			    "-e intel_pt//u` or `tracewalk record`",
			    options->operands.items[0]);
}

struct tw_error *find_chosen_thread(const struct options *options, const struct tw_trace *trace,
				    const struct tw_thread_info **out)
{
	struct chosen_lane chosen;
	TW_TRY(find_chosen_lane(options, trace, &chosen));
	if (chosen.thread && options->thread.given && options->thread.value != chosen.thread)
		return tw_error_new(TW_ERR_USAGE,
				    "that work-item is in thread %" PRIu32 "; leave out --thread",
				    chosen.thread);
	*out = tw_trace_thread(trace, chosen.thread ? chosen.thread : narrow(options->thread));
	if (*out || !options->thread.given)
		return NULL;
	return tw_error_new(TW_ERR_USAGE,
			    "there is no thread %" PRIu64 ": the trace has %" PRIu32
			    ", numbered from 1 as `tracewalk info` shows",
			    options->thread.value, tw_trace_info(trace)->thread_count);
}

struct tw_error *blame_usage(struct tw_error *error)
{
	if (!error || tw_error_code(error) != TW_ERR_NOT_FOUND)
		return error;
	struct tw_error *usage = tw_error_new(TW_ERR_USAGE, "%s", tw_error_message(error));
	tw_error_free(error);
	return usage;
}

struct tw_error *find_first_thread(const struct options *options, struct tw_trace *trace,
				   tw_thread_id *out)
{
	const struct tw_thread_info *chosen, *thread;
	TW_TRY(require_flow(options, trace));
	TW_TRY(find_chosen_thread(options, trace, &chosen));
	for (tw_thread_id id = 1; (thread = chosen ? chosen : tw_trace_thread(trace, id)); id++)
		if (chosen || thread->instructions)
			break;
	if (!thread)
		return tw_error_new(TW_ERR_FORMAT,
				    "%s holds no instructions; `tracewalk list` shows any gaps",
				    options->operands.items[0]);
	*out = thread->id;
	return NULL;
}

struct tw_error *open_cursor(const struct options *options, struct tw_trace *trace,
			     const char *position, struct tw_cursor **out)
{
	tw_thread_id thread;
	TW_TRY(find_first_thread(options, trace, &thread));
	TW_TRY(tw_cursor_open(trace, thread, out));
	return position ? blame_usage(tw_cursor_goto(*out, position, 0)) : NULL;
}
