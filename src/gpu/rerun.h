// One work-group of a capture at a time, at any moment of its run.
//
// Entering a group runs it once, and notes its threads' turns and some checkpoints. A *clock*
// counts the instructions that all its threads have run. Any moment is a checkpoint and a few turns
// away.
#ifndef TW_GPU_RERUN_H
#define TW_GPU_RERUN_H

#include "gpu/pages.h"
#include "gpu/runner.h"

#include <stdatomic.h>

#define TW_GPU_ANY_SLOT UINT32_MAX

struct tw_gpu_turn {
	// What had run before it: of the group, and of its own thread.
	uint64_t clock, position;
	uint32_t slot, count;
};

struct tw_gpu_checkpoint {
	uint64_t clock;
	uint32_t arrivals, barriers;
	// The threads, and then the shared memory.
	uint8_t *state;
};

// It is told of the instructions that run. Each of its functions may be NULL.
struct tw_gpu_onlooker {
	void (*before)(struct tw_gpu_onlooker *self);
	void (*touch)(struct tw_gpu_onlooker *self, const struct tw_gpu_touch *touch);
	void (*after)(struct tw_gpu_onlooker *self);
	// The only thread that it cares for, or TW_GPU_ANY_SLOT.
	uint32_t slot;
	// It may set this, and is then told no more after the turn.
	bool is_done;
	// The instruction under way, and those of the group before it.
	struct tw_gpu_step step;
	uint64_t clock;
};

// A zeroed one is in no group. One thread at a time may use it.
struct tw_gpu_rerun {
	// If set, the work is cancelled as soon as this is.
	const atomic_bool *is_stopped;
	// NULL if no group has been entered.
	const struct tw_gpu_surveyed *in;
	uint64_t group, clock, end_clock;
	struct tw_gpu_kernels decoded;
	struct tw_gpu_launch launch;
	struct tw_gpu_thread *starts;
	struct tw_gpu_runner runner;
	struct tw_gpu_pages pages;
	TW_VEC(struct tw_gpu_turn) turns;
	// By slot, the same again.
	TW_VEC(struct tw_gpu_turn) own_turns[TW_GPU_MAX_THREADS];
	TW_VEC(struct tw_gpu_checkpoint) checkpoints;
	uint64_t spacing;
	struct tw_gpu_onlooker *onlooker;
};

void tw_gpu_rerun_deinit(struct tw_gpu_rerun *rerun);

// Does nothing if it is in that group. The next one is the quickest to reach.
struct tw_error *tw_gpu_rerun_enter(struct tw_gpu_rerun *rerun, const struct tw_gpu_surveyed *in,
				    uint64_t group);

// Just before one of a thread's instructions; after its last for any later position.
uint64_t tw_gpu_rerun_clock_of(const struct tw_gpu_rerun *rerun, uint32_t slot, uint64_t position);
// How many of a thread's instructions have run by then.
uint64_t tw_gpu_rerun_count_by(const struct tw_gpu_rerun *rerun, uint32_t slot, uint64_t clock);
// The clock of the last checkpoint that is no later.
uint64_t tw_gpu_rerun_checkpoint_by(const struct tw_gpu_rerun *rerun, uint64_t clock);

struct tw_error *tw_gpu_rerun_seek(struct tw_gpu_rerun *rerun, uint64_t clock);
// Enters the seat's group first.
struct tw_error *tw_gpu_rerun_go(struct tw_gpu_rerun *rerun, struct tw_gpu_seat seat,
				 uint64_t clock);
// Runs from one clock to another, which are cut to the group's.
struct tw_error *tw_gpu_rerun_show(struct tw_gpu_rerun *rerun, uint64_t from, uint64_t to,
				   struct tw_gpu_onlooker *onlooker);

// Some bytes of a group.
struct tw_gpu_span {
	enum {
		TW_GPU_OF_MEMORY,
		TW_GPU_OF_SHARED,
		TW_GPU_OF_REGISTERS,
	} space;
	// Whose registers they are.
	uint32_t slot;
	uint64_t address, size_bytes;
};

// As they are now. Those that the capture lacks are 0, and not known. `is_known` may be NULL.
struct tw_error *tw_gpu_rerun_read(struct tw_gpu_rerun *rerun, struct tw_gpu_span span,
				   uint8_t *bytes, bool *is_known);

#endif
