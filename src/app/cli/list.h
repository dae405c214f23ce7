// The list command, on a trace that is already open.
#ifndef TW_CLI_LIST_H
#define TW_CLI_LIST_H

#include "app/cli/output.h"
#include "app/cli/range.h"

// Checks the options, and takes the range out of them.
struct tw_error *list_parse(struct options *options, struct range *out);

// `range` has been resolved. `advice` becomes a string that says what was missing, or "".
struct tw_error *list_add(const struct options *options, struct tw_trace *trace, struct range range,
			  struct output *output, struct tw_buffer *advice);

#endif
