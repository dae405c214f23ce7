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

enum tw_verdict tw_choice_judge(const struct tw_choice *choice, struct tw_code_names names);
// Whether it skips all of that image, whatever its files and functions are.
bool tw_choice_skips_image(const struct tw_choice *choice, const char *image);

#endif
