// The formats that a trace can be written in.
#ifndef TW_EXPORT_EXPORTER_H
#define TW_EXPORT_EXPORTER_H

#include "analysis/job.h"
#include "base/new_file.h"
#include <tracewalk/export.h>

struct tw_export {
	struct tw_job job;
	struct tw_export_options options;
	const char *path;
	// What has yet to be written to the file.
	struct tw_buffer out;
	struct tw_new_file file;
};

struct tw_exporter {
	const char *name, *alias;
	// Patterns for the base names of its files, up to a NULL.
	const char *patterns[5];
	// It makes the file at `path`, rather than fill `out`.
	bool has_own_file;
	struct tw_error *(*write)(struct tw_export *export);
	// Why it cannot take a GPU capture, or NULL.
	const char *gpu_refusal;
	// It works without an index.
	bool needs_no_instructions;
};

#define TW_EXPORT_NOT_FOR_GPUS                                                                     \
	"that format is for a processor's code; a GPU capture goes to callgrind, pprof, "          \
	"perfetto, flamegraph or folded"

extern const struct tw_exporter tw_exporter_perf, tw_exporter_perfetto, tw_exporter_callgrind,
	tw_exporter_folded, tw_exporter_flame_graph, tw_exporter_pprof, tw_exporter_bolt,
	tw_exporter_llvm, tw_exporter_pack;

struct tw_error *tw_export_flush(struct tw_export *export);

static inline struct tw_error *tw_export_drain(struct tw_export *export)
{
	return export->out.size >= 256 * TW_KIB ? tw_export_flush(export) : NULL;
}

#endif
