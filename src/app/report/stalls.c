#include "app/cli/escape.h"
#include "app/cli/row_format.h"
#include "app/report/annotated.h"
#include "app/report/ranking.h"

#include <math.h>

#define USUAL_ROWS 20
#define EACH_WIDTH 9
#define UNIT_WIDTH 11
#define TEXT_WIDTH 40

struct stall {
	const struct tw_annotation *annotation;
	const struct tw_annotated_instruction *instruction;
};

typedef TW_VEC(struct stall) stall_list;

static void deinit_stalls(stall_list *stalls)
{
	free(stalls->items);
}

static int compare_stalls(const void *left, const void *right)
{
	const struct tw_annotated_instruction *a = ((const struct stall *)left)->instruction,
					      *b = ((const struct stall *)right)->instruction;
	int order = TW_COMPARE(b->estimate.share, a->estimate.share);
	return order ? order : TW_COMPARE(a->address, b->address);
}

// Each method that some procedure uses is named once.
static void add_headings(const struct gathering *gathering, const annotation_list *annotations,
			 struct output *output)
{
	struct tw_buffer *out = &output->buffer;
	unsigned named = 1 << TW_METHOD_NONE;
	TW_EACH (annotation, annotations) {
		const struct tw_annotation_info *info = tw_annotation_info(*annotation);
		TW_AUTO_BUFFER struct tw_buffer line = { 0 };
		if (named >> info->method & 1)
			continue;
		named |= 1u << info->method;
		tw_buffer_text(out, "estimates: ");
		describe_method(&line, gathering, info);
		escape_buffer(out, &line, tw_escape_terminal);
		tw_buffer_text(out, "\n");
	}
	tw_buffer_format(out, "\n%s  %*s  %*s %-*s  %-*s  where%s\n",
			 output_style(output, STYLE_HEADING), PERCENT_WIDTH, "time", EACH_WIDTH,
			 "each", UNIT_WIDTH, "", TEXT_WIDTH, "instruction",
			 output_style(output, STYLE_PLAIN));
}

static void add_row(const struct stall *stall, struct output *output)
{
	const struct tw_annotation_info *info = tw_annotation_info(stall->annotation);
	const struct tw_annotated_instruction *instruction = stall->instruction;
	const struct tw_annotated_line *line =
		tw_annotation_line(stall->annotation, instruction->line);
	struct tw_buffer *out = &output->buffer;
	char text[ESTIMATE_TEXT_BYTES];
	add_percent(output, instruction->estimate.share);
	add_heading(out, estimate_text(instruction->estimate.each, text), EACH_WIDTH);
	tw_buffer_format(out, " %-*s  %-*s  %s0x%" PRIx64 "%s in %s", UNIT_WIDTH,
			 isnan(instruction->estimate.each) ? "" : estimate_heading(info),
			 TEXT_WIDTH, instruction->text, output_style(output, STYLE_ADDRESS),
			 instruction->address, output_style(output, STYLE_PLAIN),
			 output_style(output, STYLE_SYMBOL));
	add_procedure_name(out, info->procedure);
	tw_buffer_format(out, "%s%s", output_style(output, STYLE_PLAIN), line ? ", " : "");
	if (line)
		row_add_location(out, &line->location);
	tw_buffer_text(out, "\n");
}

struct tw_error *stalls_add(const struct gathering *gathering, const annotation_list *annotations,
			    struct output *output)
{
	TW_CLEANUP(deinit_stalls) stall_list stalls = { 0 };
	const struct tw_annotated_instruction *instruction;
	bool is_json = gathering->options->json;
	TW_EACH (annotation, annotations) {
		for (uint32_t i = 0; (instruction = tw_annotation_instruction(*annotation, i)); i++)
			if (instruction->estimate.share > 0)
				TW_TRY(TW_PUSH(&stalls,
					       (struct stall){ *annotation, instruction }));
		if (is_json)
			TW_TRY(annotated_json_add_procedure(gathering, *annotation,
							    &output->buffer));
	}
	if (!stalls.count)
		warn(gathering->options,
		     "no stalls are known: that takes samples of cycles or cpu-clock in those "
		     "procedures, or a trace with cycle packets");
	else if (!is_json)
		add_headings(gathering, annotations, output);
	TW_SORT(&stalls, compare_stalls);
	stalls.count = TW_MIN(stalls.count, row_limit(gathering->options, USUAL_ROWS));
	TW_EACH (stall, &stalls) {
		if (is_json)
			annotated_json_add_instruction(gathering, stall->annotation,
						       stall->instruction, &output->buffer);
		else
			add_row(stall, output);
		TW_TRY(output_drain(output));
	}
	return NULL;
}
