// Which instructions to list.
#ifndef TW_CLI_RANGE_H
#define TW_CLI_RANGE_H

#include "app/cli/options.h"

enum range_type {
	RANGE_ALL,
	RANGE_FIRST,
	RANGE_LAST,
	RANGE_BETWEEN,
	// Given by --from and --to.
	RANGE_POSITIONS,
};

struct range {
	enum range_type type;
	// For RANGE_FIRST and RANGE_LAST.
	uint64_t count;
	// These are known for every type after range_resolve().
	uint64_t first, last;
	const struct tw_thread_info *thread;
};

// Takes the range out of the operands, or from the options.
struct tw_error *range_parse(struct options *options, struct range *out);

// The thread that --from or --to names, or 0.
uint64_t range_named_thread(const struct options *options);

// Fits it to the trace. `thread` stays NULL if all threads are meant.
struct tw_error *range_resolve(const struct options *options, struct tw_trace *trace,
			       struct range *range);

#endif
