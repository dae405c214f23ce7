// The length and branch kind of AArch64, A32 and Thumb instructions. It needs no library, and takes
// any bits for an instruction.
#ifndef TW_ISA_ARM_H
#define TW_ISA_ARM_H

#include "isa/isa.h"

enum tw_insn_status tw_arm_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				  struct tw_insn *out);

#endif
