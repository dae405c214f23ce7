// The kinds of file that a profile is made from. Each adds the input in hand.
#ifndef TW_ANALYSIS_INPUTS_H
#define TW_ANALYSIS_INPUTS_H

#include "analysis/profile.h"
#include "trace/census.h"

// `recording` has only been opened.
struct tw_error *tw_add_samples(struct tw_profile *profile, struct tw_recording *recording,
				bool *has_trace);
struct tw_error *tw_add_callgrind(struct tw_profile *profile, const struct tw_file *file,
				  struct tw_bytes text);
struct tw_error *tw_add_pprof(struct tw_profile *profile, const struct tw_file *file);
struct tw_error *tw_add_trace(struct tw_profile *profile, struct tw_trace *trace,
			      struct tw_excerpt excerpt, bool *has_gaps);

// The names of the sample types that carry an event's other numbers in a saved profile are the
// event's with these after it.
#define TW_SUFFIX_SAMPLES "_samples"
#define TW_SUFFIX_SPAN_CYCLES "_span_cycles"
extern const char *const tw_link_suffixes[TW_LINK_KIND_COUNT];

#endif
