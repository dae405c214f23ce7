// Running a thread one instruction at a time, for whoever must see each.
#ifndef TW_GPU_STEPS_H
#define TW_GPU_STEPS_H

#include "gpu/kernel.h"

struct tw_gpu_step {
	struct tw_gpu_thread *thread;
	const struct tw_gpu_op *op;
	// Once it has run: what follows, or NULL if the thread has ended or failed.
	const struct tw_gpu_op *next;
	// Of the thread's instructions, from 1.
	uint64_t position;
	// The lanes that execute it, from its own first.
	uint32_t lanes;
};

typedef void tw_gpu_step_fn(void *context, const struct tw_gpu_step *step);

// Whether one of its instructions has just failed. Running past the last is no instruction.
static inline bool tw_gpu_has_failed(const struct tw_gpu_thread *thread)
{
	return thread->group->error &&
	       thread->next->insn.offset < thread->group->launch->kernel->bytes.size;
}

// A branch and a selection choose by their predicate, and are not masked by it.
static inline uint32_t tw_gpu_executing(const struct tw_gpu_thread *thread,
					const struct tw_gpu_op *op)
{
	bool is_masked = op->insn.predicate.group && op->kind != TW_GPU_OTHER &&
			 (op->kind != TW_GPU_CALCULATES || op->insn.condition ||
			  op->alu.formula->shape != TW_GPU_SELECTS);
	return is_masked ? tw_gpu_enabled(thread, op) : tw_gpu_unmasked(thread, op);
}

// As tw_gpu_thread_run(). The caller sets the step's thread, and its position to that of the next
// instruction. A wait that is not over gets `before` alone, and one that fails gets both.
__attribute__((always_inline)) static inline uint64_t
tw_gpu_step_through(struct tw_gpu_step *step, uint64_t limit, tw_gpu_step_fn *before,
		    tw_gpu_step_fn *after, void *context)
{
	struct tw_gpu_thread *thread = step->thread;
	uint64_t done = 0;
	tw_gpu_adopt_rounding(thread);
	for (const struct tw_gpu_op *op = thread->next; op && done < limit;
	     done++, step->position++) {
		tw_gpu_wake_here(thread, op);
		step->op = op;
		step->lanes = tw_gpu_executing(thread, op);
		if (before)
			before(context, step);
		if (!(step->next = op = op->run(thread, op)) && thread->is_blocked)
			break;
		if (after)
			after(context, step);
		if (!op && thread->group->error)
			break;
		thread->next = op;
	}
	return done;
}

#endif
