#include "gpu/kernel.h"

TW_DEFINE_AUTO(tw_gpu_kernel);

// Only reaching it is an error, so that the rest of the kernel can run.
static const struct tw_gpu_op *run_unknown(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	(void)op;
	return tw_gpu_fail(thread, tw_error_new(TW_ERR_UNSUPPORTED,
						"the emulator does not have this instruction"));
}

static const struct tw_gpu_op *run_off_end(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	(void)op;
	return tw_gpu_fail(thread,
			   tw_error_new(TW_ERR_FORMAT, "the thread ran past the kernel's end"));
}

struct tw_gpu_op *tw_gpu_kernel_find(const struct tw_gpu_kernel *kernel, uint64_t offset)
{
	size_t count = TW_RANK(&kernel->code.insns, offset, offset);
	return count && kernel->ops[count - 1].insn.offset == offset ? &kernel->ops[count - 1]
								     : NULL;
}

struct tw_error *tw_gpu_kernel_open(uint32_t platform, struct tw_bytes code,
				    struct tw_gpu_kernel **out)
{
	TW_AUTO(tw_gpu_kernel) struct tw_gpu_kernel *kernel = calloc(1, sizeof *kernel);
	TW_NEED(kernel);
	TW_TRY(tw_gen_decode(platform, code, &kernel->code));
	size_t count = kernel->code.insns.count;
	TW_NEED(kernel->ops = calloc(count + 1, sizeof *kernel->ops));
	for (size_t i = 0; i < count; i++)
		kernel->ops[i].insn = kernel->code.insns.items[i];
	for (struct tw_gpu_op *op = kernel->ops; op < kernel->ops + count; op++) {
		op->run = run_unknown;
		op->all_lanes = (uint32_t)tw_low_bits(op->insn.lanes);
		tw_gpu_prepare_alu(op);
		tw_gpu_prepare_branch(kernel, op);
		tw_gpu_prepare_send(op);
	}
	kernel->ops[count].run = run_off_end;
	kernel->ops[count].insn = (struct tw_gen_insn){ "illegal", .offset = code.size };
	*out = TW_TAKE(kernel);
	return NULL;
}

void tw_gpu_kernel_close(struct tw_gpu_kernel *kernel)
{
	if (!kernel)
		return;
	tw_gen_code_deinit(&kernel->code);
	free(kernel->ops);
	free(kernel);
}
