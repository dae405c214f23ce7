// Costs and estimates as text and JSON, and the names of what they are of.
#ifndef TW_REPORT_FIGURES_H
#define TW_REPORT_FIGURES_H

#include "app/report/gathering.h"

// The least shares of a cost that are coloured so.
#define HOT_SHARE 0.1
#define WARM_SHARE 0.03
#define MILD_SHARE 0.005

#define PERCENT_WIDTH 7
#define ESTIMATE_TEXT_BYTES 32

// With no events there is one column all the same, of samples that are all zero.
static inline size_t column_count(const struct gathering *gathering)
{
	return TW_MAX(gathering->event_count, 1);
}

const struct tw_event_info *column_event(const struct gathering *gathering, size_t column);
// Exact counts have one only if they are the chosen event.
bool column_has_percent(const struct gathering *gathering, size_t column);
// A GPU's lanes that ran, and that could have, make one column of text: the share that were active.
enum column_kind {
	COLUMN_COUNT,
	COLUMN_LANES,
	COLUMN_HIDDEN,
};

enum column_kind column_kind(const struct gathering *gathering, size_t column);
void add_lanes_heading(struct tw_buffer *out);
// `costs` has all the events, or is NULL.
void add_lanes(struct output *output, const struct gathering *gathering,
	       const struct tw_cost *costs);
// The field lane_share, if there are such events.
void json_lanes(struct tw_buffer *out, const struct gathering *gathering,
		const struct tw_cost *costs);

// Wide enough for its name and for a count of `most`.
int column_width(const struct gathering *gathering, size_t column, uint64_t most);

static inline double fraction(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / (double)whole : 0;
}

const char *heat_style(const struct output *output, double share);

// These add two spaces, and then their figure at the right of that width.
void add_heading(struct tw_buffer *out, const char *text, int width);
void add_count(struct output *output, uint64_t count, int width, double share);
// Blank for 0 and NaN.
void add_percent(struct output *output, double share);

// Three digits or more, somewhere in `text`; or nothing for NaN.
const char *estimate_text(double value, char text[ESTIMATE_TEXT_BYTES]);
// As in "cycles/exec".
const char *estimate_heading(const struct tw_annotation_info *info);
// The sentence that names the method and the unit. It needs escaping.
void describe_method(struct tw_buffer *out, const struct gathering *gathering,
		     const struct tw_annotation_info *info);
// As in "12 samples, 3000000 nanoseconds".
void describe_cost(struct tw_buffer *out, const struct tw_event_info *event, struct tw_cost cost);

// Its name, or else its image and address; "[unknown]" for NULL. It needs escaping.
void describe_procedure(struct tw_buffer *out, const struct tw_procedure *procedure);
void add_procedure_name(struct tw_buffer *out, const struct tw_procedure *procedure);
// Without its folder, unless it has none such as [vdso].
const char *image_name(const char *path);

// Each adds `,"key":value`. NaN is null.
void json_fraction(struct tw_buffer *out, const char *key, double value);
// Two objects by event: of counts under `key`, and of weights under `weights_key`. An event has
// null where `is_known`, which may be NULL, is false.
void json_costs(struct tw_buffer *out, const struct gathering *gathering, const char *key,
		const char *weights_key, const struct tw_cost *costs, const bool *is_known);
// The last record, with a count of something and the totals.
void json_summary(struct tw_buffer *out, const struct gathering *gathering, const char *key,
		  size_t count);
// A record for each event. `side` may be NULL.
void json_events(struct tw_buffer *out, const struct gathering *gathering, const char *side);

#endif
