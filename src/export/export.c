#include "export/exporter.h"

#include <tracewalk/export.h>

static const struct tw_exporter *const exporters[] = { &tw_exporter_perf };

struct tw_error *tw_export(struct tw_trace *trace, const char *format, const char *path)
{
	for (size_t i = 0; i < TW_COUNT(exporters); i++)
		if (format ? !strcmp(format, exporters[i]->name)
			   : tw_ends_with(path, exporters[i]->extension))
			return exporters[i]->write(trace, path);
	if (format)
		return tw_error_new(TW_ERR_USAGE, "there is no format '%s'; use --format perf",
				    format);
	return tw_error_new(TW_ERR_USAGE,
			    "%s: the name does not say which format to write; add --format perf",
			    path);
}
