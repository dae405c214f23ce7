#include "app/cli/command.h"
#include "app/cli/escape.h"
#include "app/cli/gpu_findings.h"
#include "app/cli/signals.h"
#include "base/map.h"

#include <poll.h>

#define MOST_NAMES 20

struct account {
	const struct options *options;
	// Whether each chosen launch gets a line.
	bool lists;
	uint64_t seen, chosen, differing;
	// The first few kernels, for when none is chosen.
	struct tw_map named;
	struct tw_buffer names;
	struct findings findings;
};

static void deinit_account(struct account *account)
{
	tw_map_deinit(&account->named);
	tw_buffer_deinit(&account->names);
}

static void print(struct tw_buffer *text)
{
	if (text->size)
		fwrite(text->data, 1, text->size, stdout);
}

static void list_launch(const struct account *account, const struct tw_gpu_launch_info *launch)
{
	TW_AUTO_BUFFER struct tw_buffer line = { 0 };
	char groups[40];
	snprintf(groups, sizeof groups, "%" PRIu32 ",%" PRIu32 ",%" PRIu32, launch->groups[0],
		 launch->groups[1], launch->groups[2]);
	if (account->options->json) {
		tw_buffer_text(&line, "{\"type\":\"launch\"");
		json_number(&line, "launch", launch->number);
		json_text(&line, "kernel", launch->kernel);
		tw_buffer_format(&line, ",\"groups\":[%s]", groups);
		json_number(&line, "threads", launch->threads);
		json_number(&line, "lanes", launch->lanes);
		json_number(&line, "instructions", launch->instructions);
		tw_buffer_format(&line, ",\"differs\":%s}\n", launch->differs ? "true" : "false");
	} else {
		if (account->chosen == 1)
			tw_buffer_text(
				&line,
				"launch          groups threads lanes   instructions  kernel\n");
		tw_buffer_format(&line,
				 "%6" PRIu64 " %15s %7" PRIu32 " %5" PRIu32 " %14" PRIu64 "  %s\n",
				 launch->number, groups, launch->threads, launch->lanes,
				 launch->instructions, launch->kernel);
	}
	print(&line);
}

static void note_launch(void *context, const struct tw_gpu_launch_info *launch)
{
	struct account *account = context;
	account->seen++;
	account->chosen += launch->is_chosen;
	account->differing += launch->differs;
	account->findings.has_buffers |= launch->is_chosen && launch->has_buffers;
	if (account->named.count < MOST_NAMES &&
	    !tw_map_get_text(&account->named, launch->kernel) &&
	    tw_succeeded(tw_map_set_text(&account->named, launch->kernel, 1)))
		tw_buffer_format(&account->names, "%s%s (launch %" PRIu64 ")",
				 account->names.size ? ", " : "; the kernels start with ",
				 launch->kernel, launch->number);
	if (launch->is_chosen && account->lists)
		list_launch(account, launch);
	if (launch->differs)
		warn(account->options,
		     "launch %" PRIu64 " did not end as it did when it was captured; another "
		     "version of tracewalk or of the math library may have made it",
		     launch->number);
}

// It comes before what the program prints next.
static void note_finding(void *context, const struct tw_gpu_finding *finding)
{
	struct account *account = context;
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	findings_add(&account->findings, finding, account->options->json, &text);
	print(&text);
	fflush(stdout);
}

static size_t count_checkers(const struct options *options)
{
	size_t count = 0;
	TW_EACH (tool, &options->tools)
		count += tw_gpu_is_checker(tool->name);
	return count;
}

// `capture` holds the launches, or is NULL.
static void conclude_checks(const struct account *account, const char *capture, bool has_failed)
{
	if (account->chosen && count_checkers(account->options) &&
	    (account->findings.count || !has_failed))
		findings_conclude(&account->findings, account->options, capture);
}

static struct tw_gpu_options settings_of(struct options *options, struct account *account)
{
	size_t used = 0;
	TW_EACH (tool, &options->tools) {
		tool->words = tool->word_count ? options->knobs.items + used : NULL;
		used += tool->word_count;
	}
	return (struct tw_gpu_options){
		.size = sizeof(struct tw_gpu_options),
		.device = options->device,
		.max_instructions = options->max_instructions.value,
		.jobs = options->jobs.value,
		.tools = options->tools.items,
		.tool_count = options->tools.count,
		.output = options->output,
		.kernels = options->kernels.items,
		.kernel_count = options->kernels.count,
		.launches = options->launches.items,
		.launch_count = options->launches.count,
		.on_launch = note_launch,
		.context = account,
		.flags = options->debug ? TW_GPU_DEBUG_INFO : 0,
		.on_finding = note_finding,
	};
}

static struct tw_error *check_output(const struct options *options)
{
	const char *path = options->output;
	if (path && (!strcmp(path, "-") || is_same_file(path, options->operands.items[0])))
		return tw_error_new(
			TW_ERR_USAGE,
			"-o %s would overwrite the input or the output; name a new file "
			"for the capture",
			path);
	return NULL;
}

