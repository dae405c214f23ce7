#include "analysis/choice.h"
#include "analysis/sweep.h"
#include "base/function_name.h"
#include "base/texts.h"
#include "image/gpu_image.h"
#include "image/line_search.h"
#include "image/names.h"
#include "image/program.h"
#include "isa/gpu.h"
#include <tracewalk/coverage.h>

typedef TW_VEC(struct tw_covered) item_list;

struct tw_coverage {
	struct tw_choice choice;
	item_list items;
	struct tw_texts texts;
};

struct statement {
	uint64_t address;
	const char *file;
	uint32_t line;
};

// Of one image in one trace.
struct survey {
	struct tw_coverage *coverage;
	struct tw_job *job;
	const struct tw_mapping *mapping;
	tw_executed_list executed;
	const struct tw_census *census;
	TW_VEC(struct statement) statements;
	struct tw_sweep sweep;
	// By a copy of a function and a line: its item, from 1; and how many branches it has had.
	struct tw_map lines, branches;
};

static void deinit_survey(struct survey *survey)
{
	free(survey->statements.items);
	tw_sweep_deinit(&survey->sweep);
	tw_map_deinit(&survey->lines);
	tw_map_deinit(&survey->branches);
}

struct tw_error *tw_coverage_open(const struct tw_choice *choice, struct tw_coverage **out)
{
	TW_NEED(*out = calloc(1, sizeof **out));
	if (choice)
		(*out)->choice = *choice;
	return NULL;
}

void tw_coverage_close(struct tw_coverage *coverage)
{
	if (!coverage)
		return;
	free(coverage->items.items);
	tw_texts_deinit(&coverage->texts);
	free(coverage);
}

const struct tw_covered *tw_coverage_item(const struct tw_coverage *coverage, size_t index)
{
	return index < coverage->items.count ? &coverage->items.items[index] : NULL;
}

static struct tw_error *add_item(struct survey *survey, struct tw_covered item)
{
	item.is_unknown = survey->census->has_gaps;
	TW_TRY(tw_texts_keep(&survey->coverage->texts, &item.file));
	TW_TRY(tw_texts_keep(&survey->coverage->texts, &item.function));
	return TW_PUSH(&survey->coverage->items, item);
}

// A GPU's else and endif may jump, but decide nothing, and are no work of their line.
static bool only_joins(const struct survey *survey, uint64_t address)
{
	const struct tw_trace *trace = survey->job->trace;
	struct tw_bytes image = survey->mapping->image->bytes;
	uint64_t offset = TW_GPU_IMAGE_CODE_OFFSET + address;
	struct tw_insn insn;
	return trace->launches && offset < image.size &&
	       !tw_gpu_decode(trace->recording.config.first_mode,
			      (struct tw_bytes){ image.data + offset, image.size - offset },
			      address, &insn) &&
	       insn.only_joins;
}

// A GPU may pass through an instruction with no lane active.
static uint64_t count_of(const struct survey *survey, const struct tw_executed *at)
{
	const struct tw_gpu_usage *lanes = tw_census_lanes_at(survey->census, at->address);
	return lanes && lanes->width && !lanes->lanes ? 0 : at->count;
}

static uint64_t count_at(const struct survey *survey, uint64_t address)
{
	const struct tw_executed *at = tw_executed_at(&survey->executed, address);
	return at ? count_of(survey, at) : 0;
}

// The source of an address. `level` is NULL if it has none.
struct origin {
	struct tw_source_facts facts;
	const struct tw_source_level *level;
};

static struct tw_error *find_origin(const struct survey *survey, uint64_t address,
				    struct origin *out)
{
	tw_source_facts_clear(&out->facts);
	TW_TRY(tw_lines_find(&survey->mapping->image->names->lines, address, TW_ROW_STATEMENT,
			     &out->facts));
	out->level = out->facts.level_count ? &out->facts.levels[out->facts.level_count - 1] : NULL;
	return NULL;
}

static bool is_chosen(const struct survey *survey, const char *file, const char *function)
{
	return file && !tw_choice_judge(&survey->coverage->choice,
					(struct tw_code_names){ survey->mapping->image->name, file,
								function });
}

