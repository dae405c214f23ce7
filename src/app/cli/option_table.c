#include "app/cli/option_table.h"

#include "app/cli/lanes.h"
#include "base/file.h"
#include "base/number.h"

static void *field_of(struct options *options, const struct option_use *use)
{
	return (char *)options + use->row->field;
}

static struct tw_error *refuse(const struct option_use *use, const char *wanted)
{
	return tw_error_new(TW_ERR_USAGE, "%s takes %s, not '%s'", use->spelling, wanted,
			    use->value);
}

static struct tw_error *set_flag(struct options *options, const struct option_use *use)
{
	*(bool *)field_of(options, use) = true;
	return NULL;
}

static struct tw_error *set_text(struct options *options, const struct option_use *use)
{
	*(const char **)field_of(options, use) = use->value;
	return *use->value ? NULL : refuse(use, use->row->value);
}

static struct tw_error *set_count(struct options *options, const struct option_use *use)
{
	struct number_option *number = field_of(options, use);
	number->given =
		tw_count_parse(use->value, strlen(use->value), &number->value) && number->value;
	return number->given ? NULL : refuse(use, "a decimal number from 1 up");
}

static struct tw_error *set_size(struct options *options, const struct option_use *use)
{
	static const char *const units[] = { "",   "b",   "k", "kb", "kib", "m",
					     "mb", "mib", "g", "gb", "gib" };
	struct number_option *number = field_of(options, use);
	size_t digits = strspn(use->value, "0123456789,_");
	const char *unit = use->value + digits + strspn(use->value + digits, " ");
	for (unsigned i = 0; i < TW_COUNT(units); i++)
		if (!strcasecmp(unit, units[i]) &&
		    tw_count_parse(use->value, digits, &number->value) && number->value &&
		    !__builtin_mul_overflow(number->value, UINT64_C(1) << (i + 1) / 3 * 10,
					    &number->value))
			return NULL;
	return refuse(use, "a whole number of bytes, such as 500K or 64M");
}

static struct tw_error *set_thread(struct options *options, const struct option_use *use)
{
	struct option_use bare = *use;
	bare.value += *use->value == 't';
	return set_count(options, &bare);
}

static struct tw_error *set_work_item(struct options *options, const struct option_use *use)
{
	options->has_work_item = work_item_parse(use->value, options->work_item);
	return options->has_work_item ? NULL : refuse(use, "a global id, as in 17 or 17,3,0");
}

static struct tw_error *set_wide(struct options *options, const struct option_use *use)
{
	struct number_option *number = field_of(options, use);
	number->given = tw_number_parse(use->value, strlen(use->value), use->base, &number->value);
	return number->given
		       ? NULL
		       : refuse(use, use->base == 16
					     ? "a hexadecimal number (0n starts a decimal one)"
					     : "a decimal number (0x starts a hexadecimal one)");
}

static struct tw_error *set_narrow(struct options *options, const struct option_use *use)
{
	TW_TRY(set_wide(options, use));
	return ((struct number_option *)field_of(options, use))->value > UINT32_MAX
		       ? refuse(use, "a number of at most 32 bits")
		       : NULL;
}

static struct tw_error *set_seconds(struct options *options, const struct option_use *use)
{
	char *end;
	double seconds = strtod(use->value, &end);
	if (!(seconds >= 0.001 && seconds <= 86400) || (*end && strcmp(end, "s") != 0))
		return refuse(use, "a number of seconds, such as 30 or 0.5");
	*(struct number_option *)field_of(options, use) =
		(struct number_option){ (uint64_t)(seconds * 1000), true };
	return NULL;
}

// An address is hexadecimal wherever it is printed, so one that cannot be decimal is taken so; as
// is one that only then is that of a page.
static struct tw_error *set_page(struct options *options, const struct option_use *use)
{
	struct number_option *number = field_of(options, use);
	if (tw_succeeded(set_wide(options, use)) && number->value % TW_PAGE_BYTES == 0 &&
	    *use->value != '0')
		return NULL;
	struct option_use hexadecimal = *use;
	hexadecimal.base = 16;
	return set_wide(options, &hexadecimal);
}

