// 64-bit instructions that are younger than Zydis 4.0: APX, FRED, and new VEX and EVEX opcodes.
#ifndef TW_ISA_X86_RECENT_H
#define TW_ISA_X86_RECENT_H

#include "isa/isa.h"

// Fills `out`, and `name` where the instruction is one that we can spell.
enum tw_insn_status tw_x86_decode_recent(struct tw_bytes code, uint64_t address,
					 struct tw_insn *out, const char **name);

#endif
