#include "gpu/formulas.h"

#include <math.h>

#define UNUSED __attribute__((unused))
#define NARROW(name, type, field, result)                                                          \
	static void name(tw_gpu_lane *restrict out, const tw_gpu_lane *const in[3],                \
			 unsigned lanes)                                                           \
	{                                                                                          \
		const tw_gpu_lane *first = in[0], *second = in[1], *third = in[2];                 \
		TW_GPU_EACH_LANE (i, lanes) {                                                      \
			UNUSED type a = first[i].field, b = second[i].field, c = third[i].field;   \
			out[i].field = result;                                                     \
		}                                                                                  \
	}
#define REAL(name, result) NARROW(real_##name, float, real, result)
#define WIDE(name, result)                                                                         \
	static int64_t wide_##name(UNUSED int64_t a, UNUSED int64_t b, UNUSED int64_t c,           \
				   UNUSED unsigned bits)                                           \
	{                                                                                          \
		return (int64_t)(result);                                                          \
	}
// For what the lower bits of the sources decide.
#define BOTH(name, result)                                                                         \
	NARROW(wrapping_##name, uint32_t, bits, result)                                            \
	WIDE(name, result)

// The largest float below 1 stands for a fraction that would round up to it.
static float fraction(float value)
{
	float part = value - floorf(value);
	return part >= 1 ? 0x1.fffffep-1f : part;
}

REAL(mov, a)
REAL(add, a + b)
REAL(mul, (a * b))
REAL(mad, fmaf(b, c, a))
REAL(mac, fmaf(a, b, c))
REAL(lrp, fmaf(a, b, (1 - a) * c))
REAL(frc, fraction(a))
REAL(rndd, floorf(a))
REAL(rndu, ceilf(a))
REAL(rnde, tw_gpu_nearest_even(a))
REAL(rndz, truncf(a))
REAL(inv, 1 / a)
REAL(fdiv, a / b)
REAL(pow, powf(fabsf(a), b))
REAL(log, log2f(a))
REAL(exp, exp2f(a))
REAL(sqrt, sqrtf(a))
REAL(rsqt, (float)(1 / sqrt((double)a)))
REAL(sin, sinf(a))
REAL(cos, cosf(a))

static int64_t leading_zeros(uint32_t value)
{
	return value ? __builtin_clz(value) : 32;
}

// Of the first bit that differs from the sign, counted from the top.
static int64_t first_high(int64_t value)
{
	uint32_t bits = (uint32_t)(value < 0 ? ~value : value);
	return bits ? leading_zeros(bits) : -1;
}

static uint32_t reverse(uint32_t value)
{
	uint32_t reversed = 0;
	for (unsigned i = 0; i < 32; i++)
		reversed |= (value >> i & 1) << (31 - i);
	return reversed;
}

static uint64_t rotate_left(int64_t value, int64_t count, unsigned bits)
{
	uint64_t low = (uint64_t)value & tw_low_bits(bits);
	return (low << bits | low) >> (bits - (count & (bits - 1))) & tw_low_bits(bits);
}

static int64_t field(int64_t width, int64_t offset, int64_t value, bool is_signed)
{
	uint64_t mask = tw_low_bits(width & 31), bits = (uint64_t)(value >> (offset & 31)) & mask;
	return (int64_t)(is_signed && bits > mask / 2 ? bits | ~mask : bits);
}

static uint32_t look_up(unsigned table, int64_t a, int64_t b, int64_t c)
{
	int64_t result = 0;
	for (unsigned row = 0; row < 8; row++)
		if (table >> row & 1)
			result |= (row & 1 ? a : ~a) & (row & 2 ? b : ~b) & (row & 4 ? c : ~c);
	return (uint32_t)result;
}

// Of four bytes each. `signs` has a bit for each side that has signs.
static int64_t dot(int64_t left, int64_t right, unsigned signs)
{
	int64_t sum = 0;
	for (unsigned i = 0; i < 32; i += 8)
		sum += field(8, i, left, signs & 1) * field(8, i, right, signs & 2);
	return sum;
}

BOTH(mov, a)
BOTH(add, a + b)
BOTH(add3, a + b + c)
BOTH(mul, (uint64_t)a *(uint64_t)b)
BOTH(mad, a + (uint64_t)b * (uint64_t)c)
BOTH(mac, c + (uint64_t)a * (uint64_t)b)
BOTH(not, ~a)
BOTH(and, (a & b))
BOTH(or, a | b)
BOTH(xor, a ^ b)
BOTH(shl, (uint64_t)a << (b & 31))
BOTH(shr, (uint32_t)a >> (b & 31))
BOTH(asr, (int32_t)a >> (b & 31))
WIDE(addc, (uint64_t)(uint32_t)a + (uint32_t)b)
WIDE(subb, ((uint64_t)(uint32_t)a - (uint32_t)b) & tw_low_bits(33))
WIDE(avg, (a + b + 1) >> 1)
WIDE(rol, rotate_left(a, b, bits))
WIDE(ror, rotate_left(a, -b, bits))
WIDE(lzd, leading_zeros((uint32_t)a))
WIDE(fbh, first_high(a))
WIDE(fbl, __builtin_ffs((int)a) - 1)
WIDE(cbit, __builtin_popcountll((uint64_t)a &tw_low_bits(bits)))
WIDE(bfrev, reverse((uint32_t)a))
WIDE(bfe, field(a, b, c, false))
WIDE(signed_bfe, field(a, b, c, true))
WIDE(bfi1, tw_low_bits(a & 31) << (b & 31))
WIDE(bfi2, (uint32_t)a
		   ? ((uint64_t)b << __builtin_ctz((uint32_t)a) & (uint64_t)a) | (uint64_t)(c & ~a)
		   : (uint64_t)c)
WIDE(bfn, look_up(bits, a, b, c))
WIDE(dp4a, a + dot(b, c, 0))
WIDE(dp4a_su, a + dot(b, c, 1))
WIDE(dp4a_us, a + dot(b, c, 2))
WIDE(dp4a_ss, a + dot(b, c, 3))
WIDE(iqot, b ? a / b : -1)
WIDE(irem, b ? a % b : -1)

#define ON_REALS(name) real_##name, NULL, NULL
#define ON_INTEGERS(name) NULL, wide_##name, NULL
#define ON_BITS(name) NULL, wide_##name, wrapping_##name
#define ON_ALL(name) real_##name, wide_##name, wrapping_##name

// Some formulas depend on which sources have signs.
static const char *variant_of(const struct tw_gen_insn *insn)
{
	static const char *const dots[] = { "dp4a", "dp4a:su", "dp4a:us", "dp4a:ss" };
	bool second = insn->operands[2].type == TW_GEN_D,
	     third = insn->operands[3].type == TW_GEN_D;
	if (!strcmp(insn->mnemonic, "dp4a"))
		return dots[second + 2 * third];
	return !strcmp(insn->mnemonic, "bfe") && third ? "bfe:d" : insn->mnemonic;
}

const struct tw_gpu_formula *tw_gpu_formula_find(const struct tw_gen_insn *insn)
{
	static const struct tw_gpu_formula formulas[] = {
		{ "mov", 1, TW_GPU_COMPUTES, ON_ALL(mov) },
		{ "add", 2, TW_GPU_COMPUTES, ON_ALL(add) },
		{ "mul", 2, TW_GPU_COMPUTES, ON_ALL(mul) },
		{ "mad", 3, TW_GPU_COMPUTES, ON_ALL(mad) },
		{ "madm", 3, TW_GPU_COMPUTES, ON_REALS(mad) },
		{ "add3", 3, TW_GPU_COMPUTES, ON_BITS(add3) },
		{ "bfn", 3, TW_GPU_LOOKS_UP, ON_INTEGERS(bfn) },
		{ "dp4a", 3, TW_GPU_COMPUTES, ON_INTEGERS(dp4a) },
		{ "dp4a:su", 3, TW_GPU_COMPUTES, ON_INTEGERS(dp4a_su) },
		{ "dp4a:us", 3, TW_GPU_COMPUTES, ON_INTEGERS(dp4a_us) },
		{ "dp4a:ss", 3, TW_GPU_COMPUTES, ON_INTEGERS(dp4a_ss) },
		{ "dpas", 3, TW_GPU_MULTIPLIES_MATRICES, NULL, NULL, NULL },
		{ "mac", 2, TW_GPU_ACCUMULATES, ON_ALL(mac) },
		{ "cmp", 2, TW_GPU_COMPARES, ON_ALL(mov) },
		{ "sel", 2, TW_GPU_SELECTS, ON_ALL(mov) },
		{ "csel", 3, TW_GPU_SELECTS_BY_THIRD, ON_ALL(mov) },
		{ "not", 1, TW_GPU_COMPUTES, ON_BITS(not ) },
		{ "and", 2, TW_GPU_COMPUTES, ON_BITS(and) },
		{ "or", 2, TW_GPU_COMPUTES, ON_BITS(or) },
		{ "xor", 2, TW_GPU_COMPUTES, ON_BITS(xor) },
		{ "shl", 2, TW_GPU_COMPUTES, ON_BITS(shl) },
		{ "shr", 2, TW_GPU_COMPUTES, ON_BITS(shr) },
		{ "asr", 2, TW_GPU_COMPUTES, ON_BITS(asr) },
		{ "mach", 2, TW_GPU_GIVES_HIGH, ON_BITS(mul) },
		{ "addc", 2, TW_GPU_CARRIES, ON_INTEGERS(addc) },
		{ "subb", 2, TW_GPU_CARRIES, ON_INTEGERS(subb) },
		{ "avg", 2, TW_GPU_COMPUTES, ON_INTEGERS(avg) },
		{ "rol", 2, TW_GPU_COMPUTES, ON_INTEGERS(rol) },
		{ "ror", 2, TW_GPU_COMPUTES, ON_INTEGERS(ror) },
		{ "lzd", 1, TW_GPU_COMPUTES, ON_INTEGERS(lzd) },
		{ "fbh", 1, TW_GPU_COMPUTES, ON_INTEGERS(fbh) },
		{ "fbl", 1, TW_GPU_COMPUTES, ON_INTEGERS(fbl) },
		{ "cbit", 1, TW_GPU_COMPUTES, ON_INTEGERS(cbit) },
		{ "bfrev", 1, TW_GPU_COMPUTES, ON_INTEGERS(bfrev) },
		{ "bfe", 3, TW_GPU_COMPUTES, ON_INTEGERS(bfe) },
		{ "bfe:d", 3, TW_GPU_COMPUTES, ON_INTEGERS(signed_bfe) },
		{ "bfi1", 2, TW_GPU_COMPUTES, ON_INTEGERS(bfi1) },
		{ "bfi2", 3, TW_GPU_COMPUTES, ON_INTEGERS(bfi2) },
		{ "math.iqot", 2, TW_GPU_COMPUTES, ON_INTEGERS(iqot) },
		{ "math.irem", 2, TW_GPU_COMPUTES, ON_INTEGERS(irem) },
		{ "lrp", 3, TW_GPU_COMPUTES, ON_REALS(lrp) },
		{ "frc", 1, TW_GPU_COMPUTES, ON_REALS(frc) },
		{ "rndd", 1, TW_GPU_COMPUTES, ON_REALS(rndd) },
		{ "rndu", 1, TW_GPU_COMPUTES, ON_REALS(rndu) },
		{ "rnde", 1, TW_GPU_COMPUTES, ON_REALS(rnde) },
		{ "rndz", 1, TW_GPU_COMPUTES, ON_REALS(rndz) },
		{ "math.inv", 1, TW_GPU_COMPUTES, ON_REALS(inv) },
		{ "math.invm", 2, TW_GPU_APPROXIMATES, NULL, NULL, NULL },
		{ "math.rsqtm", 1, TW_GPU_APPROXIMATES, NULL, NULL, NULL },
		{ "math.fdiv", 2, TW_GPU_COMPUTES, ON_REALS(fdiv) },
		{ "math.pow", 2, TW_GPU_COMPUTES, ON_REALS(pow) },
		{ "math.log", 1, TW_GPU_COMPUTES, ON_REALS(log) },
		{ "math.exp", 1, TW_GPU_COMPUTES, ON_REALS(exp) },
		{ "math.sqt", 1, TW_GPU_COMPUTES, ON_REALS(sqrt) },
		{ "math.rsqt", 1, TW_GPU_COMPUTES, ON_REALS(rsqt) },
		{ "math.sin", 1, TW_GPU_COMPUTES, ON_REALS(sin) },
		{ "math.cos", 1, TW_GPU_COMPUTES, ON_REALS(cos) },
	};
	const char *mnemonic = variant_of(insn);
	for (size_t i = 0; i < TW_COUNT(formulas); i++)
		if (!strcmp(mnemonic, formulas[i].mnemonic))
			return &formulas[i];
	return NULL;
}
