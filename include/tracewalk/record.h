/** @file Running a program and recording it. */
#ifndef TRACEWALK_RECORD_H
#define TRACEWALK_RECORD_H

#include <tracewalk/error.h>

TW_BEGIN_DECLS

/** Zero means the default everywhere. */
struct tw_record_options {
	/** sizeof(struct tw_record_options) */
	size_t size;
	/** "step", which is also the default. */
	const char *engine;
	/** Told the program's process id before its first instruction, for passing signals on. */
	void (*started)(void *context, int pid);
	void *started_context;
};

struct tw_record_result {
	/** The program's exit status, or 128 plus the signal that ended it. */
	int status;
	uint32_t threads;
	uint64_t instructions;
};

/**
 * Run @p argv, found through PATH, until it and all its descendants end, and write the recording
 * to @p path. The file is readable by its owner alone, and replaces an older one only when whole.
 *
 * The calling thread must have no other children, since it waits for all of them.
 * @p options may be NULL. Fails with TW_ERR_NOT_FOUND if there is no such program,
 * TW_ERR_CANNOT_RUN if it cannot be run, TW_ERR_USAGE for an unknown engine, and TW_ERR_SYSTEM if
 * tracing is forbidden or the file cannot be written. A program that has started runs to its end
 * even then.
 */
TW_API struct tw_error *tw_record(const char *path, char *const argv[],
				  const struct tw_record_options *options,
				  struct tw_record_result *out);

TW_END_DECLS

#endif
