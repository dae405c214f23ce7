// A stack that is invented so that gdb's unwinder finds the true callers.
//
// The outermost frame is given an address. The unwind tables then say where each frame's stack and
// frame pointers must be, and in which slots it keeps its return address and its caller's pointers.
// A frame's address depends only on its callers, so it stays the same for as long as the frame
// does.
#ifndef TW_EXPORT_GDB_STACK_H
#define TW_EXPORT_GDB_STACK_H

#include "export/gdb/machine.h"
#include "trace/cursor.h"

// Starts zeroed but for the machine.
struct tw_gdb_stack {
	const struct tw_gdb_machine *machine;
	struct tw_gdb_registers registers;
	// By address.
	TW_VEC(uint64_t) slots;
	struct tw_map slot_numbers;
	tw_calls chain;
	TW_VEC(struct tw_gdb_rule) rules;
	struct tw_map rule_numbers;
};

// Replaces the registers and slots by those of the cursor's position.
struct tw_error *tw_gdb_stack_invent(struct tw_gdb_stack *stack, struct tw_cursor *cursor);
// False if the byte is in no slot.
bool tw_gdb_stack_read(const struct tw_gdb_stack *stack, uint64_t address, uint8_t *out);
void tw_gdb_stack_deinit(struct tw_gdb_stack *stack);

#endif
