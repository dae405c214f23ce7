// The formats that a trace can be written in.
#ifndef TW_EXPORT_EXPORTER_H
#define TW_EXPORT_EXPORTER_H

#include "trace/trace.h"

struct tw_exporter {
	const char *name, *extension;
	struct tw_error *(*write)(struct tw_trace *trace, const char *path);
};

extern const struct tw_exporter tw_exporter_perf;

#endif
