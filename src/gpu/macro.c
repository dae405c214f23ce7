// The first steps of the sequences that divide and take roots with correct rounding.
//
// The hardware keeps more range and precision between the steps than the registers show. Here the
// steps are plain multiply-adds, and the first gives the result at once wherever the hidden bits
// could matter: near the ends of the range, near a tie, and when rounding is not to nearest.
#include "gpu/alu.h"

#include <fenv.h>
#include <float.h>

// In units of the last place. The error of the plain steps is below 2^-20.
#define NEAR_TIE 0x1p-12

static double round_to(double value, bool is_single)
{
	return is_single ? (double)(float)value : value;
}

// No remainder of such numbers can be a denormal.
static bool is_moderate(double value, bool is_single)
{
	double most = is_single ? 0x1p64 : 0x1p896;
	return fabs(value) < most && fabs(value) > 1 / most;
}

// `error` is what the rounded result lacks.
static bool is_delicate(double result, double error, bool is_single)
{
	double unit = ldexp(is_single ? FLT_EPSILON : DBL_EPSILON, ilogb(result));
	double units = fabs(error) / unit;
	// Below a power of two the ties are half as far apart.
	return fegetround() != FE_TONEAREST || fabs(units - 0.5) < NEAR_TIE ||
	       (fabs(units - 0.25) < NEAR_TIE && fabs(result) == ldexp(1, ilogb(result)));
}

bool tw_gpu_begin_division(double a, double b, bool is_single, double *out)
{
	*out = round_to(a / b, is_single);
	if (!is_moderate(a, is_single) || !is_moderate(b, is_single) ||
	    !is_moderate(*out, is_single) || is_delicate(*out, fma(-*out, b, a) / b, is_single))
		return true;
	*out = round_to(1 / b, is_single);
	return false;
}

bool tw_gpu_begin_root(double a, bool is_single, double *out)
{
	*out = round_to(sqrt(a), is_single);
	if (a < 0 || !is_moderate(a, is_single) ||
	    is_delicate(*out, fma(-*out, *out, a) / (2 * *out), is_single))
		return true;
	*out = round_to(1 / sqrt(a), is_single);
	return false;
}
