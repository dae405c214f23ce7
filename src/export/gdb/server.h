// One conversation with gdb. server.c reads packets, and the other files answer them.
#ifndef TW_EXPORT_GDB_SERVER_H
#define TW_EXPORT_GDB_SERVER_H

#include "export/gdb/process.h"
#include "export/gdb/stack.h"
#include "format/gdb_packet.h"
#include <tracewalk/gdb.h>
#include <tracewalk/scene.h>

#define TW_GDB_REPLY_BYTES (128 * TW_KIB)

// gdb takes its breakpoints out at every stop, and puts them back before it goes on.
struct tw_gdb_trap {
	uint64_t address, size_bytes;
	// As in a Z packet: 0 and 1 break, and the others watch writes, reads or both.
	uint64_t type;
	// The cursor's, or 0 if it has none yet.
	uint32_t number;
	bool is_wanted;
};

struct tw_gdb_server {
	struct tw_gdb_options options;
	struct tw_cursor *cursor;
	struct tw_scene *scene;
	const struct tw_gdb_machine *machine;
	struct tw_gdb_process process;
	struct tw_gdb_stack stack;
	// Where that stack is of.
	struct tw_point invented;
	TW_VEC(struct tw_gdb_trap) traps;
	// The threads that gdb reads, that it resumes or 0 for all, and that its user has chosen.
	tw_thread_id read_thread, resumed_thread, chosen_thread;

	struct tw_gdb_parser parser;
	uint8_t received[4096];
	struct tw_reader unread;
	// The body of the answer, and the last packet that was sent.
	struct tw_buffer reply, sent;
	bool skips_acknowledging, is_interrupted, is_over;
};

// `text` is what follows the packet's name. The reply is empty for a packet that is not known, and
// an error becomes the protocol's.
typedef struct tw_error *tw_gdb_handler(struct tw_gdb_server *server, const char *text);

// Reads a hexadecimal number, and the character `after` unless that is 0.
struct tw_error *tw_gdb_number(const char **text, char after, uint64_t *out);
void tw_gdb_add_hex(struct tw_buffer *out, const void *bytes, size_t size);
// Sends the reply, and empties it.
void tw_gdb_send(struct tw_gdb_server *server);

// running.c
tw_gdb_handler tw_gdb_why, tw_gdb_resume, tw_gdb_continue, tw_gdb_step, tw_gdb_continue_back,
	tw_gdb_step_back, tw_gdb_insert, tw_gdb_remove, tw_gdb_set_thread, tw_gdb_is_alive,
	tw_gdb_monitor;
// reading.c
tw_gdb_handler tw_gdb_read_registers, tw_gdb_read_register, tw_gdb_read_memory, tw_gdb_transfer,
	tw_gdb_file;

#endif
