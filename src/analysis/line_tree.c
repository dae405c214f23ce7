// A procedure's source lines, as a tree in which inlined code hangs under the line of its call.
#include "analysis/annotation.h"

struct sorting {
	const struct tw_annotated_line *lines;
	// The file of the procedure's entry, whose lines come first.
	const char *file;
};

static struct tw_error *find_line(struct tw_annotation *annotation, struct tw_map *numbers,
				  struct tw_location location, uint32_t *line)
{
	uint32_t parent = *line;
	uint64_t key = tw_hash(location.line, location.file, strlen(location.file));
	if (location.function)
		key = tw_hash(key, location.function, strlen(location.function));
	*line = tw_map_get(numbers, key, parent) - 1;
	if (*line != TW_NO_INDEX)
		return NULL;
	struct tw_annotated_line made = { location, parent,
					  parent == TW_NO_INDEX
						  ? 0
						  : annotation->lines.items[parent].depth + 1,
					  tw_annotation_new_costs(annotation),
					  .inclusive = tw_annotation_new_costs(annotation) };
	TW_NEED(made.self && made.inclusive);
	*line = (uint32_t)annotation->lines.count;
	TW_TRY(TW_PUSH(&annotation->lines, made));
	return tw_map_set(numbers, key, parent, *line + 1);
}

static int compare_siblings(const struct sorting *sorting, const struct tw_location *a,
			    const struct tw_location *b)
{
	int order = strcmp(a->function ? a->function : "", b->function ? b->function : "");
	if (!order)
		order = TW_COMPARE(!strcmp(b->file, sorting->file),
				   !strcmp(a->file, sorting->file));
	if (!order)
		order = strcmp(a->file, b->file);
	return order ? order : TW_COMPARE(a->line, b->line);
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct sorting *sorting = context;
	const struct tw_annotated_line *lines = sorting->lines;
	const struct tw_annotated_line *a = &lines[*(const uint32_t *)left],
				       *b = &lines[*(const uint32_t *)right];
	int by_depth = TW_COMPARE(a->depth, b->depth);
	while (a->depth > b->depth)
		a = &lines[a->parent];
	while (b->depth > a->depth)
		b = &lines[b->parent];
	while (a->parent != b->parent) {
		a = &lines[a->parent];
		b = &lines[b->parent];
	}
	return a == b ? by_depth : compare_siblings(sorting, &a->location, &b->location);
}

static struct tw_error *sort_lines(struct tw_annotation *annotation)
{
	size_t count = annotation->lines.count;
	TW_AUTO_FREE uint32_t *order = calloc(2 * count, sizeof *order);
	TW_AUTO_FREE struct tw_annotated_line *old = calloc(count, sizeof *old);
	TW_NEED(order && old);
	uint32_t *ranks = order + count;
	memcpy(old, annotation->lines.items, count * sizeof *old);
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof *order, compare_lines,
		&(struct sorting){ old, old->location.file });
	for (uint32_t i = 0; i < count; i++) {
		struct tw_annotated_line *line = &annotation->lines.items[ranks[order[i]] = i];
		*line = old[order[i]];
		line->parent = line->depth ? ranks[line->parent] : TW_NO_INDEX;
	}
	TW_EACH (instruction, &annotation->instructions)
		instruction->line =
			instruction->line == TW_NO_INDEX ? TW_NO_INDEX : ranks[instruction->line];
	return NULL;
}

struct tw_error *tw_annotation_add_lines(struct tw_annotation *annotation)
{
	TW_CLEANUP(tw_map_deinit) struct tw_map numbers = { 0 };
	TW_EACH (instruction, &annotation->instructions) {
		struct tw_source_facts facts;
		TW_TRY(tw_binary_source(&annotation->profile->binaries, annotation->binary,
					instruction->address, &facts));
		for (size_t level = 0; level < facts.level_count; level++) {
			TW_TRY(find_line(annotation, &numbers, facts.levels[level].location,
					 &instruction->line));
			tw_annotation_add_costs(
				annotation, annotation->lines.items[instruction->line].inclusive,
				instruction->costs);
		}
		if (facts.level_count)
			tw_annotation_add_costs(annotation,
						annotation->lines.items[instruction->line].self,
						instruction->costs);
	}
	return annotation->lines.count ? sort_lines(annotation) : NULL;
}
