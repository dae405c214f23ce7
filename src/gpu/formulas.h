// What each arithmetic instruction computes.
#ifndef TW_GPU_FORMULAS_H
#define TW_GPU_FORMULAS_H

#include "gpu/lanes.h"

typedef void tw_gpu_narrow_fn(tw_gpu_lane *restrict out, const tw_gpu_lane *const in[3],
			      unsigned lanes);
// `bits` is the width of the first source, or the instruction's truth table.
typedef int64_t tw_gpu_wide_fn(int64_t a, int64_t b, int64_t c, unsigned bits);

enum tw_gpu_shape {
	TW_GPU_COMPUTES,
	// The third source is the accumulator.
	TW_GPU_ACCUMULATES,
	// With AccWrEn the accumulator gets the upper half of the result, or else the lower half
	// and the destination the upper.
	TW_GPU_CARRIES,
	TW_GPU_GIVES_HIGH,
	TW_GPU_LOOKS_UP,
	// The first step of a division or a root.
	TW_GPU_APPROXIMATES,
	TW_GPU_MULTIPLIES_MATRICES,
	TW_GPU_COMPARES,
	TW_GPU_SELECTS,
	// By comparing its third source with zero.
	TW_GPU_SELECTS_BY_THIRD,
};

struct tw_gpu_formula {
	const char *mnemonic;
	uint8_t sources, shape;
	// On floats; on integers exactly; and, if there is a quicker way, modulo 2^32. Any may be
	// NULL.
	tw_gpu_narrow_fn *real;
	tw_gpu_wide_fn *wide;
	tw_gpu_narrow_fn *wrapping;
};

// NULL if there is none.
const struct tw_gpu_formula *tw_gpu_formula_find(const struct tw_gen_insn *insn);

#endif
