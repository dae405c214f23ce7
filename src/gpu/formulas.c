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

// Whatever the rounding mode.
static float nearest_even(float value)
{
	return fabsf(value - truncf(value)) == 0.5f ? 2 * roundf(value / 2) : roundf(value);
}

REAL(mov, a)
REAL(add, a + b)
REAL(mul, (a * b))
REAL(mad, fmaf(b, c, a))
REAL(mac, fmaf(a, b, c))
REAL(frc, fraction(a))
REAL(rndd, floorf(a))
REAL(rndu, ceilf(a))
REAL(rnde, nearest_even(a))
REAL(rndz, truncf(a))
REAL(inv, 1 / a)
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

BOTH(mov, a)
BOTH(add, a + b)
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
WIDE(iqot, b ? a / b : -1)
WIDE(irem, b ? a % b : -1)

#define ON_REALS(name) real_##name, NULL, NULL
#define ON_INTEGERS(name) NULL, wide_##name, NULL
#define ON_BITS(name) NULL, wide_##name, wrapping_##name
#define ON_ALL(name) real_##name, wide_##name, wrapping_##name

const struct tw_gpu_formula *tw_gpu_formula_find(const char *mnemonic)
{
	static const struct tw_gpu_formula formulas[] = {
		{ "mov", 1, TW_GPU_COMPUTES, ON_ALL(mov) },
		{ "add", 2, TW_GPU_COMPUTES, ON_ALL(add) },
		{ "mul", 2, TW_GPU_COMPUTES, ON_ALL(mul) },
		{ "mad", 3, TW_GPU_COMPUTES, ON_ALL(mad) },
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
		{ "frc", 1, TW_GPU_COMPUTES, ON_REALS(frc) },
		{ "rndd", 1, TW_GPU_COMPUTES, ON_REALS(rndd) },
		{ "rndu", 1, TW_GPU_COMPUTES, ON_REALS(rndu) },
		{ "rnde", 1, TW_GPU_COMPUTES, ON_REALS(rnde) },
		{ "rndz", 1, TW_GPU_COMPUTES, ON_REALS(rndz) },
		{ "math.inv", 1, TW_GPU_COMPUTES, ON_REALS(inv) },
		{ "math.log", 1, TW_GPU_COMPUTES, ON_REALS(log) },
		{ "math.exp", 1, TW_GPU_COMPUTES, ON_REALS(exp) },
		{ "math.sqt", 1, TW_GPU_COMPUTES, ON_REALS(sqrt) },
		{ "math.rsqt", 1, TW_GPU_COMPUTES, ON_REALS(rsqt) },
		{ "math.sin", 1, TW_GPU_COMPUTES, ON_REALS(sin) },
		{ "math.cos", 1, TW_GPU_COMPUTES, ON_REALS(cos) },
	};
	for (size_t i = 0; i < TW_COUNT(formulas); i++)
		if (!strcmp(mnemonic, formulas[i].mnemonic))
			return &formulas[i];
	return NULL;
}
