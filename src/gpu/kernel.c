#include "gpu/kernel.h"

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

static struct tw_error *decode(struct tw_gpu_kernel *kernel, uint32_t platform,
			       struct tw_bytes code)
{
	kernel->platform = platform;
	kernel->bytes.size = code.size;
	TW_NEED(kernel->bytes.data = tw_arena_copy(&kernel->code.arena, code.data, code.size));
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
	return NULL;
}

struct tw_error *tw_gpu_kernels_get(struct tw_gpu_kernels *kernels, uint32_t platform,
				    struct tw_bytes code, struct tw_gpu_kernel **out)
{
	uint64_t hash = tw_hash(platform, code.data, code.size);
	uint32_t number = tw_map_get(&kernels->numbers, hash, (uint32_t)code.size);
	if (number) {
		*out = kernels->all.items[number - 1];
		return NULL;
	}
	TW_NEED(TW_RESERVE(&kernels->all, 1));
	TW_NEED(*out = calloc(1, sizeof **out));
	kernels->all.items[kernels->all.count++] = *out;
	TW_TRY(decode(*out, platform, code));
	return tw_map_set(&kernels->numbers, hash, (uint32_t)code.size,
			  (uint32_t)kernels->all.count);
}

void tw_gpu_kernels_deinit(struct tw_gpu_kernels *kernels)
{
	TW_EACH (kernel, &kernels->all) {
		tw_gen_code_deinit(&(*kernel)->code);
		free((*kernel)->ops);
		free(*kernel);
	}
	free(kernels->all.items);
	tw_map_deinit(&kernels->numbers);
}
