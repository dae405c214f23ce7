// What the handlers of arithmetic share.
#ifndef TW_GPU_ALU_H
#define TW_GPU_ALU_H

#include "gpu/kernel.h"

#include <math.h>

// Every float, and every integer of 32 bits, is exact as a double.
static inline bool tw_gpu_holds(enum tw_gen_condition condition, double a, double b)
{
	// By condition: the orders that meet it, of less, equal, greater and unordered from bit 0.
	static const uint8_t orders[] = { 15, 2, 13, 4, 6, 1, 3, 8 };
	unsigned order = (unsigned)(a < b) | (unsigned)(a == b) << 1 | (unsigned)(a > b) << 2;
	return orders[condition] & (order ? order : 8);
}

// Whether a minimum or maximum is `a`. It passes over a NaN, and takes -0 for less than 0.
static inline bool tw_gpu_prefers(enum tw_gen_condition condition, double a, double b)
{
	if (a == b)
		return !signbit(a) == (condition == TW_GEN_GE);
	return isnan(b) || tw_gpu_holds(condition, a, b);
}

static inline void tw_gpu_set_flags(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
				    uint32_t mask, uint32_t values)
{
	unsigned shift = op->insn.condition_flag + op->insn.first_lane;
	uint64_t flags = tw_load(thread->registers + TW_GEN_FLAGS, 8);
	flags = (flags & ~((uint64_t)mask << shift)) | (uint64_t)(values & mask) << shift;
	memcpy(thread->registers + TW_GEN_FLAGS, &flags, sizeof flags);
}

// Stops the launch for an indirect address that is outside the registers.
const struct tw_gpu_op *tw_gpu_fail_outside(struct tw_gpu_thread *thread);

// These set the handler, if they have one. The first needs the operation's accesses.
void tw_gpu_prepare_wide(struct tw_gpu_op *op);
void tw_gpu_prepare_matrix(struct tw_gpu_op *op);
// These give arithmetic that has been prepared a faster handler, if they have one.
bool tw_gpu_prepare_idiom(struct tw_gpu_op *op);
void tw_gpu_prepare_vector(struct tw_gpu_op *op);
void tw_gpu_prepare_wide_vector(struct tw_gpu_op *op);

// tw_gpu_lane_elements(), for a product of matrices.
unsigned tw_gpu_matrix_elements(const struct tw_gpu_op *op, unsigned lane, bool written,
				struct tw_gpu_element *out);

// The first step of a / b, or of the root of `a`, for floats or else doubles. True if `out` is the
// result, and false if it is the reciprocal from which the later steps go on.
bool tw_gpu_begin_division(double a, double b, bool is_single, double *out);
bool tw_gpu_begin_root(double a, bool is_single, double *out);

#endif
