/** @file Serving a trace to gdb, by its remote protocol. */
#ifndef TRACEWALK_GDB_H
#define TRACEWALK_GDB_H

#include <tracewalk/cursor.h>

TW_BEGIN_DECLS

/** In a trace without registers, the stack is invented, and lies beneath one of these. */
#define TW_GDB_STACK_TOP UINT64_C(0x5ac00000000)
#define TW_GDB_STACK_TOP_32 UINT64_C(0xe5ac0000)

/** A command that followed `monitor`. */
struct tw_gdb_command {
	const char *text;
	/** Where the debugger is. Changing these moves it. */
	tw_thread_id thread;
	uint64_t position;
	/** The caller of tw_gdb_serve() sets this. It must live until the next command. */
	const char *answer;
};

/** Zero means the default everywhere. */
struct tw_gdb_options {
	/** sizeof(struct tw_gdb_options) */
	size_t size;
	/** File descriptors, which may be the same. They stay open. */
	int input, output;
	/** The default refuses every command. */
	void (*monitor)(void *context, struct tw_gdb_command *command);
	void *context;
};

/**
 * Serve the process of @p cursor's thread, from its position, until gdb detaches or goes away. The
 * cursor is moved, and its breakpoints and its watcher are the server's meanwhile. gdb can read the
 * process's images, and no other file.
 *
 * Fails with TW_ERR_UNSUPPORTED for 16-bit code. A bad packet only gets the protocol's error.
 * Writing to a pipe whose reader has gone raises SIGPIPE, as ever.
 */
TW_API struct tw_error *tw_gdb_serve(struct tw_cursor *cursor,
				     const struct tw_gdb_options *options);

TW_END_DECLS

#endif
