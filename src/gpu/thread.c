// Control flow. A channel that branches away waits until the thread reaches its target.
#include "gpu/kernel.h"

#include <fenv.h>

void tw_gpu_adopt_rounding(const struct tw_gpu_thread *thread)
{
	static const int modes[] = { FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO };
	int wanted = modes[tw_gpu_word(thread, TW_GEN_CONTROL) >> TW_GPU_ROUNDING_SHIFT & 3];
	if (fegetround() != wanted)
		fesetround(wanted);
}

uint32_t tw_gpu_grouped_predicate(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	struct tw_gen_predicate predicate = op->insn.predicate;
	uint64_t flags = tw_load(thread->registers + TW_GEN_FLAGS, 8) >> predicate.flag;
	uint64_t group = tw_low_bits(predicate.group);
	unsigned end = op->insn.first_lane + op->insn.lanes;
	for (unsigned i = 0; i < end; i += predicate.group, group <<= predicate.group) {
		bool holds = predicate.needs_all ? (flags & group) == group : flags & group;
		flags = holds ? flags | group : flags & ~group;
	}
	return (uint32_t)((predicate.is_inverted ? ~flags : flags) >> op->insn.first_lane) &
	       op->all_lanes;
}

static void park(struct tw_gpu_thread *thread, uint32_t channels, const struct tw_gpu_op *until)
{
	struct tw_gpu_wait *wait = thread->waits, *end = wait + thread->wait_count;
	if (!channels)
		return;
	thread->active &= ~channels;
	while (wait < end && wait->until != until)
		wait++;
	*wait = (struct tw_gpu_wait){ until, channels | (wait < end ? wait->channels : 0) };
	thread->wait_count += wait == end;
}

// The active channels whose predicate holds. A branch of one lane decides for all.
static uint32_t chosen(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	uint32_t lanes = tw_gpu_predicate(thread, op);
	return thread->active & (op->insn.lanes == 1 ? -lanes : lanes << op->insn.first_lane);
}

static const struct tw_gpu_op *run_join(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	if (!thread->active)
		tw_gpu_wake_here(thread, op + 1);
	return thread->active ? op + 1 : op->branch.jump;
}

static const struct tw_gpu_op *run_if(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	park(thread, thread->active & ~chosen(thread, op), op->branch.resume);
	return thread->active ? op + 1 : op->branch.jump;
}

static const struct tw_gpu_op *run_leave(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	park(thread, chosen(thread, op), op->branch.resume);
	return run_join(thread, op);
}

static const struct tw_gpu_op *run_leave_unless(struct tw_gpu_thread *thread,
						const struct tw_gpu_op *op)
{
	park(thread, thread->active & ~chosen(thread, op), op->branch.resume);
	return run_join(thread, op);
}

static const struct tw_gpu_op *run_loop(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	uint32_t looping = chosen(thread, op);
	if (!looping)
		return op + 1;
	park(thread, thread->active & ~looping, op + 1);
	return op->branch.resume;
}

static const struct tw_gpu_op *run_jump(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	return tw_gpu_predicate(thread, op) & 1 ? op->branch.jump : op + 1;
}

// The destination gets the return address, and the channels of the caller's own call.
static const struct tw_gpu_op *run_call(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	uint32_t calling = chosen(thread, op);
	if (!calling)
		return op + 1;
	park(thread, thread->active & ~calling, op + 1);
	tw_gpu_set_word(thread, op->insn.operands[0].place, (uint32_t)op[1].insn.offset);
	tw_gpu_set_word(thread, op->insn.operands[0].place + 4u, thread->called);
	thread->called = calling;
	return op->branch.jump;
}

