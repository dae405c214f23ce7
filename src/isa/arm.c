// The encodings are those of the Arm Architecture Reference Manual for A-profile, C4, F3 and F4.
#include "isa/arm.h"

#define SP 13
#define LR 14
#define PC 15
#define ALWAYS 14
// Loads of the PC and of the stack pointer from a ucontext_t, as glibc's setcontext has them:
// ldr x16, [x0, #440] and ldr sp, [lr, #52].
#define A64_RESTORES 0xf940dc10
#define A32_RESTORES 0xe59ed034

static uint32_t field(uint32_t word, unsigned high, unsigned low)
{
	return word >> low & (uint32_t)tw_low_bits(high - low + 1);
}

static uint64_t extend(uint32_t value, unsigned bits)
{
	uint64_t sign = (uint64_t)1 << (bits - 1);
	return (value ^ sign) - sign;
}

static void branch(struct tw_insn *out, enum tw_insn_kind kind, uint64_t target)
{
	out->kind = kind;
	out->target = target;
}

static void call_system(struct tw_insn *out)
{
	out->kind = TW_INSN_FAR;
	out->is_system_call = true;
}

static void end_trap(struct tw_insn *out)
{
	out->kind = TW_INSN_FAR;
	out->stack_use = TW_STACK_ENDS_TRAP;
}

static void load_stack_pointer(struct tw_insn *out, bool is_from_frame)
{
	out->stack_use = is_from_frame ? TW_STACK_LEAVES_FRAME : TW_STACK_SWITCHES;
}

// The comparing branches of FEAT_CMPBR, whose conditions 4 and 5 are unallocated.
static bool is_compare_and_branch(uint32_t word)
{
	return (word & 0x7e000000) == 0x74000000 && field(word, 23, 22) != 2;
}

static void classify_a64(uint32_t word, uint64_t address, struct tw_insn *out)
{
	// By `opc`. Those from 8 on authenticate the pointer.
	static const uint8_t by_register[16] = { TW_INSN_INDIRECT_JUMP, TW_INSN_INDIRECT_CALL,
						 TW_INSN_RETURN, [8] = TW_INSN_INDIRECT_JUMP,
						 TW_INSN_INDIRECT_CALL };
	if ((word & 0x7c000000) == 0x14000000)
		branch(out, word >> 31 ? TW_INSN_CALL : TW_INSN_JUMP,
		       address + 4 * extend(field(word, 25, 0), 26));
	else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000)
		branch(out, TW_INSN_CONDITIONAL, address + 4 * extend(field(word, 23, 5), 19));
	else if ((word & 0x7e000000) == 0x36000000)
		branch(out, TW_INSN_CONDITIONAL, address + 4 * extend(field(word, 18, 5), 14));
	else if (is_compare_and_branch(word))
		branch(out, TW_INSN_CONDITIONAL, address + 4 * extend(field(word, 13, 5), 9));
	else if ((word & 0xffdf0000) == 0xd69f0000)
		end_trap(out);
	else if ((word & 0xfe1f0000) == 0xd61f0000)
		out->kind = by_register[field(word, 24, 21)];
	// retaasppc and retabsppc.
	else if ((word & 0xffc0001f) == 0x5500001f)
		out->kind = TW_INSN_RETURN;
	else if ((word & 0xffe0001f) == 0xd4000001)
		call_system(out);
	// hvc and smc.
	else if ((word & 0xffe0001e) == 0xd4000002)
		out->kind = TW_INSN_FAR;
	else if (word == A64_RESTORES)
		out->stack_use = TW_STACK_RESTORES;
	// mov sp, xN
	else if ((word & 0xfffffc1f) == 0x9100001f && field(word, 9, 5) != 31)
		load_stack_pointer(out, field(word, 9, 5) == 29);
}

static enum tw_insn_kind jump_from(bool is_return)
{
	return is_return ? TW_INSN_RETURN : TW_INSN_INDIRECT_JUMP;
}

// Any arithmetic may write the PC, but its encodings are shared with much that has no destination.
static bool is_a32_arithmetic(uint32_t word)
{
	bool is_multiply_or_transfer = (word & 0x02000090) == 0x90;
	return !field(word, 27, 26) && !is_multiply_or_transfer && field(word, 24, 23) != 2;
}

// rfe; or eret, ldm with ^ and the PC, and arithmetic that sets the flags and the PC.
static bool is_a32_trap_return(uint32_t word)
{
	if (word >> 28 > ALWAYS)
		return (word & 0xfe50ffff) == 0xf8100a00;
	return field(word, 27, 0) == 0x160006e || (word & 0x0e508000) == 0x08508000 ||
	       (is_a32_arithmetic(word) && field(word, 15, 12) == PC && field(word, 20, 20));
}