// Several make one list.
static struct tw_error *add_symbol_path(struct options *options, const struct option_use *use)
{
	const char *known = options->symbol_path;
	TW_NEED(options->symbol_path =
			tw_arena_format(&options->arena, "%s%s%s", known ? known : "",
					known ? ";" : "", use->value));
	return NULL;
}

static struct tw_error *set_cpu(struct options *options, const struct option_use *use)
{
	struct number_option *const fields[] = { &options->family, &options->model,
						 &options->stepping };
	const char *text = use->value;
	for (size_t i = 0; i < TW_COUNT(fields); i++) {
		size_t size = strcspn(text, "/");
		fields[i]->given = tw_number_parse(text, size, use->base, &fields[i]->value) &&
				   fields[i]->value <= UINT32_MAX;
		if (!fields[i]->given)
			break;
		if (!text[size] && i)
			return NULL;
		text += size + !!text[size];
	}
	return refuse(use, "FAMILY/MODEL/STEPPING, such as 6/85/4");
}

static struct tw_error *set_image(struct options *options, const struct option_use *use)
{
	struct tw_image_option image = { use->value, TW_UNKNOWN };
	const char *at = strrchr(use->value, '@');
	if (at && !tw_is_file(use->value)) {
		// An address is hexadecimal wherever it is printed, so one that cannot be decimal
		// is taken so.
		if (!tw_number_parse(at + 1, strlen(at + 1), use->base, &image.address) &&
		    !tw_number_parse(at + 1, strlen(at + 1), 16, &image.address))
			return refuse(use, "an existing FILE, or FILE@0xADDRESS");
		TW_NEED(image.path = tw_arena_text(&options->arena, use->value,
						   (size_t)(at - use->value)));
	}
	return TW_PUSH(&options->images, image);
}

static struct tw_error *set_source_map(struct options *options, const struct option_use *use)
{
	const char *sign = strchr(use->value, '=');
	if (!sign)
		return refuse(use, "OLD=NEW");
	struct tw_source_map map = {
		tw_arena_text(&options->arena, use->value, (size_t)(sign - use->value)), sign + 1
	};
	TW_NEED(map.from);
	return TW_PUSH(&options->source_maps, map);
}

static struct tw_error *set_filter(struct options *options, const struct option_use *use)
{
	struct tw_address_filter filter = { .stops = use->row->field };
	const char *colon = strchr(use->value, ':');
	if (!colon ||
	    !tw_number_parse(use->value, (size_t)(colon - use->value), use->base, &filter.first) ||
	    !tw_number_parse(colon + 1, strlen(colon + 1), use->base, &filter.last) ||
	    filter.first > filter.last)
		return refuse(use, "0xFIRST:0xLAST");
	return TW_PUSH(&options->filters, filter);
}

static struct tw_error *set_etm(struct options *options, const struct option_use *use)
{
	return TW_PUSH(&options->etms, use->value);
}

static struct tw_error *set_script(struct options *options, const struct option_use *use)
{
	return TW_PUSH(&options->script, (struct script_step){ use->value, use->row->field });
}

static struct tw_error *set_colour(struct options *options, const struct option_use *use)
{
	static const char *const names[] = {
		[COLOUR_AUTO] = "auto", [COLOUR_ALWAYS] = "always", [COLOUR_NEVER] = "never"
	};
	for (options->colour = 0; options->colour < TW_COUNT(names); options->colour++)
		if (!strcasecmp(use->value, names[options->colour]))
			return NULL;
	options->colour = COLOUR_AUTO;
	return refuse(use, "auto, always or never");
}

static struct tw_error *set_syntax(struct options *options, const struct option_use *use)
{
	options->syntax = strcasecmp(use->value, "att") ? TW_SYNTAX_INTEL : TW_SYNTAX_ATT;
	return options->syntax == TW_SYNTAX_ATT || !strcasecmp(use->value, "intel")
		       ? NULL
		       : refuse(use, "intel or att");
}

static struct tw_error *add_text(struct options *options, const struct option_use *use)
{
	__typeof__(options->procedures) *texts = field_of(options, use);
	return use->value[strspn(use->value, " \t")] ? TW_PUSH(texts, use->value)
						     : refuse(use, use->row->value);
}

