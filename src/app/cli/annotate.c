#include "app/cli/escape.h"
#include "app/cli/row_format.h"
#include "app/report/annotated.h"
#include "app/report/ranking.h"
#include "base/spawn.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>

// How many of the hottest procedures are taken, unless --top says.
#define LISTED_PROCEDURES 5
#define PAGED_PROCEDURES 30
#define STALLED_PROCEDURES 50
// A listing leaves out those below this share, after the first.
#define LEAST_LISTED_SHARE 0.01

typedef TW_VEC(const struct tw_procedure *) procedure_list;

struct job {
	struct gathering gathering;
	procedure_list chosen, candidates;
	annotation_list annotations;
	bool failed;
};

static void deinit_job(struct job *job)
{
	TW_EACH (annotation, &job->annotations)
		tw_annotation_close(*annotation);
	free(job->annotations.items);
	free(job->chosen.items);
	free(job->candidates.items);
	gathering_deinit(&job->gathering);
}

// An ELF file other than a core, or a Windows image.
static bool is_image_file(const char *path)
{
	Elf32_Ehdr header;
	TW_AUTO_CLOSE int fd = tw_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	return fd >= 0 && read(fd, &header, sizeof header) == sizeof header &&
	       ((!memcmp(&header, ELFMAG, SELFMAG) && header.e_type != ET_CORE) ||
		!memcmp(&header, "MZ", 2));
}

// The image is usually the first operand, but may be any, or left out. A word that names no file
// may be a program on the PATH, whose path then goes to `found`.
static const char *take_image(struct options *options, char found[PATH_MAX])
{
	char **words = options->operands.items;
	for (size_t i = 0; i < (options->offline ? 1 : options->operands.count); i++) {
		const char *word = words[i];
		if (access(word, F_OK) && tw_succeeded(tw_program_find(word, found)))
			word = found;
		if (!is_image_file(word))
			continue;
		memmove(words + i, words + i + 1, (options->operands.count-- - i) * sizeof *words);
		return word;
	}
	return NULL;
}

static void add_candidate(void *context, const struct tw_procedure *procedure)
{
	struct job *job = context;
	job->failed |= !tw_succeeded(TW_PUSH(&job->candidates, procedure));
}

static struct tw_error *list_candidates(const struct job *job, const char *name)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	tw_buffer_text(&text, "tracewalk: '");
	escape_text(&text, name);
	tw_buffer_format(&text,
			 "' is ambiguous; give -p the address of one of these %zu procedures:\n",
			 job->candidates.count);
	TW_EACH (each, &job->candidates) {
		struct tw_location location;
		TW_TRY(tw_profile_locate(job->gathering.profile, *each, &location));
		tw_buffer_format(&text, "  0x%" PRIx64 "  ", (*each)->address);
		add_procedure_name(&text, *each);
		tw_buffer_text(&text, "  ");
		escape_text(&text, location.file ? location.file : (*each)->image);
		tw_buffer_format(&text, location.file ? ":%" PRIu32 "\n" : "\n", location.line);
	}
	TW_TRY(tw_buffer_check(&text));
	fwrite(text.data, 1, text.size, stderr);
	return NULL;
}

static struct tw_error *choose_named(struct job *job, int *status)
{
	TW_EACH (name, &job->gathering.options->procedures) {
		job->candidates.count = 0;
		TW_TRY(blame_usage(
			tw_profile_find(job->gathering.profile, *name, add_candidate, job)));
		TW_NEED(!job->failed);
		if (job->candidates.count > 1) {
			*status = STATUS_USAGE;
			return list_candidates(job, *name);
		}
		bool is_new = true;
		TW_EACH (known, &job->chosen)
			is_new &= *known != *job->candidates.items;
		if (is_new)
			TW_TRY(TW_PUSH(&job->chosen, *job->candidates.items));
	}
	return NULL;
}

static struct tw_error *choose_hottest(struct job *job)
{
	const struct gathering *gathering = &job->gathering;
	const struct options *options = gathering->options;
	size_t limit = options->stalls ? STALLED_PROCEDURES
				       : row_limit(options, options->html ? PAGED_PROCEDURES
									  : LISTED_PROCEDURES);
	bool takes_all = options->stalls || options->html || options->top.given;
	uint64_t total = column_event(gathering, gathering->event)->total.weight;
	const struct tw_profile_row *row;
	for (size_t i = 0;
	     job->chosen.count < limit && (row = tw_profile_row(gathering->profile, i)); i++) {
		if (!takes_all && job->chosen.count &&
		    fraction(row->self[gathering->event].weight, total) < LEAST_LISTED_SHARE)
			break;
		if (row->procedure && row->procedure->has_code)
			TW_TRY(TW_PUSH(&job->chosen, row->procedure));
	}
	return NULL;
}

