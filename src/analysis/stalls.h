// Where samples say that a procedure's time went.
#ifndef TW_ANALYSIS_STALLS_H
#define TW_ANALYSIS_STALLS_H

#include "analysis/annotation.h"

struct tw_stalls {
	// The sampled event of time that the procedure has most samples of, or TW_NO_INDEX.
	uint32_t event;
	// In that event's unit: the whole profile's, and the procedure's; and its number of
	// samples.
	double whole, total, sample_count;
	// By instruction, the time that it held up the rest. The owner provides it, zeroed.
	double *times;
};

struct tw_error *tw_stalls_find(const struct tw_annotation *annotation, struct tw_stalls *stalls);

// DCPI's method. Sets, for each instruction, the time that all its executions would take at one
// cycle each; or leaves it 0 where there are too few samples to tell.
struct tw_error *tw_stalls_guess_frequencies(const struct tw_annotation *annotation,
					     const struct tw_stalls *stalls, double *frequencies);

#endif
