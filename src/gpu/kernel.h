// A kernel's code as operations, each with the handlers that were chosen when it was decoded.
#ifndef TW_GPU_KERNEL_H
#define TW_GPU_KERNEL_H

#include "gpu/formulas.h"
#include "gpu/message.h"

// Gives the next operation, or NULL if the thread has ended, blocked or failed.
typedef const struct tw_gpu_op *tw_gpu_handler(struct tw_gpu_thread *thread,
					       const struct tw_gpu_op *op);

struct tw_gpu_op {
	tw_gpu_handler *run;
	// A bit for each of its lanes.
	uint32_t all_lanes;
	// Whether waiting channels may run again here.
	bool is_join;
	struct tw_gen_insn insn;
	union {
		struct {
			const struct tw_gpu_formula *formula;
			// NULL if the integers must be exact.
			tw_gpu_narrow_fn *narrow;
			uint8_t sources;
			bool reads_floats, gives_floats;
			// The destination, and then the sources. The last may be the accumulator.
			struct tw_gpu_access accesses[4];
		} alu;
		struct {
			// Where to go when no channel is left, and where the channels go.
			const struct tw_gpu_op *jump, *resume;
		} branch;
		struct {
			enum tw_gpu_unit unit;
			// Unless the descriptor is in a register.
			struct tw_gpu_message message;
		} send;
	};
};

struct tw_gpu_kernel {
	struct tw_gen_code code;
	// One for each instruction, and one more that fails.
	struct tw_gpu_op *ops;
};

struct tw_error *tw_gpu_kernel_open(uint32_t platform, struct tw_bytes code,
				    struct tw_gpu_kernel **out);
void tw_gpu_kernel_close(struct tw_gpu_kernel *kernel);

// NULL if no instruction starts at that offset.
struct tw_gpu_op *tw_gpu_kernel_find(const struct tw_gpu_kernel *kernel, int64_t offset);

// Each sets the handler of an operation of its own kind, and leaves any other alone.
void tw_gpu_prepare_alu(struct tw_gpu_op *op);
void tw_gpu_prepare_branch(const struct tw_gpu_kernel *kernel, struct tw_gpu_op *op);
void tw_gpu_prepare_send(struct tw_gpu_op *op);

// The lanes whose predicate holds, from bit 0.
uint32_t tw_gpu_predicate(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op);

static inline uint32_t tw_gpu_unmasked(const struct tw_gpu_thread *thread,
				       const struct tw_gpu_op *op)
{
	return op->insn.ignores_mask ? op->all_lanes
				     : thread->active >> op->insn.first_lane & op->all_lanes;
}

// The lanes that execute.
static inline uint32_t tw_gpu_enabled(const struct tw_gpu_thread *thread,
				      const struct tw_gpu_op *op)
{
	uint32_t mask = tw_gpu_unmasked(thread, op);
	return op->insn.predicate.group ? mask & tw_gpu_predicate(thread, op) : mask;
}

// Stops the launch, and gives what a handler then returns.
static inline const struct tw_gpu_op *tw_gpu_fail(struct tw_gpu_thread *thread,
						  struct tw_error *error)
{
	tw_error_keep_first(&thread->group->error, error);
	return NULL;
}

#endif
