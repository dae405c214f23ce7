#include "analysis/executed.h"
#include <tracewalk/calls.h>

// What lies deeper within a call counts for the function at this depth.
#define MAX_DEPTH 64

struct tw_contrast {
	enum tw_measure measure;
	TW_VEC(struct tw_contrast_row) rows;
	// From 1, by the hash of a path or of a file, and the line.
	struct tw_map numbers;
	struct tw_arena arena;
};

TW_DEFINE_AUTO(tw_contrast);
TW_DEFINE_AUTO(tw_outline);

void tw_contrast_close(struct tw_contrast *contrast)
{
	if (!contrast)
		return;
	free(contrast->rows.items);
	tw_map_deinit(&contrast->numbers);
	tw_arena_deinit(&contrast->arena);
	free(contrast);
}

const struct tw_contrast_row *tw_contrast_row(const struct tw_contrast *contrast, size_t index)
{
	return index < contrast->rows.count ? &contrast->rows.items[index] : NULL;
}

// `blank` is the row to add if there is none.
static struct tw_error *find_row(struct tw_contrast *contrast, uint64_t hash,
				 struct tw_contrast_row blank, uint32_t *out)
{
	if ((*out = tw_map_get(&contrast->numbers, hash, blank.line)))
		return NULL;
	TW_TRY(TW_PUSH(&contrast->rows, blank));
	return tw_map_set(&contrast->numbers, hash, blank.line,
			  *out = (uint32_t)contrast->rows.count);
}

static struct tw_error *name_row(struct tw_contrast *contrast, struct tw_contrast_row *row,
				 const char *function, const struct tw_contrast_row *parent)
{
	TW_NEED(row->function = tw_arena_string(&contrast->arena, function));
	TW_NEED(row->path = parent ? tw_arena_format(&contrast->arena, "%s > %s", parent->path,
						     function)
				   : row->function);
	return NULL;
}

// The call's own frame is at `depth`.
static struct tw_error *add_functions(struct tw_contrast *contrast,
				      const struct tw_outline *outline, uint32_t depth, int side)
{
	struct {
		uint64_t hash;
		uint32_t row;
	} open[MAX_DEPTH + 1] = { 0 };
	const struct tw_outline_node *node;
	for (size_t i = 0; (node = tw_outline_node(outline, i)); i++) {
		if (node->depth < depth || node->depth - depth >= MAX_DEPTH)
			continue;
		__typeof__(*open) *parent = &open[node->depth - depth], *own = parent + 1;
		own->hash = tw_hash(parent->hash, node->function, strlen(node->function) + 1);
		TW_TRY(find_row(contrast, own->hash, (struct tw_contrast_row){ 0 }, &own->row));
		struct tw_contrast_row *row = &contrast->rows.items[own->row - 1],
				       *above = parent->row ? &contrast->rows.items[parent->row - 1]
							    : NULL;
		if (!row->path)
			TW_TRY(name_row(contrast, row, node->function, above));
		row->counts[side] += TW_MAX(node->calls, 1);
		row->positions[side] = node->position;
		for (unsigned measure = 0; measure < 2; measure++) {
			uint64_t cost =
				node->costs[measure] == TW_UNKNOWN ? 0 : node->costs[measure];
			row->costs[side][measure] += cost;
			if (above)
				above->costs[side][measure] -= cost;
		}
	}
	return NULL;
}

static struct tw_error *add_lines(struct tw_contrast *contrast, const struct tw_job *job, int side)
{
	TW_CLEANUP(tw_executions_deinit) struct tw_executions executions = { 0 };
	TW_TRY(tw_executions_init(&executions, job));
	TW_EACH (at, &executions.list) {
		struct tw_location place;
		uint32_t number;
		TW_TRY(tw_trace_line(job->trace, at->mapping, at->address, false, &place));
		if (!place.file || !place.line)
			continue;
		TW_TRY(find_row(contrast, tw_hash(0, place.file, strlen(place.file)),
				(struct tw_contrast_row){ place.function, NULL, place.file,
							  .line = place.line },
				&number));
		struct tw_contrast_row *row = &contrast->rows.items[number - 1];
		row->counts[side] = TW_MAX(row->counts[side], at->count);
		row->costs[side][TW_MEASURE_INSTRUCTIONS] += at->count;
	}
	return NULL;
}

// An outline of a call begins with a chain of its callers, which cost nothing themselves.
static uint32_t find_depth(const struct tw_outline *outline)
{
	const struct tw_outline_node *node;
	for (size_t i = 0; (node = tw_outline_node(outline, i)); i++)
		if (node->own_instructions)
			return node->depth;
	return 1;
}

static struct tw_error *add_call(struct tw_contrast *contrast, struct tw_trace *trace,
				 const struct tw_excerpt_options *excerpt, int side)
{
	TW_CLEANUP(tw_job_deinit) struct tw_job job = { 0 };
	TW_AUTO(tw_outline) struct tw_outline *outline = NULL;
	TW_TRY(tw_job_init(&job, trace, excerpt));
	struct tw_outline_options options = { sizeof options, excerpt,
					      .measure = contrast->measure };
	TW_TRY(tw_outline_open(trace, &options, &outline));
	TW_TRY(add_functions(contrast, outline, TW_MAX(find_depth(outline), 1), side));
	return add_lines(contrast, &job, side);
}

static int64_t excess(const struct tw_contrast_row *row, enum tw_measure measure)
{
	measure = row->file ? TW_MEASURE_INSTRUCTIONS : measure;
	return (int64_t)(row->costs[0][measure] - row->costs[1][measure]);
}

static int compare_rows(const void *first, const void *second, void *context)
{
	const struct tw_contrast_row *a = first, *b = second;
	enum tw_measure measure = *(enum tw_measure *)context;
	if (!a->file != !b->file)
		return a->file ? 1 : -1;
	if (excess(a, measure) != excess(b, measure))
		return TW_COMPARE(excess(b, measure), excess(a, measure));
	int order = a->file ? strcmp(a->file, b->file) : strcmp(a->path, b->path);
	return order ? order : TW_COMPARE(a->line, b->line);
}

struct tw_error *tw_contrast_open(struct tw_trace *trace, const struct tw_call_row calls[2],
				  enum tw_measure measure, const struct tw_excerpt_options *given,
				  struct tw_contrast **out)
{
	TW_AUTO(tw_contrast) struct tw_contrast *contrast = calloc(1, sizeof *contrast);
	struct tw_excerpt_options excerpt = { 0 };
	size_t kept = 0;
	TW_NEED(contrast);
	contrast->measure = measure;
	if (given)
		TW_TRY(tw_options_copy(given, &excerpt, sizeof excerpt));
	for (int side = 0; side < 2; side++) {
		excerpt.size = sizeof excerpt;
		excerpt.thread = calls[side].thread;
		excerpt.first = calls[side].position;
		excerpt.last = excerpt.first + calls[side].costs[TW_MEASURE_INSTRUCTIONS] - 1;
		TW_TRY(add_call(contrast, trace, &excerpt, side));
	}
	TW_EACH (row, &contrast->rows) {
		if (row->file || calls->costs[TW_MEASURE_TIME] == TW_UNKNOWN)
			row->costs[0][TW_MEASURE_TIME] = row->costs[1][TW_MEASURE_TIME] =
				TW_UNKNOWN;
		if (excess(row, measure))
			contrast->rows.items[kept++] = *row;
	}
	if ((contrast->rows.count = kept))
		qsort_r(contrast->rows.items, kept, sizeof *contrast->rows.items, compare_rows,
			&measure);
	*out = TW_TAKE(contrast);
	return NULL;
}