static void summarise(const struct account *account, const struct tw_gpu_result *result)
{
	const struct options *options = account->options;
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	if (!account->chosen && (account->seen || options->output || options->tools.count))
		warn(options, "%s%s%.*s",
		     account->seen ? "--kernel and --launch choose no launch"
				   : "the program launched no kernel",
		     options->output ? ", so no file was written" : "", (int)account->names.size,
		     account->names.size ? (const char *)account->names.data : "");
	if (options->output && account->chosen)
		tw_buffer_format(&text, "captured %" PRIu64 " launch%s in %s; ", account->chosen,
				 account->chosen == 1 ? "" : "es", options->output);
	tw_buffer_format(&text,
			 "emulated %" PRIu64 " instructions of %" PRIu64 " launch%s in %.4f s",
			 result->instructions, result->launches, result->launches == 1 ? "" : "es",
			 (double)result->running_ns / 1e9);
	tw_buffer_string(&text, "");
	if (!options->quiet && !text.failed)
		say("", (const char *)text.data);
}

// A reader that has gone, as `head` does, is no failure.
static struct tw_error *check_stdout(void)
{
	struct pollfd out = { STDOUT_FILENO, 0, 0 };
	return (fflush(stdout) || ferror(stdout)) && poll(&out, 1, 0) <= 0
		       ? tw_error_new(TW_ERR_SYSTEM, "cannot write the standard output")
		       : NULL;
}

static struct tw_error *run(struct options *options, int *status)
{
	if (!options->operands.count)
		return tw_error_new(TW_ERR_USAGE,
				    "name a program: tracewalk gpu run -- PROGRAM [ARGUMENTS]");
	TW_TRY(check_output(options));
	TW_CLEANUP(deinit_account) struct account account = { .options = options };
	struct tw_gpu_options settings = settings_of(options, &account);
	struct tw_gpu_result result;
	settings.started = outlive_signals;
	struct tw_error *error = tw_gpu_run(options->operands.items, &settings, &result);
	conclude_checks(&account, options->output, error);
	TW_TRY(error);
	TW_TRY(check_stdout());
	*status = result.status;
	summarise(&account, &result);
	return NULL;
}

static struct tw_error *replay(struct options *options, int *status)
{
	if (options->operands.count != 1)
		return tw_error_new(TW_ERR_USAGE, "name one capture: tracewalk gpu replay FILE");
	if (options->json && options->tools.count > count_checkers(options))
		return tw_error_new(TW_ERR_USAGE, "tools print their own text; leave out --json");
	TW_TRY(check_output(options));
	TW_CLEANUP(deinit_account)
	struct account account = { options, .lists = !options->tools.count || options->json };
	TW_AUTO_BUFFER struct tw_buffer header = { 0 };
	struct tw_gpu_options settings = settings_of(options, &account);
	struct tw_gpu_result result;
	settings.should_stop = has_caught_signal;
	// A second Ctrl-C ends a tool that does not return.
	catch_signal(SIGINT, (int)SA_RESETHAND);
	if (!options->output)
		catch_signal(SIGPIPE, 0);
	if (options->json)
		json_header(&header, "gpu replay");
	print(&header);
	struct tw_error *error = tw_gpu_replay(options->operands.items[0], &settings, &result);
	if (!error && options->json)
		printf("{\"type\":\"summary\",\"launches\":%" PRIu64 ",\"instructions\":%" PRIu64
		       "}\n",
		       result.launches, result.instructions);
	tw_error_keep_first(&error, check_stdout());
	if (caught_signal() == SIGPIPE) {
		tw_error_free(error);
		return NULL;
	}
	conclude_checks(&account, options->operands.items[0], error);
	TW_TRY(error);
	*status = account.chosen && !account.differing && !account.findings.count ? STATUS_DONE
										  : STATUS_NEGATIVE;
	summarise(&account, &result);
	return NULL;
}

#define TOOLS                                                                                      \
	"The tools that ship are icount, imix, ops, mem, toggle, bbltrace and simd; and these:\n"  \
	"  bounds  finds accesses outside a buffer or shared memory\n"                             \
	"  races   finds conflicting accesses that no barrier or atomic orders\n"                  \
	"  uninit  finds reads of shared memory that was never written\n"                          \
	"Tools and -o take the chosen launches, which by default are all.\n"

const struct command command_gpu_run = {
	.name = "gpu run",
	.operands = "[--] PROGRAM [ARGUMENTS]",
	.summary = "run an OpenCL program on an emulated Intel GPU",
	.details = "Intel's driver and compiler build PROGRAM's kernels, and tracewalk executes "
		   "their\n"
		   "machine code. -o captures the launches, for `tracewalk gpu replay`. Exits with "
		   "the\n"
		   "program's status, or with 125 to 127 as env does.\n\n" TOOLS "\n"
		   "  tracewalk gpu run -t icount -- ./program\n"
		   "  tracewalk gpu run -g -t bounds -t races -o run.tw -- ./program\n"
		   "  tracewalk gpu run -o run.tw --kernel blur -- ./program\n",
	.groups = GROUP_ALL | GROUP_GPU | GROUP_LAUNCHES,
	.run = run,
};

const struct command command_gpu_replay = {
	.name = "gpu replay",
	.operands = "FILE",
	.summary = "run captured GPU launches again, under tools",
	.details = "Runs the launches that `tracewalk gpu run -o FILE` captured, without the "
		   "program or\n"
		   "the driver, and lists them unless there are tools. Exits with 1 if none is "
		   "chosen, or\n"
		   "one ends otherwise than it did, or a checker finds something.\n\n" TOOLS "\n"
		   "  tracewalk gpu replay -t ./mytool.so --limit 5 -t simd run.tw\n"
		   "  tracewalk gpu replay --launch 3 -o third.tw run.tw\n",
	.groups = GROUP_ALL | GROUP_LAUNCHES | GROUP_JSON,
	.run = replay,
};
