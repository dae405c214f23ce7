// Puts Tarmac's registers and memory into the value channel.
#ifndef TW_SOURCE_TARMAC_VALUES_H
#define TW_SOURCE_TARMAC_VALUES_H

#include "format/tarmac.h"
#include "source/lowered.h"

// r8 to r14, and AArch64's stack pointer.
#define TW_BANKED_REGISTERS 8
// AArch32's modes, and then the exception levels.
#define TW_BANKS 12

// What one processor's lines have said so far. It starts zeroed but for the thread.
struct tw_tarmac_processor {
	uint32_t thread;
	uint64_t position;
	bool is_a32;
	// The first bytes of the last instruction's processor mode; and one more than its bank, or
	// 0.
	uint64_t mode_text;
	unsigned bank;
	// Registers that depend on the mode. A change of mode brings them back without a line.
	uint64_t banked[TW_BANKED_REGISTERS][TW_BANKS];
	bool is_banked[TW_BANKED_REGISTERS][TW_BANKS];
};

struct tw_tarmac_register {
	uint32_t offset, size_bytes;
	// One more than their numbers, or 0.
	uint8_t banked, bank;
	// The value is padded with zeros to this size.
	uint8_t least_bytes;
	bool is_link;
};

// It starts zeroed but for `lowered`.
struct tw_tarmac_values {
	struct tw_lowered *lowered;
	TW_VEC(struct tw_tarmac_register) registers;
	// By a name's hash and whether it is AArch32's: one more than an index above.
	struct tw_map register_numbers, system_numbers;
	uint32_t system_bytes, vector_bytes;
	bool has_a64, has_a32;
};

// Each of these takes a line of its type. `link` is what a line puts in the link register, or
// TW_UNKNOWN.
void tw_tarmac_take_instruction(struct tw_tarmac_values *values,
				struct tw_tarmac_processor *processor,
				const struct tw_tarmac_line *line);
struct tw_error *tw_tarmac_take_register(struct tw_tarmac_values *values,
					 struct tw_tarmac_processor *processor,
					 struct tw_tarmac_line *line, uint64_t *link);
void tw_tarmac_take_memory(struct tw_tarmac_values *values,
			   const struct tw_tarmac_processor *processor,
			   const struct tw_tarmac_line *line);

// Names the registers.
void tw_tarmac_values_finish(struct tw_tarmac_values *values);
void tw_tarmac_values_deinit(struct tw_tarmac_values *values);

#endif