static struct tw_error *set_grouping(struct options *options, const struct option_use *use)
{
	static const struct {
		const char *name;
		enum tw_grouping grouping;
	} names[] = { { "procedure", TW_BY_PROCEDURE }, { "function", TW_BY_PROCEDURE },
		      { "symbol", TW_BY_PROCEDURE },    { "image", TW_BY_IMAGE },
		      { "dso", TW_BY_IMAGE },           { "line", TW_BY_LINE } };
	for (size_t i = 0; i < TW_COUNT(names); i++) {
		options->grouping = names[i].grouping;
		if (!strcasecmp(use->value, names[i].name))
			return NULL;
	}
	return refuse(use, "image, procedure or line");
}

static struct tw_error *set_sort(struct options *options, const struct option_use *use)
{
	options->by_inclusive = !strcasecmp(use->value, "inclusive");
	return options->by_inclusive || !strcasecmp(use->value, "self")
		       ? NULL
		       : refuse(use, "self or inclusive");
}

static struct tw_error *set_order(struct options *options, const struct option_use *use)
{
	options->measure =
		strcasecmp(use->value, "time") ? TW_MEASURE_INSTRUCTIONS : TW_MEASURE_TIME;
	options->is_sorted = options->measure || !strcasecmp(use->value, "instructions");
	return options->is_sorted || !strcasecmp(use->value, "position")
		       ? NULL
		       : refuse(use, "instructions, time or position");
}

static struct tw_error *set_grain(struct options *options, const struct option_use *use)
{
	options->by_line = !strcasecmp(use->value, "line");
	return options->by_line || !strcasecmp(use->value, "branch")
		       ? NULL
		       : refuse(use, "branch or line");
}

static struct tw_error *set_percentage(struct options *options, const struct option_use *use)
{
	char *end;
	double value = *(double *)field_of(options, use) = strtod(use->value, &end);
	return value >= 0 && value <= 100 && end > use->value && (!*end || !strcmp(end, "%"))
		       ? NULL
		       : refuse(use, "a percentage, such as 80 or 99.5");
}

static struct tw_error *set_diff(struct options *options, const struct option_use *use)
{
	(void)use;
	options->diff = (struct number_option){ options->operands.count, true };
	return NULL;
}

static struct tw_error *add_tool(struct options *options, const struct option_use *use)
{
	return *use->value ? TW_PUSH(&options->tools, (struct tw_gpu_tool){ .name = use->value })
			   : refuse(use, use->row->value);
}

static struct tw_error *add_launches(struct options *options, const struct option_use *use)
{
	for (const char *text = use->value;; text++) {
		size_t size = strcspn(text, ","), first = strcspn(text, ":-,");
		size_t last = first < size ? first + 1 : 0;
		struct tw_gpu_range range = { 0, UINT64_MAX };
		if (!tw_count_parse(text, first, &range.first) || !range.first ||
		    (last < size && !tw_count_parse(text + last, size - last, &range.last)) ||
		    range.first > range.last)
			return refuse(use, "numbers from 1 up, as in 3 or 2:5,9 or 7:");
		TW_TRY(TW_PUSH(&options->launches, range));
		if (!*(text += size))
			return NULL;
	}
}

#define FIELD(name) offsetof(struct options, name)

