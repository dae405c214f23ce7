#include "app/ask/places.h"

#define KINDS 3

TW_DEFINE_AUTO(tw_coverage);

// By enum tw_covered_kind.
struct tally {
	uint64_t found[KINDS], hit[KINDS], unknown[KINDS];
};

static const char *const kind_names[] = { "lines", "branches", "functions" };

// The items of one file.
struct part {
	const struct tw_coverage *coverage;
	const char *file;
	size_t first, end;
	struct tally tally;
};

#define EACH_ITEM(item, part)                                                                      \
	for (const struct tw_covered *(item) = tw_coverage_item((part)->coverage, (part)->first),  \
				     *end_ = (item) + (part)->end - (part)->first;                 \
	     (item) < end_; (item)++)

static void count_item(struct tally *tally, const struct tw_covered *item)
{
	tally->found[item->kind]++;
	tally->hit[item->kind] += !!item->count;
	tally->unknown[item->kind] += item->is_unknown;
}

// False after the last.
static bool next_part(struct part *part, struct tally *total)
{
	const struct tw_covered *item = tw_coverage_item(part->coverage, part->end);
	*part = (struct part){ part->coverage, item ? item->file : NULL, part->end,
			       .end = part->end };
	for (; item && item->file == part->file;
	     item = tw_coverage_item(part->coverage, ++part->end)) {
		count_item(&part->tally, item);
		count_item(total, item);
	}
	return part->file;
}

// It is rounded down, so that 100% means all.
static double percent(uint64_t part, uint64_t whole)
{
	uint64_t per_mille = part * 1000 / TW_MAX(whole, 1);
	return (double)per_mille / 10;
}

static void add_tally(struct tw_buffer *out, const struct tally *tally)
{
	for (unsigned kind = 0; kind < KINDS; kind++) {
		char ratio[48];
		snprintf(ratio, sizeof ratio, "%" PRIu64 "/%" PRIu64, tally->hit[kind],
			 tally->found[kind]);
		if (tally->found[kind])
			tw_buffer_format(out, "%13s %5.1f%%", ratio,
					 percent(tally->hit[kind], tally->found[kind]));
		else
			tw_buffer_format(out, "%20s", "-");
	}
	tw_buffer_text(out, "  ");
}

// Ranges of lines that have no code that ran.
static void add_missing(struct tw_buffer *out, const struct part *part, bool is_unknown)
{
	const char *lead = is_unknown ? "    unknown: " : "    not run: ";
	uint32_t first = 0;
	EACH_ITEM (item, part) {
		if (item->kind != TW_COVERED_LINE || item->count || item->is_unknown != is_unknown)
			continue;
		first = first ? first : item->line;
		if (item + 1 < end_ && !item[1].kind && !item[1].count &&
		    item[1].is_unknown == is_unknown)
			continue;
		tw_buffer_format(out, first == item->line ? "%s%" PRIu32 : "%s%" PRIu32 "-%" PRIu32,
				 lead, first, item->line);
		lead = ", ";
		first = 0;
	}
	tw_buffer_text(out, *lead == ',' ? "\n" : "");
}

static void json_tally(struct tw_buffer *out, const struct tally *tally)
{
	for (unsigned kind = 0; kind < KINDS; kind++)
		tw_buffer_format(out,
				 ",\"%s\":{\"found\":%" PRIu64 ",\"hit\":%" PRIu64
				 ",\"unknown\":%" PRIu64 "}",
				 kind_names[kind], tally->found[kind], tally->hit[kind],
				 tally->unknown[kind]);
	tw_buffer_text(out, "}\n");
}

static void add_json(struct tw_buffer *out, const struct part *part)
{
	static const char *const types[] = { "line", "branch", "function" };
	EACH_ITEM (item, part) {
		tw_buffer_format(out, "{\"type\":\"%s\"", types[item->kind]);
		json_text(out, "file", tw_base_name(item->file));
		json_text(out, "path", item->file);
		json_number(out, "line", item->line);
		if (item->function)
			json_text(out, "function", item->function);
		if (item->kind == TW_COVERED_BRANCH)
			tw_buffer_format(out, ",\"branch\":%" PRIu32 ",\"taken\":%s", item->way / 2,
					 item->way % 2 ? "true" : "false");
		json_number(out, "count", item->is_unknown ? TW_UNKNOWN : item->count);
		tw_buffer_text(out, "}\n");
	}
	tw_buffer_text(out, "{\"type\":\"file\"");
	json_text(out, "file", tw_base_name(part->file));
	json_text(out, "path", part->file);
	json_tally(out, &part->tally);
}

// lcov 1 ends a name at a comma.
static void add_lcov_name(struct tw_buffer *out, const char *name)
{
	size_t start = out->size;
	escape_text(out, name);
	for (size_t i = start; i < out->size; i++)
		out->data[i] = out->data[i] == ',' ? ';' : out->data[i];
	tw_buffer_text(out, "\n");
}

