// The length and branch kind of AArch64, A32 and Thumb instructions. It needs no library, and takes
// any bits for an instruction.
#ifndef TW_ISA_ARM_H
#define TW_ISA_ARM_H

#include "isa/isa.h"

enum tw_insn_status tw_arm_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				  struct tw_insn *out);

// How an instruction that is no call puts an address of code in the link register.
enum tw_arm_link {
	TW_ARM_LINK_NONE,
	// At a fixed distance from the PC.
	TW_ARM_LINK_FIXED,
	TW_ARM_LINK_COMPUTED,
	// It loads a literal, which may be any number.
	TW_ARM_LINK_LOADED,
};

// `code` holds exactly one instruction. `value` is set for TW_ARM_LINK_FIXED.
enum tw_arm_link tw_arm_link_of(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				uint64_t *value);

static inline bool tw_thumb_is_short(uint32_t first_half)
{
	return first_half < 0xe800;
}

// Between the order in memory and the manual's, which has the first halfword on top.
static inline uint32_t tw_thumb_swap(uint32_t bits)
{
	return bits << 16 | bits >> 16;
}

#endif
