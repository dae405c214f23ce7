// The command line.
#ifndef TW_CLI_OPTIONS_H
#define TW_CLI_OPTIONS_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/vec.h"
#include <tracewalk/tracewalk.h>

// A command accepts the options of some groups.
enum option_group {
	GROUP_ALL = 1 << 0,
	GROUP_OUTPUT = 1 << 1,
	GROUP_TRACE = 1 << 2,
	GROUP_PROCESSOR = 1 << 3,
	GROUP_RING = 1 << 4,
	GROUP_LIST = 1 << 5,
	GROUP_PACKETS = 1 << 6,
	GROUP_RECORD = 1 << 7,
	GROUP_EXPORT = 1 << 8,
	GROUP_FROM = 1 << 9,
	GROUP_TO = 1 << 10,
	GROUP_FIND = 1 << 11,
	GROUP_SCRIPT = 1 << 12,
	GROUP_BATCH = 1 << 13,
	GROUP_THREAD = 1 << 14,
	GROUP_ANNOTATE = 1 << 15,
	GROUP_PROFILE = 1 << 16,
	GROUP_COUNTS = 1 << 17,
	GROUP_GPU = 1 << 18,
	GROUP_LAUNCHES = 1 << 19,
	GROUP_JSON = 1 << 20,
	GROUP_TARGET = 1 << 21,
	GROUP_SERVER = 1 << 22,
	GROUP_DEBUGGER = 1 << 23,
	GROUP_CALLS = 1 << 24,
	GROUP_COVER = 1 << 25,
	GROUP_DIFF = 1 << 26,
	GROUP_PAIR = 1 << 27,
	GROUP_CHOICE = 1 << 28,
	GROUP_WHY = 1 << 29,
	// For a command that takes nothing else.
	GROUP_HELP = 1 << 30,
	GROUP_ASKING =
		GROUP_CALLS | GROUP_COVER | GROUP_DIFF | GROUP_PAIR | GROUP_CHOICE | GROUP_WHY,
	// The commands that run a program.
	GROUP_RUNNING = GROUP_RECORD | GROUP_GPU,
	GROUP_READING = GROUP_ALL | GROUP_TRACE | GROUP_PROCESSOR | GROUP_RING,
};

enum colour_choice {
	COLOUR_AUTO,
	COLOUR_ALWAYS,
	COLOUR_NEVER,
};

struct number_option {
	uint64_t value;
	bool given;
};

// A command for the prompt, or the name of a file of them.
struct script_step {
	const char *text;
	bool is_file;
};

struct options {
	bool help, quiet, json, no_pager, strict, no_cache;
	bool info, source, source_only, symbols, timestamps, addresses, events, summary;
	bool offline, topa, batch, count, only_first, only_last, stalls, self, by_inclusive;
	bool no_children, no_exec, debug;
	bool fold, all, by_line, everything, is_sorted, lcov, missing, has_work_item, not_finite;
	enum tw_measure measure;
	enum tw_grouping grouping;
	enum colour_choice colour;
	enum tw_syntax syntax;
	const char *call, *against, *not_at;
	struct number_option depth;
	double fail_under;
	const char *start_at, *stop_at, *binary, *listen, *debugger;
	struct number_option min_instructions;
	struct number_option pid, last_bytes;
	const char *output, *sysroot, *engine, *format, *from, *to, *range, *html, *event, *device;
	uint64_t work_item[3];
	const char *written;
	struct number_option thread, launch, jobs, first, last, top, max_instructions;
	// How many operands come before it.
	struct number_option diff;
	struct number_option family, model, stepping;
	struct number_option cpuid_0x15_eax, cpuid_0x15_ebx, nom_freq, mtc_freq;
	struct number_option output_base, output_mask, cr3, page_levels, timeout_ms;
	const char *symbol_path, *target;
	// What -o named, if that is for the download from a target.
	const char *download;
	// Nothing from here on is inherited.
	TW_VEC(struct tw_image_option) images;
	TW_VEC(struct tw_source_map) source_maps;
	TW_VEC(struct tw_address_filter) filters;
	TW_VEC(struct script_step) script;
	TW_VEC(const char *) procedures, profiles, kernels, etms, only, skip;
	TW_VEC(struct tw_gpu_range) launches;
	// Their `words` are not set: `knobs` has those of all, in order.
	TW_VEC(struct tw_gpu_tool) tools;
	TW_VEC(const char *) knobs;
	// The words that are no options, followed by a NULL that is not counted.
	TW_VEC(char *) operands;
	// Those of the options that were given.
	unsigned groups_used;
	struct tw_arena arena;
};

static inline bool chooses_thread(const struct options *options)
{
	return options->thread.given || options->has_work_item || options->launch.given;
}

static inline void forget_thread(struct options *options)
{
	options->thread = options->launch = (struct number_option){ 0 };
	options->has_work_item = false;
}

// `argv[0]` is the command's name. With GROUP_RUNNING, options end at the first operand.
struct tw_error *options_parse(struct options *options, unsigned groups, int argc, char **argv);
// A start for parsing more: the settings of `given`, without its lists, range, thread and output.
struct options options_inherit(const struct options *given);
void options_deinit(struct options *options);

void options_describe(unsigned groups, struct tw_buffer *out);
// Ends the row that began at `start` with its help at `column`, on the next line if need be.
void end_help_row(struct tw_buffer *out, size_t start, size_t column, const char *help);

#endif
