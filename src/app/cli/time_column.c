#include "app/cli/time_column.h"

#include "app/cli/escape.h"

#define SECOND_NS 1000000000

void time_column_add(struct tw_buffer *out, const struct tw_trace *trace, uint64_t tsc,
		     bool is_json)
{
	uint64_t time_ns = tw_trace_time_ns(trace, tsc);
	if (is_json) {
		json_number(out, "tsc", tsc);
		json_number(out, "time_ns", time_ns);
	} else if (time_ns != TW_UNKNOWN) {
		tw_buffer_format(out, "  %8" PRIu64 ".%09" PRIu64, time_ns / SECOND_NS,
				 time_ns % SECOND_NS);
	} else if (tsc != TW_UNKNOWN) {
		tw_buffer_format(out, "  %18" PRIu64, tsc);
	} else {
		tw_buffer_format(out, "  %18s", "-");
	}
}