static uint64_t line_key(const void *copy, const char *file)
{
	return tw_hash((uintptr_t)copy, file, strlen(file));
}

static struct tw_error *add_line(struct survey *survey, const struct statement *statement)
{
	item_list *items = &survey->coverage->items;
	struct origin origin;
	TW_TRY(find_origin(survey, statement->address, &origin));
	if (!is_chosen(survey, statement->file,
		       origin.level ? origin.level->location.function : NULL))
		return NULL;
	uint64_t key = line_key(origin.level ? origin.level->copy : NULL, statement->file),
		 count = count_at(survey, statement->address);
	uint32_t number = tw_map_get(&survey->lines, key, statement->line);
	if (number) {
		items->items[number - 1].count = TW_MAX(items->items[number - 1].count, count);
		return NULL;
	}
	TW_TRY(add_item(survey, (struct tw_covered){ TW_COVERED_LINE, statement->line,
						     statement->file, .count = count }));
	return tw_map_set(&survey->lines, key, statement->line, (uint32_t)items->count);
}

// A statement may be entered in its middle.
static struct tw_error *raise_line(struct survey *survey, const struct tw_executed *at)
{
	struct origin origin;
	TW_TRY(find_origin(survey, at->image_address, &origin));
	if (!origin.level || !origin.facts.is_statement || only_joins(survey, at->image_address) ||
	    !origin.level->location.file)
		return NULL;
	uint32_t number = tw_map_get(&survey->lines,
				     line_key(origin.level->copy, origin.level->location.file),
				     origin.level->location.line);
	struct tw_covered *items = survey->coverage->items.items;
	if (number)
		items[number - 1].count = TW_MAX(items[number - 1].count, count_of(survey, at));
	return NULL;
}

static struct tw_error *add_branch(struct survey *survey, uint64_t address)
{
	struct origin origin;
	TW_TRY(find_origin(survey, address, &origin));
	if (!origin.level)
		return NULL;
	struct tw_location place = origin.level->location;
	if (!is_chosen(survey, place.file, place.function))
		return NULL;
	const struct tw_executed *at = tw_executed_at(&survey->executed, address);
	uint64_t key = line_key(origin.level->copy, place.file), count = at ? at->count : 0,
		 taken = at ? TW_MIN(at->taken_count, count) : 0;
	// A GPU's lanes may go both ways at once.
	const struct tw_gpu_usage *lanes =
		at ? tw_census_lanes_at(survey->census, at->address) : NULL;
	uint64_t ways[] = { count - taken + (lanes ? lanes->partings[1] : 0),
			    taken + (lanes ? lanes->partings[0] : 0) };
	uint32_t number = tw_map_get(&survey->branches, key, place.line);
	for (uint32_t way = 0; way < 2; way++)
		TW_TRY(add_item(survey, (struct tw_covered){
						TW_COVERED_BRANCH, place.line, place.file,
						place.function ? place.function : "", ways[way],
						2 * number + way, .was_reached = at }));
	return tw_map_set(&survey->branches, key, place.line, number + 1);
}

static struct tw_error *add_function(struct survey *survey, uint64_t address)
{
	const struct tw_symbol_entry *symbol;
	struct origin origin;
	TW_TRY(tw_names_find_symbol(&survey->job->trace->recording.memory, survey->mapping->image,
				    address, 0, &symbol));
	TW_TRY(find_origin(survey, address, &origin));
	if (!origin.level || !symbol || symbol->address != address || tw_cold_suffix(symbol->name))
		return NULL;
	struct tw_location place = origin.facts.levels->location;
	return is_chosen(survey, place.file, symbol->name)
		       ? add_item(survey, (struct tw_covered){ TW_COVERED_FUNCTION, place.line,
							       place.file, symbol->name,
							       .count = count_at(survey, address) })
		       : NULL;
}

static bool wants_file(void *context, const char *file)
{
	(void)context, (void)file;
	return true;
}

static struct tw_error *note_statement(void *context, const char *file, uint32_t line,
				       uint64_t address)
{
	struct survey *survey = context;
	return TW_PUSH(&survey->statements, (struct statement){ address, file, line });
}

