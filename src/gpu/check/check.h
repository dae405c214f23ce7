// A launch under the checkers, as each of them sees it.
#ifndef TW_GPU_CHECK_CHECK_H
#define TW_GPU_CHECK_CHECK_H

#include "gpu/check/checkers.h"
#include "gpu/check/liveness.h"
#include "gpu/check/shadow.h"
#include "gpu/facts.h"

// A touch of a buffer or of shared memory.
struct tw_gpu_checked {
	const struct tw_gpu_thread *thread;
	const struct tw_gpu_op *op;
	const struct tw_gpu_touch *touch;
	struct tw_gpu_stamp stamp;
	// If set, it is a read whose reply is used just there.
	const struct tw_gpu_live *live;
	bool is_shared;
};

static inline bool tw_gpu_is_used(const struct tw_gpu_checked *access, size_t first, size_t end)
{
	return !access->live ||
	       tw_gpu_is_live(access->live, access->touch->reply_place + first, end - first);
}

// The first wrong access of an instruction, or of a pair of them.
struct tw_gpu_fault {
	enum tw_gpu_checker checker;
	// The access, and for a race the earlier one.
	struct tw_gpu_stamp stamps[2];
	uint8_t kinds[2];
	bool is_shared;
	uint64_t address;
	// What the address is told by. Its name is NULL if that is whichever buffer is nearest.
	struct tw_gpu_buffer buffer;
	// How many accesses were wrong in the same way, and the last of them.
	uint64_t count, last_touch;
};

struct tw_gpu_check {
	struct tw_gpu_checkers *checkers;
	const struct tw_gpu_launch *launch;
	const struct tw_gpu_live **partial_reads;
	// The group under way as a stamp has it, the instruction, and the count of touches.
	uint64_t group, position, touches;
	// How many instructions each of the group's threads has run.
	uint64_t positions[TW_GPU_MAX_THREADS];
	// For bounds: the buffer that held the last access.
	const struct tw_gpu_buffer *holder;
	// For races.
	struct tw_gpu_order order;
	struct tw_gpu_shadow shadow;
	// For uninit: a mark for each byte of shared memory that the group has written.
	uint8_t *written;
	TW_VEC(struct tw_gpu_fault) faults;
	struct tw_map fault_numbers;
	// Why the launch cannot be checked any further.
	struct tw_error *error;
};

typedef struct tw_error *tw_gpu_check_fn(struct tw_gpu_check *check,
					 const struct tw_gpu_checked *access);
tw_gpu_check_fn tw_gpu_check_bounds, tw_gpu_check_races, tw_gpu_check_uninit;

// Keeps or counts a fault, whose first stamp and kind, and whose memory, are those of `access`.
struct tw_error *tw_gpu_add_fault(struct tw_gpu_check *check, const struct tw_gpu_checked *access,
				  struct tw_gpu_fault fault);
// Hands them to the caller of the library, once the launch is over.
struct tw_error *tw_gpu_report_faults(struct tw_gpu_check *check, struct tw_gpu_memory *memory,
				      uint64_t threads_before);

#endif
