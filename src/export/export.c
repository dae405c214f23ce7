#include "base/new_file.h"
#include "export/exporter.h"

#include <fnmatch.h>

static const struct tw_exporter *const exporters[] = {
	&tw_exporter_perfetto, &tw_exporter_flame_graph, &tw_exporter_folded,
	&tw_exporter_pprof,    &tw_exporter_bolt,        &tw_exporter_llvm,
	&tw_exporter_perf,     &tw_exporter_pack,        &tw_exporter_callgrind,
};

static bool fits(const struct tw_exporter *exporter, const char *format, const char *path)
{
	if (format)
		return !strcasecmp(format, exporter->name) ||
		       (exporter->alias && !strcasecmp(format, exporter->alias));
	for (const char *const *pattern = exporter->patterns; *pattern; pattern++)
		if (!fnmatch(*pattern, tw_base_name(path), FNM_CASEFOLD))
			return true;
	return false;
}

static struct tw_error *choose(const char *format, const char *path, const struct tw_exporter **out)
{
	TW_AUTO_BUFFER struct tw_buffer names = { 0 };
	for (size_t i = 0; i < TW_COUNT(exporters); i++) {
		if (fits(*out = exporters[i], format, path))
			return NULL;
		tw_buffer_format(&names, "%s%s", i ? ", " : "", exporters[i]->name);
	}
	tw_buffer_string(&names, "");
	TW_TRY(tw_buffer_check(&names));
	if (format)
		return tw_error_new(TW_ERR_USAGE, "there is no format '%s'; --format takes %s",
				    format, names.data);
	return tw_error_new(TW_ERR_USAGE,
			    "%s: the name does not say which format to write; add --format, with "
			    "one of %s",
			    path, names.data);
}

struct tw_error *tw_export_format(const char *format, const char *path, const char **out)
{
	const struct tw_exporter *exporter;
	TW_TRY(choose(format, path, &exporter));
	*out = exporter->name;
	return NULL;
}

struct tw_error *tw_export_flush(struct tw_export *export)
{
	TW_TRY(tw_buffer_check(&export->out));
	TW_TRY(tw_new_file_write(&export->file, tw_buffer_bytes(&export->out)));
	export->out.size = 0;
	return NULL;
}

static void deinit_export(struct tw_export *export)
{
	tw_job_deinit(&export->job);
	tw_buffer_deinit(&export->out);
	tw_new_file_deinit(&export->file);
}

struct tw_error *tw_export_with(struct tw_trace *trace, const char *path,
				const struct tw_export_options *options)
{
	TW_CLEANUP(deinit_export) struct tw_export export = { .path = path };
	const struct tw_exporter *exporter;
	if (options)
		TW_TRY(tw_options_copy(options, &export.options, sizeof export.options));
	TW_TRY(choose(export.options.format, path, &exporter));
	if (trace->launches && exporter->gpu_refusal)
		return tw_error_new(TW_ERR_UNSUPPORTED, "%s", exporter->gpu_refusal);
	TW_TRY(tw_job_init(&export.job, trace, export.options.excerpt));
	if (!exporter->needs_no_instructions && !export.job.instructions)
		return tw_error_new(TW_ERR_UNSUPPORTED, "there are no instructions to write; "
							"`tracewalk list` shows any gaps");
	if (exporter->has_own_file)
		return exporter->write(&export);
	TW_TRY(tw_new_file_init(&export.file, path));
	TW_TRY(exporter->write(&export));
	TW_TRY(tw_export_flush(&export));
	TW_TRY(tw_trace_check(trace));
	return tw_new_file_commit(&export.file);
}

struct tw_error *tw_export(struct tw_trace *trace, const char *format, const char *path)
{
	return tw_export_with(
		trace, path,
		&(struct tw_export_options){ sizeof(struct tw_export_options), .format = format });
}
