// Reading jitdump, in which a compiler at run time logs the code that it makes.
#ifndef TW_FORMAT_JITDUMP_H
#define TW_FORMAT_JITDUMP_H

#include "base/reader.h"

enum tw_jit_type {
	TW_JIT_LOAD = 0,
	TW_JIT_MOVE = 1,
	// Comes before the load that it describes.
	TW_JIT_LINES = 2,
};

struct tw_jitdump {
	struct tw_reader in;
	// Whether times are time stamp counts, rather than nanoseconds.
	bool counts_tsc;
};

// All pointers are into the file.
struct tw_jit_record {
	enum tw_jit_type type;
	uint64_t time, address;
	// Loads and moves: a number for the function.
	uint64_t index;
	const char *name;
	struct tw_bytes code;
	struct tw_reader lines;
};

struct tw_error *tw_jitdump_init(struct tw_jitdump *dump, struct tw_bytes file);
// False after the last whole record.
bool tw_jitdump_next(struct tw_jitdump *dump, struct tw_jit_record *out);
bool tw_jitdump_next_line(struct tw_reader *lines, uint64_t *address, const char **file,
			  uint32_t *line);

#endif
