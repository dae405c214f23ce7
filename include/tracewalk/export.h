/** @file Writing a trace in another tool's format, or a part of it as a recording. */
#ifndef TRACEWALK_EXPORT_H
#define TRACEWALK_EXPORT_H

#include <tracewalk/excerpt.h>

TW_BEGIN_DECLS

/** Zero means the default everywhere. */
struct tw_export_options {
	/** sizeof(struct tw_export_options) */
	size_t size;
	/**
	 * "perfetto", "callgrind", "folded", "flamegraph", "pprof", "bolt", "llvm", "perf" or "tw".
	 * The default is chosen by the path.
	 */
	const char *format;
	const struct tw_excerpt_options *excerpt;
	/**
	 * For "perfetto": shorter calls are left out. The default keeps all of a short trace, and
	 * some hundred thousand of a long one.
	 */
	uint64_t min_instructions;
	/**
	 * For "bolt" and "llvm": the path or base name of the image. The default is the program
	 * that ran the most.
	 */
	const char *binary;
};

/**
 * Write @p trace to @p path, replacing an older file only once the new one is whole. @p options
 * may be NULL.
 *
 * "perf" (.data) is a perf.data that perf decodes, of the whole trace. Code that no file on this
 * machine holds is written to the folder PATH.code. It alone needs no index. "tw" is a recording
 * that holds its own code and symbols, and the calls that were open at its start.
 *
 * Fails with TW_ERR_USAGE for an unknown format or an impossible range, TW_ERR_NOT_FOUND for an
 * unknown thread or binary, TW_ERR_UNSUPPORTED if the trace cannot be put in that format,
 * TW_ERR_SYSTEM if writing fails, and TW_ERR_CANCELLED.
 */
TW_API struct tw_error *tw_export_with(struct tw_trace *trace, const char *path,
				       const struct tw_export_options *options);

/** The same, with only a format, which may be NULL. */
TW_API struct tw_error *tw_export(struct tw_trace *trace, const char *format, const char *path);

/** The proper name of the format that those would write. The string is static. */
TW_API struct tw_error *tw_export_format(const char *format, const char *path, const char **out);

TW_END_DECLS

#endif
