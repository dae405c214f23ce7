/** @file Writing a trace in another tool's format. */
#ifndef TRACEWALK_EXPORT_H
#define TRACEWALK_EXPORT_H

#include <tracewalk/trace.h>

TW_BEGIN_DECLS

/**
 * Write @p trace to @p path in @p format, replacing an older file only once the new one is whole.
 * A NULL format is chosen by the path's extension.
 *
 * "perf" (.data) is a perf.data that perf decodes. Code that no file on this machine holds is
 * written to the folder PATH.code.
 *
 * Fails with TW_ERR_USAGE for an unknown format, TW_ERR_UNSUPPORTED if the trace cannot be put in
 * that format, and TW_ERR_SYSTEM if writing fails.
 */
TW_API struct tw_error *tw_export(struct tw_trace *trace, const char *format, const char *path);

TW_END_DECLS

#endif