// clang-format off
const struct option_row option_rows[OPTION_ROW_LIMIT] = {
	{ "procedure", NULL, 'p', GROUP_ANNOTATE, "NAME", add_text, FIELD(procedures),
	  "a plain or mangled name, or any address inside it" },
	{ "source", NULL, 0, GROUP_ANNOTATE, NULL, set_flag, FIELD(source),
	  "interleave source lines, with their totals" },
	{ "source-only", NULL, 0, GROUP_ANNOTATE, NULL, set_flag, FIELD(source_only),
	  "only source lines" },
	{ "stalls", NULL, 0, GROUP_ANNOTATE, NULL, set_flag, FIELD(stalls),
	  "the instructions that took the most time, worst first" },
	{ "html", NULL, 0, GROUP_ANNOTATE, "FILE", set_text, FIELD(html),
	  "write one self-contained page" },
	{ "top", NULL, 0, GROUP_ANNOTATE, "N", set_count, FIELD(top),
	  "the N hottest procedures, or the N worst stalls" },
	{ "by", NULL, 0, GROUP_PROFILE, "WHAT", set_grouping, 0,
	  "image, procedure (the default) or line" },
	{ "sort", NULL, 0, GROUP_PROFILE, "self|inclusive", set_sort, 0,
	  "the cost that orders the rows, or that is compared" },
	{ "self", NULL, 0, GROUP_PROFILE, NULL, set_flag, FIELD(self),
	  "leave out stacks and inclusive costs, which is quicker" },
	{ "diff", NULL, 0, GROUP_PROFILE, NULL, set_diff, 0,
	  "compare two files, or those before it with those after" },
	{ "top", NULL, 0, GROUP_PROFILE, "N", set_count, FIELD(top),
	  "only the first N rows" },
	{ "event", NULL, 'e', GROUP_ANNOTATE | GROUP_PROFILE, "NAME", set_text, FIELD(event),
	  "the event to rank by (default: cycles or time)" },
	{ "profile", NULL, 0, GROUP_COUNTS, "FILE", add_text, FIELD(profiles),
	  "show FILE's samples beside the code too; may be repeated" },
	{ "depth", NULL, 0, GROUP_CALLS, "N", set_count, FIELD(depth),
	  "how deep the tree goes (default: 12)" },
	{ "sort", NULL, 0, GROUP_CALLS, "WHAT", set_order, 0,
	  "instructions, time, or position (the default)" },
	{ "top", NULL, 0, GROUP_CALLS, "N", set_count, FIELD(top),
	  "only N calls (if sorted, 20), or N callees of each" },
	{ "all", NULL, 0, GROUP_CALLS, NULL, set_flag, FIELD(all),
	  "every call, or the whole depth" },
	{ "all", NULL, 0, GROUP_DIFF, NULL, set_flag, FIELD(all),
	  "every divergence, and not just the first" },
	{ "by", NULL, 0, GROUP_PAIR, "branch|line", set_grain, 0,
	  "lines can be compared between different builds" },
	{ "only", NULL, 0, GROUP_CHOICE, "PATTERN", add_text, FIELD(only),
	  "only this image, file or function; may have * and be repeated" },
	{ "skip", NULL, 0, GROUP_CHOICE, "PATTERN", add_text, FIELD(skip),
	  "leave out that image, file or function" },
	{ "everything", NULL, 0, GROUP_PAIR, NULL, set_flag, FIELD(everything),
	  "compare the loader, allocator, string routines and kernel too" },
	{ "call", NULL, 0, GROUP_DIFF, "FUNCTION@N", set_text, FIELD(call),
	  "a call as `calls` numbers them; or FUNCTION@max" },
	{ "against", NULL, 0, GROUP_DIFF, "CALL", set_text, FIELD(against),
	  "median (the default), min, p90, N or FUNCTION@N" },
	{ "sort", NULL, 0, GROUP_DIFF, "WHAT", set_order, 0,
	  "rank calls and rows by instructions (the default) or time" },
	{ "top", NULL, 0, GROUP_DIFF, "N", set_count, FIELD(top),
	  "N functions and lines (default: 10)" },
	{ "not", NULL, 0, GROUP_WHY, "LOCATION", set_text, FIELD(not_at),
	  "find what turned away from this line or function" },
	{ "missing", NULL, 0, GROUP_COVER, NULL, set_flag, FIELD(missing),
	  "list the lines that did not run" },
	{ "lcov", NULL, 0, GROUP_COVER, NULL, set_flag, FIELD(lcov),
	  "write lcov's format, as -o FILE.info does" },
	{ "fail-under", NULL, 0, GROUP_COVER, "PERCENT", set_percentage, FIELD(fail_under),
	  "exit with 1 if a smaller share of lines ran" },
	{ "first", NULL, 0, GROUP_LIST, "N", set_count, FIELD(first),
	  "the first N instructions" },
	{ "last", NULL, 0, GROUP_LIST, "N", set_count, FIELD(last),
	  "the last N instructions" },
	{ "range", NULL, 0, GROUP_LIST, "A:B", set_text, FIELD(range),
	  "instructions A through B" },
	{ "from", NULL, 0, GROUP_FROM, "POS", set_text, FIELD(from),
	  "start at 1234, t2:1234, 50%, 1.5ms, parse@3, a.c:74@-1" },
	{ "to", NULL, 0, GROUP_TO, "POS", set_text, FIELD(to),
	  "stop at that position" },
	{ "source", "/src", 0, GROUP_LIST, NULL, set_flag, FIELD(source),
	  "interleave source lines" },
	{ "source-only", "/srconly", 0, GROUP_LIST, NULL, set_flag, FIELD(source_only),
	  "only source lines; a single number counts them" },
	{ "symbols", "/symbols", 0, GROUP_LIST, NULL, set_flag, FIELD(symbols),
	  "name code that has no symbol by the nearest export" },
	{ "timestamps", "/timestamps", 0, GROUP_LIST | GROUP_PACKETS, NULL, set_flag, FIELD(timestamps),
	  "show seconds, or time stamp counts if the rate is unknown" },
	{ "events", NULL, 0, GROUP_LIST, NULL, set_flag, FIELD(events),
	  "show interrupts, PTWRITE, power and other events" },
	{ "fold", NULL, 0, GROUP_LIST, NULL, set_flag, FIELD(fold),
	  "collapse rounds of a loop that repeat the one before" },
	{ "addresses", NULL, 0, GROUP_LIST, NULL, set_flag, FIELD(addresses),
	  "one hexadecimal address a line, and nothing else" },
	{ "syntax", NULL, 0, GROUP_TRACE, "intel|att", set_syntax, 0,
	  "how instructions are spelled" },
	{ "info", "/info", 0, GROUP_LIST, NULL, set_flag, FIELD(info),
	  "do what the info command does" },
	{ "summary", NULL, 0, GROUP_PACKETS, NULL, set_flag, FIELD(summary),
	  "only count the packets of each kind" },
	{ "write", NULL, 0, GROUP_FIND, "MEMORY", set_text, FIELD(written),
	  "find writes to an address, a variable or out[17]" },
	{ "nan", NULL, 0, GROUP_FIND, NULL, set_flag, FIELD(not_finite),
	  "find a GPU's arithmetic that gives a NaN or an infinity" },
	{ "count", NULL, 0, GROUP_FIND, NULL, set_flag, FIELD(count),
	  "only count the visits" },
	{ "first", NULL, 0, GROUP_FIND, NULL, set_flag, FIELD(only_first),
	  "only each thread's first visit, or the first write or NaN" },
	{ "last", NULL, 0, GROUP_FIND, NULL, set_flag, FIELD(only_last),
	  "only each thread's last visit, or the last write or NaN" },
	{ "ex", "-ex", 0, GROUP_SCRIPT, "COMMAND", set_script, false,
	  "run a command of the prompt first; may be repeated" },
	{ "command", NULL, 'x', GROUP_SCRIPT, "FILE", set_script, true,
	  "run the commands in FILE first" },
	{ "batch", "-batch", 0, GROUP_BATCH, NULL, set_flag, FIELD(batch),
	  "then exit, with 2 if any command failed" },
	{ "engine", NULL, 0, GROUP_RECORD, "NAME", set_text, FIELD(engine),
	  "hardware, translate, step or qemu (default: the first that fits)" },
	{ "last", NULL, 0, GROUP_RECORD, "SIZE", set_size, FIELD(last_bytes),
	  "keep only the end: this much flow, such as 64M" },
	{ "start-at", NULL, 0, GROUP_RECORD, "FUNCTION", set_text, FIELD(start_at),
	  "begin at its first entry" },
	{ "stop-at", NULL, 0, GROUP_RECORD, "FUNCTION", set_text, FIELD(stop_at),
	  "end before its next entry, and let the program run on" },
	{ "no-children", NULL, 0, GROUP_RECORD, NULL, set_flag, FIELD(no_children),
	  "leave child processes unrecorded" },
	{ "no-exec", NULL, 0, GROUP_RECORD, NULL, set_flag, FIELD(no_exec),
	  "leave a process once it becomes another program" },
	{ "pid", NULL, 'p', GROUP_RECORD, "PID", set_count, FIELD(pid),
	  "step a running process until Ctrl-C, and leave it running" },
	{ "device", NULL, 0, GROUP_GPU, "NAME", set_text, FIELD(device),
	  "tgllp (Tiger Lake, the default), skl (Skylake) or acm-g10 (Arc)" },
	{ "debug", NULL, 'g', GROUP_GPU, NULL, set_flag, FIELD(debug),
	  "have the compiler give the kernels source lines" },
	{ "tool", NULL, 't', GROUP_LAUNCHES, "TOOL", add_tool, 0,
	  "a tool's name or path, then its --knobs; may be repeated" },
	{ "kernel", NULL, 0, GROUP_LAUNCHES, "NAME", add_text, FIELD(kernels),
	  "choose only this kernel; may have * and be repeated" },
	{ "launch", NULL, 0, GROUP_LAUNCHES, "N", add_launches, 0,
	  "choose only these launches: 3, or 2:5,9" },
	{ "jobs", NULL, 'j', GROUP_LAUNCHES, "N", set_count, FIELD(jobs),
	  "run work-groups on N threads (default: one a processor)" },
	{ "max-instructions", NULL, 0, GROUP_LAUNCHES, "N", set_count, FIELD(max_instructions),
	  "stop at a launch that executes more" },
	{ "format", NULL, 0, GROUP_EXPORT, "NAME", set_text, FIELD(format),
	  "one of those above" },
	{ "min-instructions", NULL, 0, GROUP_EXPORT, "N", set_count, FIELD(min_instructions),
	  "perfetto: leave out shorter calls" },
	{ "binary", NULL, 0, GROUP_EXPORT, "NAME", set_text, FIELD(binary),
	  "bolt, llvm: the image to profile (default: the program)" },
	{ "listen", NULL, 0, GROUP_SERVER, "[HOST:]PORT", set_text, FIELD(listen),
	  "wait for gdb on loopback, or at HOST; 0 takes a free port" },
	{ "debugger", NULL, 0, GROUP_DEBUGGER, "PROGRAM", set_text, FIELD(debugger),
	  "the gdb to start (default: gdb, or gdb-multiarch)" },
	{ "thread", NULL, 0, GROUP_THREAD | GROUP_OUTPUT, "N", set_thread, FIELD(thread),
	  "thread N, as info numbers them" },
	{ "work-item", NULL, 0, GROUP_THREAD | GROUP_OUTPUT, "X,Y,Z", set_work_item, 0,
	  "the thread, and the lane, of that work-item of a GPU" },
	{ "launch", NULL, 0, GROUP_THREAD | GROUP_OUTPUT, "N", set_count, FIELD(launch),
	  "its launch (default: the first that has it)" },
	{ "sysroot", NULL, 0, GROUP_TRACE, "DIR", set_text, FIELD(sysroot),
	  "look for images and debug files under DIR" },
	{ "image", NULL, 0, GROUP_TRACE, "FILE[@ADDR]", set_image, 0,
	  "take code from FILE, mapped at ADDR; or from a dump" },
	{ "symbol-path", NULL, 0, GROUP_TRACE, "DIR", add_symbol_path, 0,
	  "look for PDBs and Windows images in DIR, or its store" },
	{ "source-map", NULL, 0, GROUP_TRACE, "OLD=NEW", set_source_map, 0,
	  "read sources that were under OLD from NEW" },
	{ "jobs", NULL, 'j', GROUP_TRACE, "N", set_count, FIELD(jobs),
	  "decode on N threads (default: one a processor)" },
	{ "no-cache", NULL, 0, GROUP_TRACE, NULL, set_flag, FIELD(no_cache),
	  "neither read nor write the cached index" },
	{ "strict", NULL, 0, GROUP_TRACE, NULL, set_flag, FIELD(strict),
	  "exit with 4 if there are gaps or missing images" },
	{ "cpu", NULL, 0, GROUP_PROCESSOR, "F/M/S", set_cpu, 0,
	  "the processor, which decides the errata" },
	{ "family", "/family", 0, GROUP_PROCESSOR, "N", set_narrow, FIELD(family),
	  "its family alone" },
	{ "model", "/model", 0, GROUP_PROCESSOR, "N", set_narrow, FIELD(model),
	  "its model alone" },
	{ "stepping", "/stepping", 0, GROUP_PROCESSOR, "N", set_narrow, FIELD(stepping),
	  "its stepping alone" },
	{ "cpuid-0x15-eax", "/cpuid_0x15_eax", 0, GROUP_PROCESSOR, "N", set_narrow, FIELD(cpuid_0x15_eax),
	  "EAX of CPUID leaf 0x15, for MTC packets" },
	{ "cpuid-0x15-ebx", "/cpuid_0x15_ebx", 0, GROUP_PROCESSOR, "N", set_narrow, FIELD(cpuid_0x15_ebx),
	  "EBX of the same; give both or neither" },
	{ "mtc-freq", NULL, 0, GROUP_PROCESSOR, "N", set_narrow, FIELD(mtc_freq),
	  "IA32_RTIT_CTL.MTCFreq, for MTC packets" },
	{ "nom-freq", "/nom_freq", 0, GROUP_PROCESSOR, "N", set_narrow, FIELD(nom_freq),
	  "the ratio in MSR_PLATFORM_INFO[15:8], for CYC packets" },
	{ "filter", NULL, 0, GROUP_PROCESSOR, "FIRST:LAST", set_filter, false,
	  "an address range that tracing was limited to" },
	{ "stop-filter", NULL, 0, GROUP_PROCESSOR, "FIRST:LAST", set_filter, true,
	  "an address range that stopped tracing" },
	{ "etm", NULL, 0, GROUP_PROCESSOR, "TYPE,REG=N,...", set_etm, 0,
	  "FILE is a raw CoreSight buffer of this trace unit" },
	{ "offline", "/offline", 0, GROUP_RING, NULL, set_flag, FIELD(offline),
	  "FILE is a dump, or raw memory, that holds a ring buffer" },
	{ "output-base", "/output_base", 0, GROUP_RING, "N", set_wide, FIELD(output_base),
	  "MSR 0x560: where the buffer or its table is" },
	{ "output-mask", "/output_mask", 0, GROUP_RING, "N", set_wide, FIELD(output_mask),
	  "MSR 0x561: its size and write position" },
	{ "topa", "/topa", 0, GROUP_RING, NULL, set_flag, FIELD(topa),
	  "the buffer is a table of regions, not a single range" },
	{ "cr3", NULL, 0, GROUP_RING, "ADDR", set_page, FIELD(cr3),
	  "the page table that maps the code in physical memory" },
	{ "page-levels", NULL, 0, GROUP_RING, "4|5", set_count, FIELD(page_levels),
	  "its depth (default: the dump's, or 4)" },
	{ "target", NULL, 0, GROUP_TARGET, "HOST:PORT", set_text, FIELD(target),
	  "download from a gdbserver or stub; -o saves a .tw" },
	{ "timeout", NULL, 0, GROUP_TARGET, "SECONDS", set_seconds, FIELD(timeout_ms),
	  "how long it may take over one reply (default: 10)" },
	{ "json", NULL, 0, GROUP_OUTPUT | GROUP_JSON, NULL, set_flag, FIELD(json),
	  "print JSON" },
	{ "color", NULL, 0, GROUP_ALL, "WHEN", set_colour, 0,
	  "auto, always or never" },
	{ "no-pager", NULL, 0, GROUP_ALL, NULL, set_flag, FIELD(no_pager),
	  "do not page the output" },
	{ "output", NULL, 'o', GROUP_ALL, "FILE", set_text, FIELD(output),
	  "write to FILE" },
	{ "quiet", NULL, 'q', GROUP_ALL, NULL, set_flag, FIELD(quiet),
	  "no warnings and no progress" },
	{ "help", NULL, 'h', GROUP_ALL | GROUP_HELP, NULL, set_flag, FIELD(help),
	  "show this text" },
};
// clang-format on
