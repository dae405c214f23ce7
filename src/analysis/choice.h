// Whether a struct tw_choice takes some code.
#ifndef TW_ANALYSIS_CHOICE_H
#define TW_ANALYSIS_CHOICE_H

#include "base/error.h"
#include <tracewalk/choice.h>

// Any may be NULL.
struct tw_code_names {
	const char *image, *file, *function;
};

enum tw_verdict {
	TW_TAKEN,
	TW_LEFT_OUT,
	// It is a function that is skipped by name.
	TW_LEFT_OUT_BY_NAME,
};

// Whether a pattern matches the function, or else either of the others.
bool tw_pattern_names_function(const char *pattern, struct tw_code_names names);
bool tw_pattern_matches(const char *pattern, struct tw_code_names names);

enum tw_verdict tw_choice_judge(const struct tw_choice *choice, struct tw_code_names names);

#endif