static struct tw_error *list_statements(struct survey *survey)
{
	struct tw_image *image = survey->mapping->image;
	TW_TRY(tw_names_read(&survey->job->trace->recording.memory, image, TW_NAMES_LINES));
	return tw_lines_each_statement(&image->names->lines, wants_file, note_statement, survey);
}

static struct tw_error *add_items(struct survey *survey)
{
	TW_EACH (statement, &survey->statements)
		if (!only_joins(survey, statement->address))
			TW_TRY(add_line(survey, statement));
	TW_EACH (at, &survey->executed)
		if (at == survey->executed.items || survey->job->trace->launches ||
		    at[-1].count < at->count ||
		    at[-1].image_address + at[-1].size_bytes != at->image_address)
			TW_TRY(raise_line(survey, at));
	TW_EACH (block, &survey->sweep.blocks) {
		if (block->start == block->function)
			TW_TRY(add_function(survey, block->start));
		if (block->kind == TW_INSN_CONDITIONAL && !only_joins(survey, block->last))
			TW_TRY(add_branch(survey, block->last));
	}
	return NULL;
}

static struct tw_error *with_names(struct survey *survey,
				   struct tw_error *(*work)(struct survey *survey))
{
	pthread_mutex_lock(&survey->job->trace->names_lock);
	struct tw_error *error = work(survey);
	pthread_mutex_unlock(&survey->job->trace->names_lock);
	return error;
}

static bool is_wanted(const struct tw_coverage *coverage, const struct tw_image *image)
{
	if (!coverage->choice.only_count && !tw_program_of(image).is_program &&
	    (tw_starts_with(image->name, "/lib") || tw_starts_with(image->name, "/usr/lib")))
		return false;
	return !tw_choice_skips_image(&coverage->choice, image->name);
}

static struct tw_error *add_image(struct tw_coverage *coverage, struct tw_job *job,
				  tw_executed_list executed, const struct tw_census *census)
{
	TW_CLEANUP(deinit_survey)
	struct survey survey = { coverage, job, executed.items->mapping, executed,
				 .census = census };
	TW_TRY(with_names(&survey, list_statements));
	if (!survey.statements.count)
		return NULL;
	TW_TRY(tw_sweep_init(&survey.sweep, job->trace, survey.mapping));
	return with_names(&survey, add_items);
}

static int compare_items(const void *first, const void *second)
{
	const struct tw_covered *a = first, *b = second;
	if (a->file != b->file)
		return strcmp(a->file, b->file);
	if (a->kind != b->kind)
		return TW_COMPARE(a->kind, b->kind);
	if (a->line != b->line)
		return TW_COMPARE(a->line, b->line);
	return a->function != b->function ? strcmp(a->function, b->function)
					  : TW_COMPARE(a->way, b->way);
}

static void merge(item_list *items)
{
	size_t kept = 0;
	TW_SORT(items, compare_items);
	TW_EACH (item, items) {
		if (!kept || compare_items(&items->items[kept - 1], item)) {
			items->items[kept++] = *item;
		} else {
			items->items[kept - 1].count += item->count;
			items->items[kept - 1].was_reached |= item->was_reached;
			items->items[kept - 1].is_unknown |= item->is_unknown;
		}
		items->items[kept - 1].is_unknown &= !items->items[kept - 1].count;
	}
	items->count = kept;
}

struct tw_error *tw_coverage_add(struct tw_coverage *coverage, struct tw_trace *trace,
				 const struct tw_excerpt_options *excerpt)
{
	TW_CLEANUP(tw_job_deinit) struct tw_job job = { 0 };
	TW_CLEANUP(tw_executions_deinit) struct tw_executions executions = { 0 };
	struct tw_error *error = NULL;
	size_t known = coverage->items.count;
	TW_TRY(tw_job_init(&job, trace, excerpt));
	TW_TRY(tw_executions_init(&executions, &job));
	TW_EACH (image, &trace->recording.memory.images.all) {
		tw_executed_list part = tw_executed_of(&executions.list, *image);
		if (!error && part.count && is_wanted(coverage, *image))
			error = add_image(coverage, &job, part, &executions.census);
	}
	coverage->items.count = error ? known : coverage->items.count;
	merge(&coverage->items);
	return error;
}
