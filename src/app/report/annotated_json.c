#include "app/cli/escape.h"
#include "app/cli/row_format.h"
#include "app/report/annotated.h"

#include <math.h>

static void json_index(struct tw_buffer *out, const char *key, uint32_t index)
{
	json_number(out, key, index == TW_NO_INDEX ? TW_UNKNOWN : index);
}

static void json_estimate(struct tw_buffer *out, struct tw_estimate estimate)
{
	json_fraction(out, "estimate", estimate.each);
	json_fraction(out, "share", estimate.share);
}

struct tw_error *annotated_json_add_procedure(const struct gathering *gathering,
					      const struct tw_annotation *annotation,
					      struct tw_buffer *out)
{
	static const char *const methods[] = { [TW_METHOD_CYCLE_PACKETS] = "cycle-packets",
					       [TW_METHOD_BRANCH_STACKS] = "branch-stacks",
					       [TW_METHOD_SAMPLES_AND_COUNTS] =
						       "samples-and-counts",
					       [TW_METHOD_SAMPLES_ALONE] = "samples-alone" };
	const struct tw_annotation_info *info = tw_annotation_info(annotation);
	struct tw_location location;
	TW_TRY(tw_profile_locate(gathering->profile, info->procedure, &location));
	tw_buffer_text(out, "{\"type\":\"procedure\"");
	json_text(out, "sym", info->procedure->name);
	json_address(out, "addr", info->procedure->address);
	json_text(out, "image", info->procedure->image);
	row_add_json_location(out, location.file ? &location : NULL);
	json_costs(out, gathering, "counts", "weights", info->costs, NULL);
	json_lanes(out, gathering, info->costs);
	json_text(out, "method", methods[info->method]);
	json_text(out, "unit", info->unit);
	json_text(out, "time_event",
		  info->method ? column_event(gathering, info->time_event)->name : NULL);
	json_text(out, "flow_event",
		  info->flow_event != TW_NO_INDEX ? column_event(gathering, info->flow_event)->name
						  : NULL);
	tw_buffer_text(out, "}\n");
	return NULL;
}

void annotated_json_add_instruction(const struct gathering *gathering,
				    const struct tw_annotation *annotation,
				    const struct tw_annotated_instruction *instruction,
				    struct tw_buffer *out)
{
	const struct tw_annotated_line *line = tw_annotation_line(annotation, instruction->line);
	bool has_ratio = instruction->runs && instruction->runs != TW_UNKNOWN;
	tw_buffer_text(out, "{\"type\":\"insn\"");
	json_address(out, "addr", instruction->address);
	row_add_json_location(out, line ? &line->location : NULL);
	json_text(out, "text", instruction->text);
	json_costs(out, gathering, "counts", "weights", instruction->costs, NULL);
	json_lanes(out, gathering, instruction->costs);
	json_estimate(out, instruction->estimate);
	json_text(out, "sym", tw_annotation_info(annotation)->procedure->name);
	json_index(out, "block", instruction->block);
	json_index(out, "line_id", instruction->line);
	if (instruction->is_branch) {
		json_address(out, "target", instruction->target);
		json_text(out, "target_sym", instruction->target_symbol.name);
		json_number(out, "taken", instruction->taken);
		json_fraction(out, "taken_ratio",
			      has_ratio ? fraction(instruction->taken, instruction->runs) : NAN);
	}
	tw_buffer_text(out, "}\n");
}

static struct tw_error *add_lines(const struct gathering *gathering,
				  const struct tw_annotation *annotation, struct output *output)
{
	struct tw_buffer *out = &output->buffer;
	const struct tw_annotated_line *line;
	for (uint32_t i = 0; (line = tw_annotation_line(annotation, i)); i++) {
		struct tw_source_line text;
		TW_TRY(tw_profile_source(gathering->profile, &line->location, &text));
		tw_buffer_format(out, "{\"type\":\"line\",\"id\":%" PRIu32, i);
		row_add_json_location(out, &line->location);
		json_text(out, "function", line->location.function);
		json_index(out, "inlined_at", line->parent);
		tw_buffer_text(out, ",\"source\":");
		tw_escape_json(out, text.text, text.size_bytes);
		json_costs(out, gathering, "counts", "weights", line->self, NULL);
		json_lanes(out, gathering, line->self);
		json_costs(out, gathering, "inclusive", "inclusive_weights", line->inclusive, NULL);
		json_estimate(out, line->estimate);
		tw_buffer_text(out, "}\n");
		TW_TRY(output_drain(output));
	}
	return NULL;
}

static struct tw_error *add_code(const struct gathering *gathering,
				 const struct tw_annotation *annotation, struct output *output)
{
	struct tw_buffer *out = &output->buffer;
	const struct tw_annotated_block *block;
	const struct tw_annotated_edge *edge;
	for (uint32_t i = 0; (block = tw_annotation_block(annotation, i)); i++) {
		tw_buffer_format(out, "{\"type\":\"block\",\"id\":%" PRIu32, i);
		json_address(out, "addr",
			     tw_annotation_instruction(annotation, block->first)->address);
		json_number(out, "instructions", block->count);
		json_number(out, "runs", block->runs);
		json_costs(out, gathering, "counts", "weights", block->costs, NULL);
		json_estimate(out, block->estimate);
		tw_buffer_text(out, "}\n");
		for (uint32_t index = block->first; index < block->first + block->count; index++)
			annotated_json_add_instruction(gathering, annotation,
						       tw_annotation_instruction(annotation, index),
						       out);
		TW_TRY(output_drain(output));
	}
	for (uint32_t i = 0; (edge = tw_annotation_edge(annotation, i)); i++) {
		tw_buffer_format(out,
				 "{\"type\":\"edge\",\"from\":%" PRIu32 ",\"to\":%" PRIu32
				 ",\"jump\":%s",
				 edge->from, edge->to, edge->is_jump ? "true" : "false");
		json_number(out, "count", edge->count);
		tw_buffer_text(out, "}\n");
	}
	return NULL;
}

struct tw_error *annotated_json_add(const struct gathering *gathering,
				    const struct tw_annotation *annotation, struct output *output)
{
	const struct options *options = gathering->options;
	TW_TRY(annotated_json_add_procedure(gathering, annotation, &output->buffer));
	if (options->source || options->source_only)
		TW_TRY(add_lines(gathering, annotation, output));
	return options->source_only ? NULL : add_code(gathering, annotation, output);
}
