#include "app/report/annotated.h"

// A longer run of lines without code is left out.
#define MAX_BARE_LINES 24

static struct tw_error *fill_gap(const struct gathering *gathering,
				 const struct tw_annotated_line *before,
				 const struct tw_annotated_line *line, source_rows *rows)
{
	struct source_row row = { before->location, TW_NO_INDEX, line->depth };
	if (strcmp(row.location.file, line->location.file) != 0 ||
	    line->location.line - row.location.line > MAX_BARE_LINES)
		return NULL;
	while (++row.location.line < line->location.line) {
		struct tw_source_line text;
		TW_TRY(tw_profile_source(gathering->profile, &row.location, &text));
		if (text.text)
			TW_TRY(TW_PUSH(rows, row));
	}
	return NULL;
}

struct tw_error *source_rows_list(const struct gathering *gathering,
				  const struct tw_annotation *annotation, source_rows *rows)
{
	const struct tw_annotated_line *line;
	for (uint32_t index = 0; (line = tw_annotation_line(annotation, index)); index++) {
		const struct tw_annotated_line *before = tw_annotation_line(annotation, index - 1);
		while (before && before->depth > line->depth)
			before = tw_annotation_line(annotation, before->parent);
		if (before && before->depth == line->depth &&
		    (!line->depth || !line->location.function || !before->location.function ||
		     !strcmp(line->location.function, before->location.function)))
			TW_TRY(fill_gap(gathering, before, line, rows));
		TW_TRY(TW_PUSH(rows, (struct source_row){ line->location, index, line->depth }));
	}
	return NULL;
}

void source_rows_deinit(source_rows *rows)
{
	free(rows->items);
}

void describe_target(struct tw_buffer *out, const struct tw_annotated_instruction *instruction)
{
	const struct tw_symbol *symbol = &instruction->target_symbol;
	if (!symbol->name)
		return;
	tw_buffer_text(out, " <");
	tw_buffer_text(out, symbol->name);
	if (symbol->offset) {
		tw_buffer_text(out, "+");
		tw_buffer_hex(out, symbol->offset, 0);
	}
	tw_buffer_text(out, ">");
}

// Only a branch that always or never went is given as a round figure.
void describe_taken(struct tw_buffer *out, const struct tw_annotation_info *info,
		    const struct tw_annotated_instruction *instruction)
{
	uint64_t taken = instruction->taken, runs = instruction->runs;
	if (!runs || runs == TW_UNKNOWN)
		return;
	double percent = 100 * fraction(taken, runs);
	percent = taken && taken < runs ? TW_MIN(TW_MAX(percent, 0.1), 99.9) : percent;
	tw_buffer_format(out, "taken %.1f%% (%" PRIu64 " of %" PRIu64 "%s)", percent, taken, runs,
			 info->is_flow_exact ? "" : " seen");
}
