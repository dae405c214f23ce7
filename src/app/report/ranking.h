// What `profile` prints: the rows of one profile, or the changes between two.
#ifndef TW_REPORT_RANKING_H
#define TW_REPORT_RANKING_H

#include "app/report/figures.h"

// The profiles have been ranked.
struct tw_error *ranking_add(const struct gathering *gathering, struct output *output);
struct tw_error *difference_add(const struct gathering *before, const struct gathering *after,
				struct output *output);

// The lines above a table, which give each event's total.
void ranking_add_totals(const struct gathering *gathering, const char *side, struct output *output);
// The headings of the columns that say what a row is of, and those columns. Both end the line.
void ranking_add_subject_heading(const struct options *options, struct output *output);
void ranking_add_subject(const struct options *options, const struct tw_profile_row *row,
			 bool has_address, struct output *output);
// The start of a row's record, up to its costs.
void ranking_start_record(const struct options *options, const struct tw_profile_row *row,
			  struct tw_buffer *out);

static inline size_t row_limit(const struct options *options, size_t usual)
{
	return options->top.given ? (size_t)options->top.value : usual;
}

#endif
