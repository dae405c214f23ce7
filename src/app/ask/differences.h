// How differences read, as text and as JSON.
#ifndef TW_ASK_DIFFERENCES_H
#define TW_ASK_DIFFERENCES_H

#include "app/ask/places.h"

TW_DEFINE_AUTO(tw_diff);

// A zeroed one is closed.
struct comparing {
	const struct options *options;
	struct subject subjects[2];
	// Both may be the first subject.
	struct subject *sides[2];
	const char *names[2];
	struct output output;
	uint64_t divergences, uncompared;
};

void comparing_deinit(struct comparing *comparing);

// Those of enum tw_diff_flags that the options ask for.
static inline uint64_t diff_flags_of(const struct options *options)
{
	return (options->by_line ? TW_DIFF_BY_LINE : 0) |
	       (options->everything ? TW_DIFF_EVERYTHING : 0);
}

// Compares those parts, and adds what differs and what was left out.
struct tw_error *comparing_run(struct comparing *comparing, const struct tw_excerpt_options *first,
			       const struct tw_excerpt_options *second, int *status);

// The same for two calls in the first subject.
struct tw_error *comparing_run_calls(struct comparing *comparing, int *status);

#endif
