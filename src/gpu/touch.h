// What a message does to memory, in a form that does not depend on the device or the message.
#ifndef TW_GPU_TOUCH_H
#define TW_GPU_TOUCH_H

#include "base/util.h"

#define TW_GPU_NO_PLACE UINT16_MAX
// The lane of a block, which the thread moves as a whole.
#define TW_GPU_NO_LANE UINT8_MAX

struct tw_gpu_thread;
struct tw_gpu_op;

enum tw_gpu_touch_kind {
	TW_GPU_READS,
	TW_GPU_WRITES,
	// An atomic, which does both.
	TW_GPU_UPDATES,
};

enum tw_gpu_region {
	// Through a pointer, which nothing bounds.
	TW_GPU_IN_FLAT,
	// Through a bound buffer.
	TW_GPU_IN_BUFFER,
	TW_GPU_IN_SHARED,
	// The thread's own scratch space, for spills and private arrays.
	TW_GPU_IN_SCRATCH,
	// One channel of a texel, which has a whole element of the registers.
	TW_GPU_IN_IMAGE,
	// The thread's arguments, where it loads them itself.
	TW_GPU_IN_PAYLOAD,
};

// Neighbouring bytes of memory that one lane moves to or from neighbouring bytes of registers.
struct tw_gpu_touch {
	// In the process, or else in shared memory.
	uint64_t address;
	// Of the buffer or the shared memory. Elsewhere they are 0 and UINT64_MAX.
	uint64_t base, extent_bytes;
	uint16_t size_bytes;
	// The first byte in the registers of what is read, of what is written or combined, and of
	// the address. Any may be TW_GPU_NO_PLACE.
	uint16_t reply_place, data_place, address_place;
	uint8_t kind, region;
	// The thread's channel, or TW_GPU_NO_LANE.
	uint8_t lane;
	// It lies past the extent, so it reads zeros and writes nothing.
	bool is_outside;
};

// Shown each touch just before it takes effect, even one that will find no memory mapped.
typedef void tw_gpu_observer(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			     const struct tw_gpu_touch *touch);

#endif
