// Which accesses of a launch are sure to come before which others.
#ifndef TW_GPU_CHECK_ORDER_H
#define TW_GPU_CHECK_ORDER_H

#include "gpu/steps.h"

// The fields of a stamp's `who`, from the lowest: the lane, this flag, the thread's slot, and the
// group's number plus one. The flag is for an access that a thread makes once for all its lanes.
#define TW_GPU_FOR_ALL 0x80u
#define TW_GPU_SLOT_SHIFT 8
#define TW_GPU_GROUP_SHIFT 16
// Those of `when`: the operation's index, and the position in the thread.
#define TW_GPU_POSITION_SHIFT 24

// One access. A zeroed one stands for none, and is before all.
struct tw_gpu_stamp {
	uint64_t who, when;
};

static inline uint32_t tw_gpu_stamp_slot(struct tw_gpu_stamp stamp)
{
	return stamp.who >> TW_GPU_SLOT_SHIFT & (TW_GPU_MAX_THREADS - 1);
}

static inline uint32_t tw_gpu_stamp_op(struct tw_gpu_stamp stamp)
{
	return (uint32_t)(stamp.when & tw_low_bits(TW_GPU_POSITION_SHIFT));
}

static inline bool tw_gpu_share_group(struct tw_gpu_stamp a, struct tw_gpu_stamp b)
{
	return !((a.who ^ b.who) >> TW_GPU_GROUP_SHIFT);
}

static inline bool tw_gpu_share_thread(struct tw_gpu_stamp a, struct tw_gpu_stamp b)
{
	return !((a.who ^ b.who) >> TW_GPU_SLOT_SHIFT);
}

// Its user frees `released`.
struct tw_gpu_order {
	// Whether each of a thread's instructions is done, in all lanes, before the next.
	bool is_lockstep;
	// Of the group under way.
	uint32_t barriers;
	struct tw_gpu_thread_order {
		// The positions of its last fence or barrier; of its last barrier; of the last that
		// all threads have reached; and up to which it has released its accesses.
		uint64_t fenced, signalled, passed, released;
		uint32_t barriers;
		// It has the result of an atomic, or has been at a barrier with a thread that does.
		bool has_acquired;
	} threads[TW_GPU_MAX_THREADS];
	// That last position, for any thread of the launch, by the upper fields of `who`.
	struct tw_map released;
};

void tw_gpu_order_init(struct tw_gpu_order *order, const struct tw_gpu_launch *launch,
		       bool is_lockstep);
void tw_gpu_order_begin_group(struct tw_gpu_order *order, const struct tw_gpu_launch *launch);
// For a message that the thread has just sent.
struct tw_error *tw_gpu_order_note(struct tw_gpu_order *order, const struct tw_gpu_thread *thread,
				   const struct tw_gpu_op *op, uint64_t position);

// `now` is of the group under way.
static inline bool tw_gpu_is_before(const struct tw_gpu_order *order, struct tw_gpu_stamp then,
				    struct tw_gpu_stamp now, bool is_shared)
{
	uint64_t position = then.when >> TW_GPU_POSITION_SHIFT;
	if (!then.who || then.who == now.who)
		return true;
	if (tw_gpu_share_group(then, now)) {
		const struct tw_gpu_thread_order *thread = &order->threads[tw_gpu_stamp_slot(then)];
		if (position < thread->passed)
			return true;
		if (tw_gpu_share_thread(then, now))
			return position < thread->fenced || (then.who | now.who) & TW_GPU_FOR_ALL ||
			       (order->is_lockstep && then.when != now.when);
	} else if (is_shared) {
		return true;
	}
	return order->threads[tw_gpu_stamp_slot(now)].has_acquired &&
	       position < tw_map_get(&order->released, then.who >> TW_GPU_SLOT_SHIFT, 0);
}

#endif
