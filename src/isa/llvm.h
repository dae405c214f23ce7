// The text of Arm instructions and of Microsoft's names, from LLVM, which is loaded on first use.
#ifndef TW_ISA_LLVM_H
#define TW_ISA_LLVM_H

#include "isa/isa.h"

// It remembers Thumb's IT blocks, so it takes instructions in order. One thread's own.
struct tw_llvm;

// NULL if LLVM is not installed.
struct tw_llvm *tw_llvm_open(enum tw_mode mode);
void tw_llvm_close(struct tw_llvm *llvm);

// `code` holds exactly the instruction `insn`. False if LLVM does not know it.
bool tw_llvm_format(struct tw_llvm *llvm, struct tw_bytes code, const struct tw_insn *insn,
		    uint64_t address, char *text, size_t text_size);

// A C++ name with its parameters, for the caller to free. NULL without LLVM, or if it is no name.
char *tw_llvm_undecorate(const char *name);

#endif
