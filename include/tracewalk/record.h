/** @file Running a program and recording it. */
#ifndef TRACEWALK_RECORD_H
#define TRACEWALK_RECORD_H

#include <tracewalk/error.h>

TW_BEGIN_DECLS

enum tw_record_flags {
	/** Child processes run unrecorded. */
	TW_RECORD_NO_CHILDREN = 1 << 0,
	/** A process runs unrecorded once it has become another program. */
	TW_RECORD_NO_EXEC = 1 << 1,
};

/** Zero means the default everywhere. */
struct tw_record_options {
	/** sizeof(struct tw_record_options) */
	size_t size;
	/**
	 * "hardware", "translate", "step" or "qemu". The default is the first where the machine has
	 * Intel PT that may be used and the other options allow it, and otherwise the second; with
	 * `pid`, the third; and for an Arm program, the fourth.
	 */
	const char *engine;
	/** Told the program's process id before its first instruction, for passing signals on. */
	void (*started)(void *context, int pid);
	void *started_context;
	/** Any of enum tw_record_flags. */
	uint64_t flags;
	/** Keep only the end of the run: about this many bytes of flow, before compression. */
	uint64_t last_bytes;
	/** Begin at the first entry to a function, and end before the next entry to one. */
	const char *start_at, *stop_at;
	/** Record this process, in place of a new one, and leave it running. */
	uint64_t pid;
	/** With `pid`: asked at each step, and when a signal interrupts the wait. True ends it. */
	bool (*should_stop)(void *context);
	/** Told of each program that is recorded slowly, unfaithfully or not at all. */
	void (*warn)(void *context, const char *text);
	void *context;
};

struct tw_record_result {
	/** The program's exit status, or 128 plus the signal that ended it. */
	int status;
	/** The hardware engine gives no counts. */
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
 * even then, and the file keeps what was written whole. With `pid`, @p argv may be NULL.
 */
TW_API struct tw_error *tw_record(const char *path, char *const argv[],
				  const struct tw_record_options *options,
				  struct tw_record_result *out);

TW_END_DECLS

#endif