static struct tw_error *annotate(struct job *job, int *status)
{
	struct gathering *gathering = &job->gathering;
	const struct options *options = gathering->options;
	if (options->html || !options->procedures.count)
		TW_TRY(tw_profile_rank(gathering->profile, gathering->event, false));
	if (!options->procedures.count)
		TW_TRY(choose_hottest(job));
	bool needs_lines = options->source || options->source_only || options->json ||
			   options->html || options->stalls;
	TW_NEED(TW_RESERVE(&job->annotations, job->chosen.count));
	TW_EACH (procedure, &job->chosen) {
		struct tw_annotation **annotation = &job->annotations.items[job->annotations.count];
		TW_TRY(tw_annotation_open(gathering->profile, *procedure, options->syntax,
					  needs_lines ? 0 : TW_ANNOTATE_NO_LINES, annotation));
		job->annotations.count++;
		if ((options->source || options->source_only) &&
		    !tw_annotation_info(*annotation)->line_count)
			warn(options,
			     "%s has no line information for %s; build it with -g, or install its "
			     "debug file",
			     (*procedure)->image,
			     (*procedure)->name ? (*procedure)->name : "that procedure");
	}
	gathering_report(gathering, status);
	if (job->chosen.count)
		return NULL;
	*status = *status ? *status : STATUS_NEGATIVE;
	say("", "no procedure whose code is at hand has any cost; `tracewalk profile` shows what "
		"has, and -p names one");
	return NULL;
}

static struct tw_error *write_page(const struct job *job)
{
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	struct options options = *job->gathering.options;
	options.output = options.html;
	options.no_pager = true;
	TW_TRY(output_init(&output, &options));
	TW_TRY(page_add(&job->gathering, &job->annotations, &output));
	return output_finish(&output);
}

static struct tw_error *write_listing(const struct job *job)
{
	TW_CLEANUP(output_deinit) struct output output = { 0 };
	const struct gathering *gathering = &job->gathering;
	const struct options *options = gathering->options;
	TW_TRY(output_init(&output, options));
	if (options->json) {
		json_header(&output.buffer, "annotate");
		json_events(&output.buffer, gathering, NULL);
	}
	if (options->stalls)
		TW_TRY(stalls_add(gathering, &job->annotations, &output));
	for (size_t i = 0; !options->stalls && i < job->annotations.count && !output.is_abandoned;
	     i++) {
		tw_buffer_text(&output.buffer, i && !options->json ? "\n" : "");
		TW_TRY((options->json ? annotated_json_add : annotated_text_add)(
			gathering, job->annotations.items[i], &output));
	}
	if (options->json)
		json_summary(&output.buffer, gathering, "procedures", job->annotations.count);
	return output_finish(&output);
}

static struct tw_error *check(struct options *options, const char *image)
{
	if (!options->html && options->output && tw_ends_with(options->output, ".html"))
		options->html = TW_TAKE(options->output);
	if (!options->operands.count && !options->procedures.count)
		return tw_error_new(
			TW_ERR_USAGE,
			"name a procedure with -p, or files in which to find the hottest");
	const char *const outputs[] = { options->output, options->html };
	for (size_t i = 0; i < TW_COUNT(outputs); i++) {
		if (outputs[i] && image && is_same_file(outputs[i], image))
			return tw_error_new(TW_ERR_USAGE,
					    "%s is the image itself; write to another file", image);
		if (outputs[i] && names_pprof(outputs[i]))
			return tw_error_new(TW_ERR_USAGE,
					    "`tracewalk profile -o %s` saves a pprof profile",
					    outputs[i]);
	}
	return NULL;
}

static struct tw_error *run(struct options *options, int *status)
{
	TW_CLEANUP(deinit_job) struct job job = { 0 };
	if (!options->operands.count)
		return tw_error_new(
			TW_ERR_USAGE,
			"name the program or library, and then any files of samples or traces");
	char found[PATH_MAX];
	const char *image = take_image(options, found);
	TW_TRY(check(options, image));
	TW_TRY(gathering_init(&job.gathering, options, 0, TW_BY_PROCEDURE));
	if (image) {
		TW_TRY(tw_profile_choose_image(job.gathering.profile, image));
		TW_TRY(choose_named(&job, status));
	}
	if (!*status)
		TW_TRY(gathering_read(&job.gathering, options->operands.items,
				      options->operands.count));
	if (!image)
		TW_TRY(choose_named(&job, status));
	if (*status)
		return NULL;
	TW_TRY(annotate(&job, status));
	if (options->html)
		TW_TRY(write_page(&job));
	return !options->html || options->json || options->output ? write_listing(&job) : NULL;
}

const struct command command_annotate = {
	.name = "annotate",
	.operands = "[-p PROCEDURE]... IMAGE [FILE...]",
	.summary = "show what each instruction and line of a procedure cost",
	.details =
		"Disassembles procedures with a column for each event in the files, which may be\n"
		"perf.data, traces, callgrind files and pprof profiles in any mix. Without -p, "
		"shows\n"
		"the hottest. Without IMAGE, looks in all that the files name.\n\n"
		"  tracewalk annotate -p crc32_update ./app a.data b.data --source\n"
		"  tracewalk annotate ./app perf.data run.tw --stalls\n"
		"  tracewalk annotate ./app perf.data --html app.html\n",
	.groups = GROUP_READING | GROUP_OUTPUT | GROUP_FROM | GROUP_TO | GROUP_ANNOTATE,
	.run = run,
};