static void classify_a32(uint32_t word, uint64_t address, struct tw_insn *out)
{
	uint64_t target = address + 8 + 4 * extend(field(word, 23, 0), 24);
	bool loads_word = (word & 0x0c500000) == 0x04100000 && (word & 0x02000010) != 0x02000010;
	out->is_conditional = word >> 28 < ALWAYS;
	out->exchanges = word >> 25 == 0x7d;
	if (out->exchanges)
		branch(out, TW_INSN_CALL, target + (uint64_t)2 * field(word, 24, 24));
	else if (is_a32_trap_return(word))
		end_trap(out);
	else if (word >> 28 > ALWAYS)
		return;
	else if (field(word, 27, 24) == 11)
		branch(out, TW_INSN_CALL, target);
	else if (field(word, 27, 24) == 10)
		branch(out, out->is_conditional ? TW_INSN_CONDITIONAL : TW_INSN_JUMP, target);
	else if (field(word, 27, 4) == 0x12fff1 || field(word, 27, 4) == 0x12fff2)
		out->kind = jump_from(field(word, 3, 0) == LR);
	else if (field(word, 27, 4) == 0x12fff3)
		out->kind = TW_INSN_INDIRECT_CALL;
	else if ((word & 0x0e108000) == 0x08108000 || (loads_word && field(word, 15, 12) == PC))
		out->kind = jump_from(field(word, 19, 16) == SP);
	else if (is_a32_arithmetic(word) && field(word, 15, 12) == PC)
		out->kind = jump_from(field(word, 27, 0) == 0x1a0f00e);
	else if (field(word, 27, 24) == 15)
		call_system(out);
	// hvc and smc.
	else if ((word & 0x0fd000f0) == 0x01400070)
		out->kind = TW_INSN_FAR;
	else if (word == A32_RESTORES)
		out->stack_use = TW_STACK_RESTORES;
	// mov sp, rN
	else if (field(word, 27, 4) == 0x1a0d00)
		load_stack_pointer(out, field(word, 3, 0) == 11);
}

static void classify_t16(uint32_t half, uint64_t next, struct tw_insn *out)
{
	if (half >> 12 == 0xd && field(half, 11, 8) < ALWAYS)
		branch(out, TW_INSN_CONDITIONAL, next + 2 * extend(field(half, 7, 0), 8));
	else if (half >> 11 == 0x1c)
		branch(out, TW_INSN_JUMP, next + 2 * extend(field(half, 10, 0), 11));
	else if ((half & 0xf500) == 0xb100)
		branch(out, TW_INSN_CONDITIONAL,
		       next + (field(half, 9, 9) << 6 | field(half, 7, 3) << 1));
	else if ((half & 0xff80) == 0x4780)
		out->kind = TW_INSN_INDIRECT_CALL;
	else if ((half & 0xff80) == 0x4700 || (half & 0xfd87) == 0x4487)
		out->kind = jump_from(field(half, 6, 3) == LR && field(half, 9, 9));
	else if (half >> 8 == 0xbd)
		out->kind = TW_INSN_RETURN;
	else if (half >> 8 == 0xdf)
		call_system(out);
	// mov sp, rN
	else if ((half & 0xff87) == 0x4685)
		load_stack_pointer(out, field(half, 6, 3) == 7 || field(half, 6, 3) == 11);
	else if (half >> 8 == 0xbf && field(half, 3, 0))
		out->guard_count = (uint8_t)(4 - __builtin_ctz(half));
}

// Armv8.1-M's loop starts that may skip the loop, and its loop ends.
static void classify_loop(uint32_t word, uint64_t next, struct tw_insn *out)
{
	uint64_t distance = field(word, 10, 1) << 2 | field(word, 11, 11) << 1;
	if ((word & 0xff80f001) != 0xf000c001)
		return;
	if (field(word, 19, 16) != PC)
		branch(out, TW_INSN_CONDITIONAL, next + distance);
	else
		branch(out, field(word, 21, 21) ? TW_INSN_JUMP : TW_INSN_CONDITIONAL,
		       next - distance);
}

static void classify_t32_branch(uint32_t word, uint64_t next, struct tw_insn *out)
{
	uint32_t sign = field(word, 26, 26), j1 = field(word, 13, 13), j2 = field(word, 11, 11);
	uint32_t low = field(word, 10, 0) << 1;
	uint64_t far = extend(sign << 24 | (j1 == sign) << 23 | (j2 == sign) << 22 |
				      field(word, 25, 16) << 12 | low,
			      25);
	out->exchanges = (word & 0x5001) == 0x4000;
	if (field(word, 12, 12))
		branch(out, field(word, 14, 14) ? TW_INSN_CALL : TW_INSN_JUMP, next + far);
	else if (out->exchanges)
		branch(out, TW_INSN_CALL, (next & ~(uint64_t)3) + far);
	else if (field(word, 14, 14))
		classify_loop(word, next, out);
	// subs pc, lr and eret.
	else if ((word & 0xfff0ff00) == 0xf3d08f00)
		end_trap(out);
	// hvc and smc.
	else if ((word & 0xffe0f000) == 0xf7e08000)
		out->kind = TW_INSN_FAR;
	// bxj
	else if ((word & 0xfff0ffff) == 0xf3c08f00)
		out->kind = TW_INSN_INDIRECT_JUMP;
	else if (field(word, 25, 22) < ALWAYS)
		branch(out, TW_INSN_CONDITIONAL,
		       next + extend(sign << 20 | j2 << 19 | j1 << 18 | field(word, 21, 16) << 12 |
					     low,
				     21));
}

