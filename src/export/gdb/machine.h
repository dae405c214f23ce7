// A processor's registers, as gdb and DWARF number them.
#ifndef TW_EXPORT_GDB_MACHINE_H
#define TW_EXPORT_GDB_MACHINE_H

#include "base/util.h"
#include <tracewalk/walk.h>

// By DWARF's numbers, which for every machine here are below these two.
#define TW_GDB_PC 33
#define TW_GDB_FLAGS 34
#define TW_GDB_REGISTERS 35

struct tw_gdb_machine {
	const char *architecture;
	// DWARF's number of each register of a `g` reply. The flags have four bytes.
	uint8_t order[TW_GDB_REGISTERS], count;
	uint8_t word_bytes, stack_pointer, frame_pointer, return_column;
	// A call leaves its return address in a register.
	bool has_link_register;
	// What a trace with values calls the numbered ones, or NULL.
	const char *prefix;
	// gdb's number of the flags, if they are not in a `g` reply; or 0.
	uint8_t flags_number;
};

// NULL if gdb cannot be served that code.
const struct tw_gdb_machine *tw_gdb_machine_of(enum tw_mode mode);

struct tw_gdb_registers {
	uint64_t values[TW_GDB_REGISTERS];
	// A bit for each.
	uint64_t known;
};

static inline void tw_gdb_register_set(struct tw_gdb_registers *registers, unsigned number,
				       uint64_t value)
{
	registers->values[number] = value;
	registers->known |= (uint64_t)1 << number;
}

#endif
