// The time of a line of output.
#ifndef TW_CLI_TIME_COLUMN_H
#define TW_CLI_TIME_COLUMN_H

#include "app/cli/options.h"

// Adds JSON fields, or a column of fixed width with two spaces before it.
void time_column_add(struct tw_buffer *out, const struct tw_trace *trace, uint64_t tsc,
		     bool is_json);

#endif
