// A hardware thread, and the work-group that it belongs to.
#ifndef TW_GPU_THREAD_H
#define TW_GPU_THREAD_H

#include "gpu/launch.h"
#include "isa/gen.h"

// Bits of cr0.0.
#define TW_GPU_ROUNDING_SHIFT 4
#define TW_GPU_KEEPS_DOUBLE_DENORMALS 0x40u
#define TW_GPU_KEEPS_DENORMALS 0x80u
#define TW_GPU_KEEPS_HALF_DENORMALS 0x400u

#define TW_GPU_SURFACES 240

// A bound buffer.
struct tw_gpu_surface {
	uint64_t base, size;
	bool is_known;
};

struct tw_gpu_group {
	const struct tw_gpu_launch *launch;
	struct tw_gpu_memory *memory;
	uint64_t number;
	uint32_t id[3];
	struct tw_gpu_thread *threads;
	struct tw_gpu_surface surfaces[TW_GPU_SURFACES];
	uint8_t *shared;
	// How many threads have signalled the barrier, and how often all of them have.
	uint32_t arrivals, barriers;
	// If set, it is shown what each message does to memory.
	tw_gpu_observer *observe;
	void *observer;
	// Why the launch must stop.
	struct tw_error *error;
};

struct tw_gpu_thread {
	_Alignas(TW_GEN_REGISTER_BYTES) uint8_t registers[TW_GEN_ALL_BYTES];
	struct tw_gpu_group *group;
	// The channels that run, and those in the current call.
	uint32_t active, called;
	// Those that have branched away, by the operation at which they run again.
	uint32_t wait_count;
	struct tw_gpu_wait {
		const struct tw_gpu_op *until;
		uint32_t channels;
	} waits[TW_GEN_LANES];
	// NULL once the thread has ended.
	const struct tw_gpu_op *next;
	// How many barriers it has signalled.
	uint32_t barriers;
	bool is_blocked;
};

static inline uint32_t tw_gpu_slot(const struct tw_gpu_thread *thread)
{
	return (uint32_t)(thread - thread->group->threads);
}

static inline uint32_t tw_gpu_word(const struct tw_gpu_thread *thread, unsigned place)
{
	return (uint32_t)tw_load(thread->registers + place, 4);
}

static inline void tw_gpu_set_word(struct tw_gpu_thread *thread, unsigned place, uint32_t value)
{
	memcpy(thread->registers + place, &value, sizeof value);
}

// Makes the host round as the thread does.
void tw_gpu_adopt_rounding(const struct tw_gpu_thread *thread);

// Runs at most `limit` instructions, and gives how many. Stops early when the thread ends, blocks
// or fails; after a failure `next` is the operation that failed.
uint64_t tw_gpu_thread_run(struct tw_gpu_thread *thread, uint64_t limit);

#endif
