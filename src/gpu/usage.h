// What each instruction of a kernel did, summed over its executions.
#ifndef TW_GPU_USAGE_H
#define TW_GPU_USAGE_H

#include "gpu/steps.h"

#define TW_GPU_MESSAGE_LINES 256

// The index of a capture stores these as they are.
struct tw_gpu_usage {
	uint64_t offset, runs;
	// For a branch: how often the thread jumped, and how often its lanes parted, by whether it
	// did.
	uint64_t jumps, partings[2];
	// Unless it ignores the mask: the lanes that executed it, and that could have.
	uint64_t lanes, width;
	// Lines are counted once for each message, and shared memory has none.
	uint64_t bytes, lines;
};

static inline void tw_gpu_usage_add(struct tw_gpu_usage *sum, const struct tw_gpu_usage *more)
{
	sum->runs += more->runs;
	sum->jumps += more->jumps;
	sum->partings[0] += more->partings[0];
	sum->partings[1] += more->partings[1];
	sum->lanes += more->lanes;
	sum->width += more->width;
	sum->bytes += more->bytes;
	sum->lines += more->lines;
}

struct tw_gpu_meter {
	const struct tw_gpu_op *ops;
	// One for each operation.
	TW_VEC(struct tw_gpu_usage) usage;
	// Counting bits may be a call, and the mask seldom changes.
	uint32_t last_lanes, last_count;
	// Of the message under way.
	uint32_t line_count;
	uint64_t lines[TW_GPU_MESSAGE_LINES];
};

// The caller frees `usage`.
struct tw_error *tw_gpu_meter_init(struct tw_gpu_meter *meter, const struct tw_gpu_kernel *kernel);
void tw_gpu_meter_touch(struct tw_gpu_meter *meter, const struct tw_gpu_op *op,
			const struct tw_gpu_touch *touch);

// After the step.
static inline void tw_gpu_meter_step(struct tw_gpu_meter *meter, const struct tw_gpu_step *step)
{
	const struct tw_gpu_op *op = step->op;
	struct tw_gpu_usage *usage = &meter->usage.items[op - meter->ops];
	usage->runs++;
	meter->line_count = 0;
	if (op->kind == TW_GPU_OTHER) {
		bool jumps = step->next && step->next != op + 1;
		uint32_t chosen = tw_gpu_predicate(step->thread, op) & step->lanes;
		usage->jumps += jumps;
		usage->partings[jumps] += chosen && chosen != step->lanes;
	}
	if (op->insn.ignores_mask || op->insn.lanes == 1)
		return;
	if (TW_UNLIKELY(step->lanes != meter->last_lanes))
		meter->last_count = (uint32_t)__builtin_popcount(meter->last_lanes = step->lanes);
	usage->lanes += meter->last_count;
	usage->width += op->insn.lanes;
}

#endif
