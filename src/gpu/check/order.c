// A fence and then an atomic release what a thread, or its group up to a barrier, did before. Any
// thread that uses the result of an atomic acquires all that. Addresses are not compared, so this
// finds more order than there is, but its memory does not grow with the number of atomics.
#include "gpu/check/order.h"

#include "gpu/send.h"

static bool has_barrier(const struct tw_gpu_kernel *kernel)
{
	for (size_t i = 0; i < kernel->code.insns.count; i++)
		if (kernel->ops[i].kind == TW_GPU_SENDS &&
		    kernel->ops[i].send.message.request == TW_GPU_BARRIER)
			return true;
	return false;
}

// The compiler leaves out the barriers of a kernel whose groups must fit one thread.
void tw_gpu_order_init(struct tw_gpu_order *order, const struct tw_gpu_launch *launch,
		       bool is_lockstep)
{
	*order = (struct tw_gpu_order){
		.is_lockstep = is_lockstep || (launch->threads == 1 && !has_barrier(launch->kernel))
	};
}

void tw_gpu_order_begin_group(struct tw_gpu_order *order, const struct tw_gpu_launch *launch)
{
	order->barriers = 0;
	memset(order->threads, 0, launch->threads * sizeof *order->threads);
}

static void pass_barrier(struct tw_gpu_order *order, const struct tw_gpu_group *group)
{
	bool has_acquired = false;
	order->barriers = group->barriers;
	for (uint32_t i = 0; i < group->launch->threads; i++)
		has_acquired |= order->threads[i].has_acquired;
	for (uint32_t i = 0; i < group->launch->threads; i++) {
		order->threads[i].passed = order->threads[i].signalled;
		order->threads[i].has_acquired = has_acquired;
	}
}

static struct tw_error *release(struct tw_gpu_order *order, const struct tw_gpu_thread *thread)
{
	const struct tw_gpu_group *group = thread->group;
	uint64_t first = (group->number + 1) << (TW_GPU_GROUP_SHIFT - TW_GPU_SLOT_SHIFT);
	for (uint32_t i = 0; i < group->launch->threads; i++) {
		struct tw_gpu_thread_order *each = &order->threads[i];
		uint64_t end = i == tw_gpu_slot(thread) ? each->fenced : each->passed;
		if (end <= each->released)
			continue;
		each->released = end;
		TW_TRY(tw_map_set(&order->released, first + i, 0,
				  (uint32_t)TW_MIN(end, UINT32_MAX)));
	}
	return NULL;
}

struct tw_error *tw_gpu_order_note(struct tw_gpu_order *order, const struct tw_gpu_thread *thread,
				   const struct tw_gpu_op *op, uint64_t position)
{
	struct tw_gpu_thread_order *own = &order->threads[tw_gpu_slot(thread)];
	const struct tw_gpu_message *message = &op->send.message;
	if (own->barriers != thread->barriers) {
		own->barriers = thread->barriers;
		own->fenced = own->signalled = position;
		if (order->barriers != thread->group->barriers)
			pass_barrier(order, thread->group);
	} else if (message->request == TW_GPU_FENCE && tw_gpu_enabled(thread, op)) {
		own->fenced = position;
	} else if (message->request == TW_GPU_ATOMIC && tw_gpu_enabled(thread, op)) {
		// Gen9 has no fence for shared memory, so there an exchange must do to open a lock.
		if (message->surface == TW_GPU_SHARED && message->atomic == TW_GPU_EXCHANGE)
			own->fenced = position;
		own->has_acquired |= message->reply_registers &&
				     op->insn.operands[TW_GPU_REPLY].form == TW_GEN_DIRECT;
		return release(order, thread);
	}
	return NULL;
}
