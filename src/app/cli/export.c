#include "app/cli/signals.h"
#include "app/cli/task.h"

#include <sys/stat.h>

static struct tw_error *check_options(const struct options *options, const char *format)
{
	if (options->min_instructions.given && strcmp(format, "perfetto") != 0)
		return tw_error_new(TW_ERR_USAGE, "--min-instructions is for --format perfetto");
	if (options->binary && strcmp(format, "bolt") != 0 && strcmp(format, "llvm") != 0)
		return tw_error_new(TW_ERR_USAGE, "--binary is for --format bolt or llvm");
	return NULL;
}

static bool goes_on(void *context, uint64_t done, uint64_t total)
{
	struct task *task = context;
	return !caught_signal() && (!task->draw || task->draw(&task->progress, done, total));
}

static struct tw_error *run_export(struct options *options, int *status)
{
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	struct task task;
	struct tw_export_options wanted = { sizeof wanted, .excerpt = &task.excerpt,
					    .min_instructions = options->min_instructions.value,
					    .binary = options->binary };
	const char *path = options->output;
	bool is_piped = path && !strcmp(path, "-");
	if (path)
		TW_TRY(tw_export_format(options->format, path, &wanted.format));
	// These two hold the program's code, and so are their owner's alone.
	bool has_code = path && (!strcmp(wanted.format, "perf") || !strcmp(wanted.format, "tw"));
	if (!path || (is_piped && has_code))
		return tw_error_new(TW_ERR_USAGE, "name the file to write with -o FILE");
	TW_TRY(check_options(options, wanted.format));
	bool needs_index = strcmp(wanted.format, "perf") != 0 || options->strict ||
			   chooses_thread(options) || options->from || options->to;
	TW_TRY(open_trace(options, needs_index ? 0 : TW_OPEN_NO_INDEX, status, &trace));
	if (needs_index)
		TW_TRY(require_flow(options, trace));
	TW_TRY(task_init(&task, options, trace));
	// The library removes its unfinished file when it is told to stop.
	task.excerpt.progress = goes_on;
	catch_signal(SIGINT, (int)SA_RESETHAND);
	mode_t mode = output_mode_for(path);
	TW_TRY(blame_usage(
		task_end(&task, tw_export_with(trace, is_piped ? "/dev/stdout" : path, &wanted))));
	if (!is_piped && !has_code && tw_is_file(path))
		chmod(path, mode);
	return NULL;
}

static struct tw_error *run_pack(struct options *options, int *status)
{
	options->format = "tw";
	return run_export(options, status);
}

#define GROUPS (GROUP_READING | GROUP_THREAD | GROUP_FROM | GROUP_TO)

const struct command command_export = {
	.name = "export",
	.operands = "FILE -o OUTPUT",
	.summary = "write a trace for a timeline viewer, a profiler or an optimiser",
	.details = "The format follows from OUTPUT's name, or from --format:\n\n"
		   "  perfetto    .pftrace      a timeline of calls, for ui.perfetto.dev\n"
		   "  flamegraph  .svg          a flame graph that needs only a browser\n"
		   "  folded      .folded       stacks, for flamegraph.pl and speedscope\n"
		   "  callgrind   callgrind.*   counts and calls, for KCachegrind\n"
		   "  pprof       .pprof        for go tool pprof\n"
		   "  bolt        .bolt         for perf2bolt --pa\n"
		   "  llvm        .llvm         for llvm-profgen --unsymbolized-profile\n"
		   "  perf        .data         the trace itself, for perf; code that no file\n"
		   "                            here holds goes to the folder OUTPUT.code\n",
	.groups = GROUPS | GROUP_EXPORT,
	.run = run_export,
};

const struct command command_pack = {
	.name = "pack",
	.operands = "FILE -o PART.tw",
	.summary = "save a trace, or a part of one, with its code and symbols",
	.details = "Writes a recording that opens anywhere with no other file. A part keeps the "
		   "calls\n"
		   "that were open at its start, and its instructions are numbered from 1.\n\n"
		   "  tracewalk pack perf.data -o whole.tw\n"
		   "  tracewalk pack run.tw --from parse@-1 --to end -o crash.tw\n",
	.groups = GROUPS,
	.run = run_pack,
};
