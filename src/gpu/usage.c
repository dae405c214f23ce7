#include "gpu/usage.h"

struct tw_error *tw_gpu_meter_init(struct tw_gpu_meter *meter, const struct tw_gpu_kernel *kernel)
{
	*meter = (struct tw_gpu_meter){ .ops = kernel->ops };
	TW_NEED(TW_EXTEND(&meter->usage, kernel->code.insns.count + 1));
	for (size_t i = 0; i < meter->usage.count; i++)
		meter->usage.items[i].offset = kernel->ops[i].insn.offset;
	return NULL;
}

void tw_gpu_meter_touch(struct tw_gpu_meter *meter, const struct tw_gpu_op *op,
			const struct tw_gpu_touch *touch)
{
	struct tw_gpu_usage *usage = &meter->usage.items[op - meter->ops];
	usage->bytes += touch->size_bytes;
	if (touch->region == TW_GPU_IN_SHARED || touch->is_outside)
		return;
	uint64_t last = (touch->address + touch->size_bytes - 1) / TW_GPU_LINE_BYTES;
	for (uint64_t line = touch->address / TW_GPU_LINE_BYTES; line <= last; line++) {
		uint32_t unseen = meter->line_count;
		while (unseen && meter->lines[unseen - 1] != line)
			unseen--;
		usage->lines += !unseen;
		if (!unseen && meter->line_count < TW_COUNT(meter->lines))
			meter->lines[meter->line_count++] = line;
	}
}
