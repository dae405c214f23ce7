// A kernel's code as operations, each with the handlers that were chosen when it was decoded.
#ifndef TW_GPU_KERNEL_H
#define TW_GPU_KERNEL_H

#include "gpu/formulas.h"
#include "gpu/message.h"

// Gives the next operation, or NULL if the thread has ended, blocked or failed.
typedef const struct tw_gpu_op *tw_gpu_handler(struct tw_gpu_thread *thread,
					       const struct tw_gpu_op *op);

// A source as vector.c reads it. Its modifiers are an and, an exclusive or, and an addition.
struct tw_gpu_quick_source {
	uint8_t kind;
	bool is_modified;
	uint16_t place;
	uint32_t constant, kept, flipped, added;
};

// Which part of an operation's union is filled in.
enum tw_gpu_kind {
	TW_GPU_OTHER,
	TW_GPU_CALCULATES,
	TW_GPU_SENDS,
};

struct tw_gpu_op {
	tw_gpu_handler *run;
	// What tools know of it, while a launch has them.
	struct tw_tool_insn *watched;
	// A bit for each of its lanes.
	uint32_t all_lanes;
	// Whether waiting channels may run again here.
	bool is_join;
	uint8_t kind;
	struct tw_gen_insn insn;
	union {
		struct {
			// These are for the vector handlers, which fall back on `general`.
			uint8_t quick_kind;
			bool is_unsigned;
			uint16_t quick_place;
			// The bits of cr0.0 that they need.
			uint16_t quick_modes;
			struct tw_gpu_quick_source quick[3];
			tw_gpu_handler *general;

			const struct tw_gpu_formula *formula;
			// For wide.c.
			const struct tw_gpu_wide_formula *wide;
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
			// Unless either descriptor is in a register.
			bool is_fixed;
			struct tw_gpu_message message;
		} send;
	};
};

struct tw_gpu_kernel {
	uint32_t platform;
	struct tw_bytes bytes;
	struct tw_gen_code code;
	// One for each instruction, and one more that fails.
	struct tw_gpu_op *ops;
};

// Each kernel is decoded once. A zeroed set is empty.
struct tw_gpu_kernels {
	// By the hash of their code.
	struct tw_map numbers;
	TW_VEC(struct tw_gpu_kernel *) all;
};

struct tw_error *tw_gpu_kernels_get(struct tw_gpu_kernels *kernels, uint32_t platform,
				    struct tw_bytes code, struct tw_gpu_kernel **out);
void tw_gpu_kernels_deinit(struct tw_gpu_kernels *kernels);

// NULL if no instruction starts at that offset.
struct tw_gpu_op *tw_gpu_kernel_find(const struct tw_gpu_kernel *kernel, uint64_t offset);

tw_gpu_handler tw_gpu_run_nothing;

// Each sets the handler of an operation of its own kind, and leaves any other alone.
void tw_gpu_prepare_alu(struct tw_gpu_op *op);
void tw_gpu_prepare_branch(const struct tw_gpu_kernel *kernel, struct tw_gpu_op *op);
void tw_gpu_prepare_send(struct tw_gpu_op *op);

#define TW_GPU_MAX_ELEMENTS 80

struct tw_gpu_element {
	uint16_t place;
	uint8_t type;
};

// For a TW_GPU_CALCULATES operation that the thread is about to run: the register elements that a
// lane, counted from the operation's first, reads as data or else writes. Gives how many.
unsigned tw_gpu_lane_elements(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			      unsigned lane, bool written, struct tw_gpu_element *out);

__attribute__((cold, pure)) uint32_t tw_gpu_grouped_predicate(const struct tw_gpu_thread *thread,
							      const struct tw_gpu_op *op);

// The lanes whose predicate holds, from bit 0. Flags are read 16 at a time, as they are written,
// since a wider load must wait for a narrower store.
static inline uint32_t tw_gpu_predicate(const struct tw_gpu_thread *thread,
					const struct tw_gpu_op *op)
{
	struct tw_gen_predicate predicate = op->insn.predicate;
	if (!predicate.group)
		return op->all_lanes;
	const uint8_t *at = thread->registers + TW_GEN_FLAGS + predicate.flag / 8;
	uint32_t flags = (uint32_t)(tw_load(at, 2) | (op->insn.first_lane + op->insn.lanes > 16 ||
								      predicate.group > 16
							      ? tw_load(at + 2, 2) << 16
							      : 0));
	if (predicate.group == 1)
		flags >>= op->insn.first_lane;
	else if (predicate.needs_all || op->insn.first_lane + op->insn.lanes > predicate.group)
		return tw_gpu_grouped_predicate(thread, op);
	else
		flags = flags << (TW_GEN_LANES - predicate.group) ? UINT32_MAX : 0;
	return (predicate.is_inverted ? ~flags : flags) & op->all_lanes;
}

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

// The channels of the current call that wait for this operation run again.
static inline void tw_gpu_wake_here(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	for (uint32_t i = op->is_join ? thread->wait_count : 0; i--;) {
		struct tw_gpu_wait *wait = &thread->waits[i];
		if (wait->until != op)
			continue;
		thread->active |= wait->channels & thread->called;
		if (!(wait->channels &= ~thread->called))
			*wait = thread->waits[--thread->wait_count];
		return;
	}
}

// Stops the launch, and gives what a handler then returns.
static inline const struct tw_gpu_op *tw_gpu_fail(struct tw_gpu_thread *thread,
						  struct tw_error *error)
{
	tw_error_keep_first(&thread->group->error, error);
	return NULL;
}

#endif
