// One line of Tarmac, the text that Arm's simulators write. No standard covers it, so this takes
// what Fast Models, gem5, RTL simulations and the `ES` style are seen to write.
#ifndef TW_FORMAT_TARMAC_H
#define TW_FORMAT_TARMAC_H

#include "base/reader.h"
#include <tracewalk/values.h>

enum tw_tarmac_type {
	// A banner, or a program's output.
	TW_TARMAC_FOREIGN,
	// A record of something that we have no use for.
	TW_TARMAC_OTHER,
	// It has a time, but no record's name.
	TW_TARMAC_NAMELESS,
	TW_TARMAC_BAD,
	TW_TARMAC_BAD_INSTRUCTION,
	TW_TARMAC_INSTRUCTION,
	TW_TARMAC_REGISTER,
	TW_TARMAC_READ,
	TW_TARMAC_WRITE,
	// The address is the PC, or TW_UNKNOWN.
	TW_TARMAC_EXCEPTION,
	// The last instruction went to the address.
	TW_TARMAC_BRANCH,
};

enum tw_tarmac_byte {
	TW_TARMAC_KNOWN,
	TW_TARMAC_UNKNOWN,
	TW_TARMAC_UNTOUCHED,
};

// Keep one from line to line: some lines go on from the one before.
struct tw_tarmac_line {
	enum tw_tarmac_type type;
	// In picoseconds or, with `counts_cycles`, in cycles. TW_UNKNOWN if the line has none.
	uint64_t time;
	bool counts_cycles;
	// These may be empty. The last is an instruction's processor mode, or a register's bank.
	struct tw_bytes cpu, name, bank;
	// For a register, of the first byte within it.
	uint64_t address;
	// An instruction's bits, with Thumb's first halfword on top; or an exception's number.
	uint64_t number;
	enum tw_mode mode;
	bool is_skipped;
	// Of the instruction, or of the value.
	size_t size_bytes;
	// Whether all `states` are TW_TARMAC_KNOWN, in which case they are not set.
	bool is_whole;
	uint8_t bytes[TW_VALUE_MAX_BYTES], states[TW_VALUE_MAX_BYTES];
};

void tw_tarmac_parse(struct tw_bytes text, struct tw_tarmac_line *line);

#endif
