// Intel GPU instructions, decoded into a form that does not depend on their encoding.
#ifndef TW_ISA_GEN_H
#define TW_ISA_GEN_H

#include "base/arena.h"
#include "base/reader.h"
#include "base/vec.h"

#define TW_GEN_LANES 32
#define TW_GEN_REGISTER_BYTES 32u

// All of a thread's registers lie in one array of bytes. These are where each kind starts.
enum tw_gen_place {
	TW_GEN_GENERAL = 0,
	TW_GEN_ACCUMULATOR = 128 * TW_GEN_REGISTER_BYTES,
	TW_GEN_ADDRESS = TW_GEN_ACCUMULATOR + 4 * TW_GEN_REGISTER_BYTES,
	TW_GEN_FLAGS = TW_GEN_ADDRESS + TW_GEN_REGISTER_BYTES,
	TW_GEN_CONTROL = TW_GEN_FLAGS + TW_GEN_REGISTER_BYTES,
	TW_GEN_STATE = TW_GEN_CONTROL + TW_GEN_REGISTER_BYTES,
	TW_GEN_ENABLES = TW_GEN_STATE + TW_GEN_REGISTER_BYTES,
	TW_GEN_NOTIFICATION = TW_GEN_ENABLES + TW_GEN_REGISTER_BYTES,
	TW_GEN_TIMER = TW_GEN_NOTIFICATION + TW_GEN_REGISTER_BYTES,
	// With room for a whole register to be read from any place.
	TW_GEN_ALL_BYTES = TW_GEN_TIMER + 2 * TW_GEN_REGISTER_BYTES,
};

enum tw_gen_type {
	TW_GEN_UD,
	TW_GEN_D,
	TW_GEN_UW,
	TW_GEN_W,
	TW_GEN_UB,
	TW_GEN_B,
	TW_GEN_F,
	TW_GEN_HF,
	TW_GEN_BF,
	TW_GEN_UQ,
	TW_GEN_Q,
	TW_GEN_DF,
	// Only matrices have these, of four bits and of two.
	TW_GEN_U4,
	TW_GEN_S4,
	TW_GEN_U2,
	TW_GEN_S2,
	// Immediates that pack a vector.
	TW_GEN_UV,
	TW_GEN_V,
	TW_GEN_VF,
};

enum tw_gen_form {
	TW_GEN_NULL,
	TW_GEN_DIRECT,
	// One address register gives the start of the region.
	TW_GEN_INDIRECT,
	// Each row has an address register of its own.
	TW_GEN_INDIRECT_ROWS,
	TW_GEN_IMMEDIATE,
};

struct tw_gen_operand {
	uint8_t form, type;
	// Lane i is element i / width * vertical + i % width * horizontal.
	uint8_t vertical, width, horizontal;
	bool has_type, is_negated, is_absolute, is_inverted;
	// The first byte; if indirect, that of the address register.
	uint16_t place;
	// An immediate, a branch's target, what is added to an indirect address, or how many
	// registers a part of a message has.
	int64_t value;
};

enum tw_gen_condition {
	TW_GEN_ALWAYS,
	TW_GEN_EQ,
	TW_GEN_NE,
	TW_GEN_GT,
	TW_GEN_GE,
	TW_GEN_LT,
	TW_GEN_LE,
	TW_GEN_UNORDERED,
	TW_GEN_OVERFLOW,
	// The first step of a division or a root has already given the result.
	TW_GEN_EARLY_OUT,
};

struct tw_gen_predicate {
	// How many neighbouring flags decide together. 0 if there is no predicate.
	uint8_t group;
	bool needs_all, is_inverted;
	// The first bit, counted from that of f0.0.
	uint8_t flag;
};

struct tw_gen_insn {
	const char *text;
	// With any function, as in math.sqt or send.dc1. Empty if the text was not understood.
	char mnemonic[16];
	uint64_t offset;
	uint8_t lanes, first_lane;
	// The truth table of bfn, and the rows of dpas.
	uint8_t function;
	struct tw_gen_predicate predicate;
	uint8_t condition, condition_flag;
	bool ignores_mask, saturates, writes_accumulator, ends_thread;
	// The destination, if there is one, comes first. A send has both parts of its payload.
	uint8_t operand_count;
	struct tw_gen_operand operands[5];
};

struct tw_gen_code {
	TW_VEC(struct tw_gen_insn) insns;
	struct tw_arena arena;
};

static inline unsigned tw_gen_type_bytes(enum tw_gen_type type)
{
	static const uint8_t sizes[] = { 4, 4, 2, 2, 1, 1, 4, 2, 2, 8, 8, 8, 1, 1, 1, 1, 2, 2, 4 };
	return sizes[type];
}

static inline bool tw_gen_type_is_float(enum tw_gen_type type)
{
	return type == TW_GEN_F || type == TW_GEN_HF || type == TW_GEN_BF || type == TW_GEN_DF ||
	       type == TW_GEN_VF;
}

// Of integers.
static inline bool tw_gen_type_is_signed(enum tw_gen_type type)
{
	return type == TW_GEN_D || type == TW_GEN_W || type == TW_GEN_B || type == TW_GEN_Q ||
	       type == TW_GEN_S4 || type == TW_GEN_S2 || type == TW_GEN_V;
}

static inline bool tw_gen_is_modified(const struct tw_gen_operand *operand)
{
	return operand->is_absolute | operand->is_negated | operand->is_inverted;
}

// The size of the instruction that starts with this word.
static inline unsigned tw_gen_insn_bytes(uint32_t first_word)
{
	return first_word >> 29 & 1 ? 8 : 16;
}

// Nothing gives a kernel's size, but the compiler pads it with zeros, which are no instruction.
static inline bool tw_gen_is_padding(uint32_t first_word)
{
	return !first_word;
}

// On Gen9 a forward goto is taken by the channels whose predicate fails.
static inline bool tw_gen_goto_is_inverted(uint32_t platform)
{
	return platform < 10u << 16;
}

// Fails, naming the package, if Intel's disassembler cannot be loaded.
struct tw_error *tw_gen_require(void);

// `platform` is the disassembler's number for the instruction set. `code` starts zeroed.
struct tw_error *tw_gen_decode(uint32_t platform, struct tw_bytes bytes, struct tw_gen_code *code);
void tw_gen_code_deinit(struct tw_gen_code *code);

// Fills `insn` from its text, which is in the disassembler's syntax with numeric labels.
void tw_gen_parse(struct tw_gen_insn *insn);

#endif
