// The commands, and what they share.
#ifndef TW_CLI_COMMAND_H
#define TW_CLI_COMMAND_H

#include "app/cli/output.h"

enum exit_status {
	STATUS_DONE = 0,
	STATUS_NEGATIVE = 1,
	STATUS_USAGE = 2,
	STATUS_FAILED = 3,
	STATUS_INCOMPLETE = 4,
	// A command that runs a program has these, as env(1) does.
	STATUS_OWN_FAILURE = 125,
	STATUS_CANNOT_RUN = 126,
	STATUS_NO_PROGRAM = 127,
	STATUS_INTERRUPTED = 130,
};

struct command {
	const char *name, *alias;
	const char *operands, *summary;
	// Further lines of help.
	const char *details;
	// Any of enum option_group.
	unsigned groups;
	// `status` starts as STATUS_DONE, and counts only if there is no error.
	struct tw_error *(*run)(struct options *options, int *status);
};

extern const struct command command_record, command_doctor, command_gpu_run, command_gpu_replay,
	command_info, command_list, command_packets, command_replay, command_view, command_stack,
	command_find, command_annotate, command_profile, command_export, command_pack,
	command_gdbserver, command_gdb, command_dap, command_calls, command_cover, command_diff,
	command_why;

// In the order of help, up to a NULL.
extern const struct command *const commands[];

#define FIRST_STEPS                                                                                \
	"  tracewalk record -o run.tw -- ./program    or: perf record -e intel_pt//u ./program\n"  \
	"  tracewalk list run.tw --source -12         the last twelve instructions\n"              \
	"  tracewalk view run.tw                      walk it, forwards and backwards\n"           \
	"  tracewalk annotate ./program run.tw        what its hottest code cost\n"

TW_DEFINE_AUTO(tw_trace);
TW_DEFINE_AUTO(tw_walk);
TW_DEFINE_AUTO(tw_cursor);
TW_DEFINE_AUTO(tw_sites);

// One line on the standard error, escaped.
void say(const char *kind, const char *text);
// The same, unless the options ask for quiet.
TW_PRINTF(2, 3) void warn(const struct options *options, const char *format, ...);

bool is_same_file(const char *one, const char *other);

// A bar on the standard error, which appears once work has taken a while.
struct progress {
	uint64_t next_draw_ns;
	bool is_shown;
};

// Gives the function to be called with `progress`, or NULL if no bar is wanted.
tw_progress_fn *progress_start(struct progress *progress, const struct options *options);
void progress_clear(struct progress *progress);

struct tw_error *check_reading_options(const struct options *options);
// They point into `options`.
struct tw_open_options reading_options(const struct options *options);

// Opens the file that is the only operand, shows progress and warnings, and applies --strict.
// `flags` are any of enum tw_open_flags.
struct tw_error *open_trace(const struct options *options, uint32_t flags, int *status,
			    struct tw_trace **out);
// The two halves of that, for a command that shows progress in its own way.
struct tw_error *open_trace_quietly(const struct options *options, uint32_t flags,
				    tw_progress_fn *progress, void *context, struct tw_trace **out);
void report_opening(const struct options *options, const struct tw_trace *trace, int *status);
// Refuses a file that has only samples.
struct tw_error *require_flow(const struct options *options, const struct tw_trace *trace);
// The thread that --thread or --work-item names; NULL if neither was given.
struct tw_error *find_chosen_thread(const struct options *options, const struct tw_trace *trace,
				    const struct tw_thread_info **out);

// The thread that --thread names, or else the first that has instructions.
struct tw_error *find_first_thread(const struct options *options, struct tw_trace *trace,
				   tw_thread_id *out);
// A cursor in that thread at `position`, which may be NULL.
struct tw_error *open_cursor(const struct options *options, struct tw_trace *trace,
			     const char *position, struct tw_cursor **out);
// Makes a name or position that the trace does not have an error of usage.
struct tw_error *blame_usage(struct tw_error *error);

// What `info` prints. `chosen` is the only thread to show, or NULL.
void info_add(const struct options *options, struct tw_trace *trace,
	      const struct tw_thread_info *chosen, struct output *output);

#endif