// lcov has no word for unknown, so such items are left out.
static void add_lcov(struct tw_buffer *out, const struct part *part)
{
	static const char *const totals[] = { "L", "BR", "FN" };
	uint32_t line = 0, way = 0;
	tw_buffer_text(out, "TN:\nSF:");
	escape_text(out, part->file);
	tw_buffer_text(out, "\n");
	EACH_ITEM (item, part) {
		way = item->line == line ? way + 1 : 0;
		line = item->kind == TW_COVERED_BRANCH ? item->line : 0;
		if (item->is_unknown)
			continue;
		if (item->kind == TW_COVERED_LINE) {
			tw_buffer_format(out, "DA:%" PRIu32 ",%" PRIu64 "\n", item->line,
					 item->count);
		} else if (item->kind == TW_COVERED_BRANCH) {
			tw_buffer_format(out, "BRDA:%" PRIu32 ",0,%" PRIu32 ",", item->line, way);
			tw_buffer_format(out, item->was_reached ? "%" PRIu64 "\n" : "-\n",
					 item->count);
		} else {
			tw_buffer_format(out, "FN:%" PRIu32 ",", item->line);
			add_lcov_name(out, item->function);
			tw_buffer_format(out, "FNDA:%" PRIu64 ",", item->count);
			add_lcov_name(out, item->function);
		}
	}
	for (unsigned kind = 0; kind < KINDS; kind++)
		tw_buffer_format(out, "%sF:%" PRIu64 "\n%sH:%" PRIu64 "\n", totals[kind],
				 part->tally.found[kind] - part->tally.unknown[kind], totals[kind],
				 part->tally.hit[kind]);
	tw_buffer_text(out, "end_of_record\n");
}

static struct tw_error *report(const struct options *options, const struct tw_coverage *coverage,
			       bool is_lcov, struct tally *total)
{
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	struct tw_buffer *out = &output.buffer;
	TW_TRY(output_init(&output, options));
	if (options->json)
		json_header(out, "cover");
	else if (!is_lcov)
		tw_buffer_format(out, "%s%20s%20s%20s  file%s\n",
				 output_style(&output, STYLE_HEADING), kind_names[0], kind_names[1],
				 kind_names[2], output_style(&output, STYLE_PLAIN));
	for (struct part part = { .coverage = coverage }; next_part(&part, total);) {
		if (options->json || is_lcov) {
			(is_lcov ? add_lcov : add_json)(out, &part);
		} else {
			add_tally(out, &part.tally);
			escape_text(out, part.file);
			tw_buffer_text(out, "\n");
			for (int is_unknown = 0; is_unknown < 2 && options->missing; is_unknown++)
				add_missing(out, &part, is_unknown);
		}
		TW_TRY(output_drain(&output));
	}
	if (options->json) {
		tw_buffer_text(out, "{\"type\":\"summary\"");
		json_tally(out, total);
	} else if (!is_lcov) {
		add_tally(out, total);
		tw_buffer_text(out, "total\n");
		if (total->unknown[0] + total->unknown[1] + total->unknown[2])
			tw_buffer_format(out,
					 "Unknown, since a gap may hide them: %" PRIu64
					 " lines, %" PRIu64 " branches and %" PRIu64
					 " functions.\n",
					 total->unknown[0], total->unknown[1], total->unknown[2]);
	}
	return output_finish(&output);
}

static void judge(const struct options *options, const struct tally *total, int *status)
{
	double wanted = options->fail_under * (double)total->found[0] / 100;
	char text[128];
	if ((double)total->hit[0] >= wanted)
		return;
	bool may_pass = (double)(total->hit[0] + total->unknown[0]) >= wanted;
	snprintf(text, sizeof text, "%.1f%% of lines %s, which is under %g%%",
		 percent(total->hit[0], total->found[0]),
		 may_pass ? "are known to have run" : "ran", options->fail_under);
	if (!options->quiet)
		say("", text);
	*status = may_pass ? STATUS_INCOMPLETE : STATUS_NEGATIVE;
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_AUTO(tw_coverage) struct tw_coverage *coverage = NULL;
	struct tw_choice choice = choice_of(options);
	struct tally total = { 0 };
	bool is_lcov = options->lcov || (options->output && !options->json &&
					 (tw_ends_with(options->output, ".info") ||
					  tw_ends_with(options->output, ".lcov")));
	if (is_lcov && options->json)
		return tw_error_new(TW_ERR_USAGE, "give --lcov or --json, not both");
	TW_TRY(tw_coverage_open(&choice, &coverage));
	for (size_t i = 0; i < TW_MAX(options->operands.count, 1); i++) {
		TW_CLEANUP(subject_deinit) struct subject subject = { 0 };
		TW_TRY(subject_init(&subject, options, i, status));
		TW_TRY(task_end(&subject.task,
				tw_coverage_add(coverage, subject.trace, &subject.task.excerpt)));
	}
	if (!tw_coverage_item(coverage, 0))
		return choice.only_count || choice.skip_count
			       ? tw_error_new(
					 TW_ERR_USAGE,
					 "--only and --skip leave no code with line information")
			       : tw_error_new(
					 TW_ERR_NOT_FOUND,
					 "no code has line information; build it with -g, install "
					 "its debug files, or choose a library with --only");
	TW_TRY(report(options, coverage, is_lcov, &total));
	if (is_lcov && total.unknown[0])
		warn(options,
		     "a gap may hide %" PRIu64 " lines, which are left out; so lcov's percentages "
		     "are too high",
		     total.unknown[0]);
	judge(options, &total, status);
	return NULL;
}

const struct command command_cover = {
	.name = "cover",
	.operands = "FILE...",
	.summary = "show which lines, branches and functions ran",
	.details = "Merges any number of runs of programs that were built with -g. The libraries "
		   "under\n/lib and /usr/lib are left out, unless --only takes them.\n\n"
		   "  tracewalk cover *.tw --missing --fail-under 80\n"
		   "  tracewalk cover *.tw --skip tests/ -o run.info && genhtml run.info -o html\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_FROM | GROUP_TO | GROUP_CHOICE | GROUP_COVER,
	.run = run,
};
