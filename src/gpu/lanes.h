// Moving an operand between registers and an array with 32 bits for each lane.
#ifndef TW_GPU_LANES_H
#define TW_GPU_LANES_H

#include "gpu/thread.h"

#include <math.h>

// Loops over lanes go in whole steps of this many, so that the compiler makes them vector code.
#define TW_GPU_STEP 8
#define TW_GPU_EACH_LANE(i, count)                                                                 \
	for (size_t step_ = 0; step_ < (count); step_ += TW_GPU_STEP)                              \
		for (size_t(i) = step_; (i) < step_ + TW_GPU_STEP; (i)++)

#define TW_GPU_SIGN 0x80000000u

// A narrow integer is extended, and a half is held as a float.
typedef union __attribute__((may_alias)) {
	uint32_t bits;
	int32_t number;
	float real;
} tw_gpu_lane;

struct tw_gpu_access;

// Gives the registers themselves where it can, and otherwise `room`. Modifiers are not applied.
// NULL if an indirect address of a lane in `mask` is outside the registers.
typedef const tw_gpu_lane *tw_gpu_loader(const struct tw_gpu_thread *thread,
					 const struct tw_gpu_access *access, uint32_t mask,
					 tw_gpu_lane *room);

struct tw_gpu_access {
	// Not for an operand of 64 bits.
	tw_gpu_loader *load;
	struct tw_gen_operand operand;
	uint8_t lanes;
	// Whether the lanes are consecutive 32-bit elements, and whether they are all one element.
	bool is_plain, is_scalar;
	// Each lane's first byte, from the start of the registers or else from its indirect
	// address.
	uint16_t places[TW_GEN_LANES];
};

// Whatever the rounding mode.
static inline float tw_gpu_nearest_even(float value)
{
	return fabsf(value - truncf(value)) == 0.5f ? 2 * roundf(value / 2) : roundf(value);
}

float tw_gpu_from_half(uint32_t bits);
// Rounds as the host does now.
uint16_t tw_gpu_to_half(float value);

// False if the operand leaves the registers.
bool tw_gpu_access_init(struct tw_gpu_access *access, struct tw_gen_operand operand,
			unsigned lanes);
// These two are false as a loader is NULL. The first gives a lane's first byte.
bool tw_gpu_find_place(const struct tw_gpu_thread *thread, const struct tw_gpu_access *access,
		       unsigned lane, unsigned *place);
bool tw_gpu_store(struct tw_gpu_thread *thread, const struct tw_gpu_access *access, uint32_t mask,
		  const tw_gpu_lane *values);

#endif
