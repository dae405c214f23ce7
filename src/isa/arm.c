// The encodings are those of the Arm Architecture Reference Manual for A-profile, C4, F3 and F4.
#include "isa/arm.h"

#define SP 13
#define LR 14
#define PC 15
#define ALWAYS 14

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

static void classify_a64(uint32_t word, uint64_t address, struct tw_insn *out)
{
	// By `opc`. Those from 8 on authenticate the pointer.
	static const uint8_t by_register[16] = {
		TW_INSN_INDIRECT_JUMP, TW_INSN_INDIRECT_CALL,       TW_INSN_RETURN,
		[4] = TW_INSN_FAR,     [8] = TW_INSN_INDIRECT_JUMP, TW_INSN_INDIRECT_CALL
	};
	if ((word & 0x7c000000) == 0x14000000)
		branch(out, word >> 31 ? TW_INSN_CALL : TW_INSN_JUMP,
		       address + 4 * extend(field(word, 25, 0), 26));
	else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000)
		branch(out, TW_INSN_CONDITIONAL, address + 4 * extend(field(word, 23, 5), 19));
	else if ((word & 0x7e000000) == 0x36000000)
		branch(out, TW_INSN_CONDITIONAL, address + 4 * extend(field(word, 18, 5), 14));
	else if ((word & 0xfe1f0000) == 0xd61f0000)
		out->kind = by_register[field(word, 24, 21)];
	else if ((word & 0xffe0001f) == 0xd4000001)
		call_system(out);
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

static void classify_a32(uint32_t word, uint64_t address, struct tw_insn *out)
{
	uint64_t target = address + 8 + 4 * extend(field(word, 23, 0), 24);
	bool loads_word = (word & 0x0c500000) == 0x04100000 && (word & 0x02000010) != 0x02000010;
	out->is_conditional = word >> 28 < ALWAYS;
	if (word >> 25 == 0x7d)
		branch(out, TW_INSN_CALL, target + (uint64_t)2 * field(word, 24, 24));
	else if (word >> 28 > ALWAYS)
		return;
	else if (field(word, 27, 25) == 5)
		branch(out, field(word, 24, 24) ? TW_INSN_CALL : TW_INSN_JUMP, target);
	else if (field(word, 27, 4) == 0x12fff1)
		out->kind = jump_from(field(word, 3, 0) == LR);
	else if (field(word, 27, 4) == 0x12fff3)
		out->kind = TW_INSN_INDIRECT_CALL;
	else if ((word & 0x0e108000) == 0x08108000 || (loads_word && field(word, 15, 12) == PC))
		out->kind = jump_from(field(word, 19, 16) == SP);
	else if (is_a32_arithmetic(word) && field(word, 15, 12) == PC)
		out->kind = jump_from(field(word, 27, 0) == 0x1a0f00e);
	else if (field(word, 27, 24) == 15)
		call_system(out);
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
	else if (half >> 8 == 0xbf && field(half, 3, 0))
		out->guard_count = (uint8_t)(4 - __builtin_ctz(half));
}

static void classify_t32_branch(uint32_t word, uint64_t next, struct tw_insn *out)
{
	uint32_t sign = field(word, 26, 26), j1 = field(word, 13, 13), j2 = field(word, 11, 11);
	uint32_t low = field(word, 10, 0) << 1;
	uint64_t far = extend(sign << 24 | (j1 == sign) << 23 | (j2 == sign) << 22 |
				      field(word, 25, 16) << 12 | low,
			      25);
	if (field(word, 12, 12))
		branch(out, field(word, 14, 14) ? TW_INSN_CALL : TW_INSN_JUMP, next + far);
	else if (field(word, 14, 14))
		branch(out, TW_INSN_CALL, (next & ~(uint64_t)3) + far);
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
	else if (loads_many || (word & 0xff70f000) == 0xf850f000)
		out->kind = jump_from(field(word, 19, 16) == SP);
}

enum tw_insn_status tw_arm_decode(enum tw_mode mode, struct tw_bytes code, uint64_t address,
				  struct tw_insn *out)
{
	struct tw_reader in = tw_reader_of(code);
	uint32_t first = tw_reader_u16(&in);
	bool is_short = mode == TW_MODE_THUMB && first < 0xe800;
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