// `word` has the first halfword on top, as the manual draws it.
static void classify_t32(uint32_t word, uint64_t next, struct tw_insn *out)
{
	bool loads_many = (word & 0xffd08000) == 0xe8908000 || (word & 0xffd08000) == 0xe9108000;
	if ((word & 0xf8008000) == 0xf0008000)
		classify_t32_branch(word, next, out);
	else if ((word & 0xfff0ffe0) == 0xe8d0f000)
		out->kind = TW_INSN_INDIRECT_JUMP;
	// rfe
	else if ((word & 0xffd0ffff) == 0xe810c000 || (word & 0xffd0ffff) == 0xe990c000)
		end_trap(out);
	else if (loads_many || (word & 0xff70f000) == 0xf850f000)
		out->kind = jump_from(field(word, 19, 16) == SP);
}

enum tw_insn_status tw_arm_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				  struct tw_insn *out)
{
	struct tw_reader in = tw_reader_of(code);
	uint32_t first = tw_reader_u16(&in);
	bool is_short = mode == TW_MODE_THUMB && tw_thumb_is_short(first);
	uint32_t second = is_short ? 0 : tw_reader_u16(&in);
	if (in.overrun)
		return TW_INSN_CUT;
	*out = (struct tw_insn){ .target = TW_UNKNOWN, .size_bytes = is_short ? 2 : 4 };
	if (mode == TW_MODE_AARCH64)
		classify_a64(second << 16 | first, address, out);
	else if (mode == TW_MODE_A32)
		classify_a32(second << 16 | first, address, out);
	else if (is_short)
		classify_t16(first, address + 4, out);
	else
		classify_t32(first << 16 | second, address + 4, out);
	if (mode != TW_MODE_AARCH64 && out->target != TW_UNKNOWN)
		out->target &= UINT32_MAX;
	return TW_INSN_DECODED;
}

static enum tw_arm_link a64_link_of(uint32_t word, uint64_t address, uint64_t *value)
{
	*value = address + extend(field(word, 23, 5) << 2 | field(word, 30, 29), 21);
	if ((word & 0x9f00001f) == 0x1000001e)
		return TW_ARM_LINK_FIXED;
	return (word & 0xbf00001f) == 0x1800001e ? TW_ARM_LINK_LOADED : TW_ARM_LINK_NONE;
}

static enum tw_arm_link a32_link_of(uint32_t word, uint64_t address, uint64_t *value)
{
	uint32_t bits = field(word, 7, 0), turn = 2 * field(word, 11, 8);
	uint32_t distance = bits >> turn | bits << (32 - turn) % 32;
	*value = address + 8;
	if (field(word, 27, 0) == 0x1a0e00f)
		return TW_ARM_LINK_FIXED;
	if (field(word, 19, 12) != (PC << 4 | LR))
		return TW_ARM_LINK_NONE;
	if (field(word, 27, 20) == 0x28 || field(word, 27, 20) == 0x24) {
		*value += field(word, 23, 23) ? distance : -(uint64_t)distance;
		return TW_ARM_LINK_FIXED;
	}
	if ((word & 0x0f700000) == 0x05100000)
		return TW_ARM_LINK_LOADED;
	return is_a32_arithmetic(word) ? TW_ARM_LINK_COMPUTED : TW_ARM_LINK_NONE;
}

static enum tw_arm_link thumb_link_of(uint32_t word, uint64_t address, uint64_t *value)
{
	uint64_t distance =
		field(word, 26, 26) << 11 | field(word, 14, 12) << 8 | field(word, 7, 0);
	*value = address + 4;
	if (word == 0x46fe)
		return TW_ARM_LINK_FIXED;
	if ((word & 0xfbff8f00) == 0xf20f0e00) {
		*value = (*value & ~(uint64_t)3) + distance;
		return TW_ARM_LINK_FIXED;
	}
	return (word & 0xff7ff000) == 0xf85fe000 ? TW_ARM_LINK_LOADED : TW_ARM_LINK_NONE;
}

enum tw_arm_link tw_arm_link_of(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				uint64_t *value)
{
	uint32_t word = (uint32_t)tw_load(code.data, code.size);
	if (mode == TW_MODE_THUMB)
		return thumb_link_of(code.size == 4 ? tw_thumb_swap(word) : word, address, value);
	return (mode == TW_MODE_A32 ? a32_link_of : a64_link_of)(word, address, value);
}
