// The ways in which `annotate` shows procedures.
#ifndef TW_REPORT_ANNOTATED_H
#define TW_REPORT_ANNOTATED_H

#include "app/report/figures.h"

typedef TW_VEC(struct tw_annotation *) annotation_list;

// A line as --source-only lists them: one of the annotation's, or one between those that has no
// code.
struct source_row {
	struct tw_location location;
	uint32_t index, depth;
};

typedef TW_VEC(struct source_row) source_rows;

struct tw_error *source_rows_list(const struct gathering *gathering,
				  const struct tw_annotation *annotation, source_rows *rows);
void source_rows_deinit(source_rows *rows);

// What follows an instruction's text, if anything: the name of its target, which needs escaping,
// and how often it was taken.
void describe_target(struct tw_buffer *out, const struct tw_annotated_instruction *instruction);
void describe_taken(struct tw_buffer *out, const struct tw_annotation_info *info,
		    const struct tw_annotated_instruction *instruction);

struct tw_error *annotated_text_add(const struct gathering *gathering,
				    const struct tw_annotation *annotation, struct output *output);
struct tw_error *annotated_json_add(const struct gathering *gathering,
				    const struct tw_annotation *annotation, struct output *output);
// Parts of that.
struct tw_error *annotated_json_add_procedure(const struct gathering *gathering,
					      const struct tw_annotation *annotation,
					      struct tw_buffer *out);
void annotated_json_add_instruction(const struct gathering *gathering,
				    const struct tw_annotation *annotation,
				    const struct tw_annotated_instruction *instruction,
				    struct tw_buffer *out);

// The instructions of all of them, the costliest first.
struct tw_error *stalls_add(const struct gathering *gathering, const annotation_list *annotations,
			    struct output *output);

// One page with them, and with the rows of the profile, which has been ranked.
struct tw_error *page_add(const struct gathering *gathering, const annotation_list *annotations,
			  struct output *output);

#endif
