// The packets of the GDB remote protocol: $, a body, # and a checksum.
#ifndef TW_FORMAT_GDB_PACKET_H
#define TW_FORMAT_GDB_PACKET_H

#include "base/buffer.h"

#define TW_GDB_MAX_PACKET_BYTES (4 * TW_MIB)
#define TW_GDB_INTERRUPT 3

enum tw_gdb_event {
	// The bytes ran out first.
	TW_GDB_MORE,
	TW_GDB_PACKET,
	// Its checksum is wrong, or it is too long.
	TW_GDB_DAMAGED,
	// The other end asks for the last packet again.
	TW_GDB_REFUSED,
	TW_GDB_INTERRUPTED,
};

// A zeroed one is between packets.
struct tw_gdb_parser {
	// That of the last packet, without escapes and repeats. A zero byte follows it.
	struct tw_buffer body;
	enum {
		TW_GDB_BETWEEN,
		TW_GDB_BODY,
		TW_GDB_ESCAPE,
		TW_GDB_REPEAT,
		TW_GDB_SUM,
		TW_GDB_SUM_END
	} state;
	char digits[2];
	uint8_t sum;
	bool is_too_long;
	// Only replies have repeats.
	bool has_repeats;
};

// Takes bytes up to the end of the next event.
enum tw_gdb_event tw_gdb_parse(struct tw_gdb_parser *parser, struct tw_reader *in);

void tw_gdb_write(struct tw_buffer *out, struct tw_bytes body);

#endif
