// Short cuts for what the compiler puts around every branch, to work around faults of the hardware.
#include "gpu/alu.h"

// A register is compared with itself, to get the active channels as flags.
static const struct tw_gpu_op *run_set_flags(struct tw_gpu_thread *thread,
					     const struct tw_gpu_op *op)
{
	size_t bit = (size_t)op->insn.condition_flag + op->insn.first_lane;
	uint64_t mask = (uint64_t)tw_gpu_enabled(thread, op) << bit % 16;
	for (uint8_t *at = thread->registers + TW_GEN_FLAGS + bit / 16 * 2; mask;
	     mask >>= 16, at += 2) {
		uint64_t flags = tw_load(at, 2) | mask;
		memcpy(at, &flags, 2);
	}
	return op + 1;
}

static inline const struct tw_gpu_op *copy(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
					   size_t size)
{
	const struct tw_gpu_access *source = &op->alu.accesses[1];
	if (tw_gpu_enabled(thread, op))
		memmove(thread->registers + op->alu.accesses[0].places[0],
			source->is_scalar ? thread->registers + source->places[0]
					  : (const uint8_t *)&source->operand.value,
			size);
	return op + 1;
}

static const struct tw_gpu_op *run_copy_word(struct tw_gpu_thread *thread,
					     const struct tw_gpu_op *op)
{
	return copy(thread, op, 2);
}

static const struct tw_gpu_op *run_copy_dword(struct tw_gpu_thread *thread,
					      const struct tw_gpu_op *op)
{
	return copy(thread, op, 4);
}

static bool is_unmodified(const struct tw_gpu_access *access)
{
	return !tw_gen_is_modified(&access->operand) && access->operand.place < TW_GEN_CONTROL;
}

static bool is_same(const struct tw_gpu_access *one, const struct tw_gpu_access *other)
{
	return one->operand.form == TW_GEN_DIRECT && other->operand.form == TW_GEN_DIRECT &&
	       one->operand.type == other->operand.type && is_unmodified(one) &&
	       is_unmodified(other) && !memcmp(one->places, other->places, sizeof one->places);
}

bool tw_gpu_prepare_idiom(struct tw_gpu_op *op)
{
	const struct tw_gen_insn *insn = &op->insn;
	const struct tw_gpu_access *to = op->alu.accesses, *from = to + 1;
	enum tw_gpu_shape shape = op->alu.formula->shape;
	unsigned size = tw_gen_type_bytes(to->operand.type);
	if (op->alu.reads_floats || insn->saturates || insn->writes_accumulator)
		return false;
	if (shape == TW_GPU_SELECTS_BY_THIRD && is_same(to, from) && is_same(to, from + 1))
		op->run = tw_gpu_run_nothing;
	else if (shape == TW_GPU_COMPARES && insn->condition == TW_GEN_EQ && !to->operand.form &&
		 is_same(from, from + 1))
		op->run = run_set_flags;
	else if (!strcmp(insn->mnemonic, "mov") && insn->lanes == 1 && !insn->condition &&
		 size > 1 && to->is_scalar && to->operand.type == from->operand.type &&
		 is_unmodified(to) && is_unmodified(from) &&
		 (from->is_scalar || from->operand.form == TW_GEN_IMMEDIATE))
		op->run = size == 2 ? run_copy_word : run_copy_dword;
	else
		return false;
	return true;
}