static const struct tw_gpu_op *run_return(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	uint32_t leaving = chosen(thread, op), place = op->insn.operands[0].place;
	if (!leaving)
		return op + 1;
	const struct tw_gpu_op *caller =
		tw_gpu_kernel_find(thread->group->launch->kernel, tw_gpu_word(thread, place));
	if (!caller)
		return tw_gpu_fail(thread, tw_error_new(TW_ERR_FORMAT,
							"the return address is no instruction; the "
							"stack may have overflowed"));
	park(thread, leaving, caller);
	if ((thread->called &= ~leaving))
		return op + 1;
	thread->called = tw_gpu_word(thread, place + 4);
	return caller;
}

const struct tw_gpu_op *tw_gpu_run_nothing(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	(void)thread;
	return op + 1;
}

static const struct tw_gpu_op *run_wait(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	thread->is_blocked =
		tw_gpu_enabled(thread, op) && thread->barriers > thread->group->barriers;
	return thread->is_blocked ? NULL : op + 1;
}

static struct tw_gpu_op *target(const struct tw_gpu_kernel *kernel, const struct tw_gpu_op *op,
				int operand)
{
	const struct tw_gen_operand *label = &op->insn.operands[operand];
	return label->form == TW_GEN_IMMEDIATE ? tw_gpu_kernel_find(kernel, (uint64_t)label->value)
					       : NULL;
}

void tw_gpu_prepare_branch(const struct tw_gpu_kernel *kernel, struct tw_gpu_op *op)
{
	// `jump` and `resume` number the operands that are those targets, from 1.
	static const struct {
		const char *mnemonic;
		tw_gpu_handler *run;
		uint8_t jump, resume;
		bool resumes_after;
	} rows[] = {
		{ "if", run_if, 1, 1, false },
		{ "else", run_leave, 1, 1, false },
		{ "endif", run_join, 1, 0, false },
		{ "while", run_loop, 1, 1, false },
		{ "break", run_leave, 1, 2, true },
		{ "cont", run_leave, 1, 2, false },
		{ "goto", run_leave, 1, 2, false },
		{ "goto.b", run_loop, 1, 2, false },
		{ "join", run_join, 1, 0, false },
		{ "jmpi", run_jump, 1, 0, false },
		{ "call", run_call, 2, 0, false },
		{ "ret", run_return, 0, 0, false },
		{ "sync.bar", run_wait, 0, 0, false },
		{ "wait", run_wait, 0, 0, false },
		{ "sync.nop", tw_gpu_run_nothing, 0, 0, false },
		{ "sync.allrd", tw_gpu_run_nothing, 0, 0, false },
		{ "sync.allwr", tw_gpu_run_nothing, 0, 0, false },
		{ "nop", tw_gpu_run_nothing, 0, 0, false },
	};
	for (size_t i = 0; i < TW_COUNT(rows); i++) {
		if (strcmp(op->insn.mnemonic, rows[i].mnemonic) != 0)
			continue;
		struct tw_gpu_op *jump = rows[i].jump ? target(kernel, op, rows[i].jump - 1) : op;
		struct tw_gpu_op *resume =
			rows[i].resume ? target(kernel, op, rows[i].resume - 1) : op;
		if (!jump || !resume || op->insn.operands[0].place > TW_GEN_ALL_BYTES - 8)
			return;
		op->run = rows[i].run;
		if (!strcmp(rows[i].mnemonic, "goto") && tw_gen_goto_is_inverted(kernel->platform))
			op->run = run_leave_unless;
		op->branch.jump = jump;
		op->branch.resume = resume += rows[i].resumes_after;
		op[1].is_join |= rows[i].jump != 0;
		resume->is_join = true;
	}
}

uint64_t tw_gpu_thread_run(struct tw_gpu_thread *thread, uint64_t limit)
{
	const struct tw_gpu_op *op = thread->next;
	uint64_t done = 0;
	tw_gpu_adopt_rounding(thread);
	for (const struct tw_gpu_op *next; done < limit; op = next, done++) {
		tw_gpu_wake_here(thread, op);
		if (TW_LIKELY(next = op->run(thread, op)))
			continue;
		if (!thread->is_blocked && !thread->group->error) {
			op = NULL;
			done++;
		}
		break;
	}
	thread->next = op;
	return done;
}
