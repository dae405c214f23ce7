// One instruction, moved into the cache and kept off the registers that the translator takes.
#ifndef TW_RECORD_TRANSLATE_REWRITE_H
#define TW_RECORD_TRANSLATE_REWRITE_H

#include "record/translate/emitter.h"

#include <Zydis/Zydis.h>

enum tw_guest_kind {
	TW_GUEST_PLAIN,
	TW_GUEST_JUMP,
	TW_GUEST_CALL,
	TW_GUEST_CONDITIONAL,
	TW_GUEST_RETURN,
	TW_GUEST_INDIRECT_JUMP,
	TW_GUEST_INDIRECT_CALL,
	TW_GUEST_SYSTEM_CALL,
	// It must run where it is: it is invalid or rare, or uses GS.
	TW_GUEST_NATIVE,
};

struct tw_guest_insn {
	uint64_t address;
	// Of a direct branch, or of an operand that is relative to RIP.
	uint64_t target;
	uint8_t bytes[TW_INSN_MAX_BYTES], kind;
	ZydisDecodedInstruction decoded;
	// Decoded only where they matter; the count is otherwise 0.
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint8_t operand_count;
	// A bit for each general register.
	uint16_t used, written;
	bool is_relative, has_high_byte;
	// Somewhere other than the stack. Known only if all operands were asked for.
	bool stores;
};

// `insn` has its address and `size` bytes.
void tw_guest_decode(struct tw_guest_insn *insn, size_t size, bool needs_operands);

// `after` is the distance and counts that hold once it has run.
void tw_rewrite_plain(struct tw_emitter *emitter, const struct tw_guest_insn *insn,
		      struct tw_mark after);
// Gets an indirect jump's or call's target into r10. rcx has been saved, and may be changed.
void tw_rewrite_target(struct tw_emitter *emitter, const struct tw_guest_insn *insn);

#endif
