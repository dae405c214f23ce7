// The client's end of a connection that speaks the GDB remote protocol.
#ifndef TW_SOURCE_REMOTE_H
#define TW_SOURCE_REMOTE_H

#include "format/gdb_packet.h"

#include <signal.h>

// The first failure is kept, and every later reply is empty, which the protocol uses for "not
// supported". A zeroed one is closed.
struct tw_remote {
	int fd;
	bool is_open;
	uint64_t timeout_ms;
	struct tw_error *failure;
	// It said that it had stopped, without being asked.
	bool was_running;
	// What it answered to qSupported, between semicolons; and the most that a reply may hold.
	char *features;
	size_t packet_bytes;
	struct tw_gdb_parser parser;
	uint8_t received[16 * TW_KIB];
	struct tw_reader unread;
	// The signals that were blocked before.
	sigset_t blocked;
};

// SIGINT and SIGTERM then wait for tw_remote_deinit(), and fail the connection meanwhile.
struct tw_error *tw_remote_init(struct tw_remote *remote, const char *address, uint64_t timeout_ms);
void tw_remote_deinit(struct tw_remote *remote);

// The reply lives until the next request, and `parser.body` has its size. After a failure, the
// request is still sent.
TW_PRINTF(2, 3) const char *tw_remote_ask(struct tw_remote *remote, const char *format, ...);

// False unless all could be read.
bool tw_remote_read_memory(struct tw_remote *remote, uint64_t address, uint8_t *out, size_t size);
// Replaces `out` by an object of qXfer, or by as much of it as came. After false, the last reply
// says why.
bool tw_remote_read_object(struct tw_remote *remote, const char *object, const char *annex,
			   struct tw_buffer *out);

#endif
