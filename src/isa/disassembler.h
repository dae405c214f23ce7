// Going through code of any instruction set, in order of address.
#ifndef TW_ISA_DISASSEMBLER_H
#define TW_ISA_DISASSEMBLER_H

#include "isa/isa.h"

// Starts zeroed but for the syntax.
struct tw_disassembler {
	enum tw_syntax syntax;
	// Some text was only the instruction's bits, for want of LLVM.
	bool lacks_llvm;
	// The instructions that remain of an IT block.
	unsigned guarded;
	enum tw_mode llvm_mode;
	struct tw_llvm *llvm;
};

// One instruction by itself, so with no regard to IT blocks.
enum tw_insn_status tw_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
			      struct tw_insn *out);

// Reads what `code`, which is not empty, starts with. What is no instruction comes out as a plain
// one whose text gives the bytes; so does anything that `is_data`. `text` may be NULL.
void tw_disassemble(struct tw_disassembler *disassembler, enum tw_mode mode, bool is_data,
		    struct tw_bytes code, uint64_t address, struct tw_insn *out, char *text,
		    size_t text_size);

// Ends any IT block, so that the next instruction may come from anywhere.
void tw_disassembler_leave_block(struct tw_disassembler *disassembler);

void tw_disassembler_deinit(struct tw_disassembler *disassembler);

#endif
