// Finding the callers in a copy of the stack, as `perf record --call-graph dwarf` takes one.
#ifndef TW_ANALYSIS_UNWINDER_H
#define TW_ANALYSIS_UNWINDER_H

#include "analysis/profile.h"
#include "format/perf_sample.h"
#include "image/frame_rule.h"

// One frame of one sample. What is not known is TW_UNKNOWN.
struct tw_unwinding {
	// Inside the instruction that the frame is at.
	uint64_t address;
	uint64_t stack_pointer, frame_pointer, link_register;
	// The copy, and the address of its start.
	struct tw_bytes stack;
	uint64_t stack_address;
};

// What the unwind tables say at each place, looked up once. A zeroed one is ready.
struct tw_unwinder {
	TW_VEC(struct tw_frame_rule) rules;
	struct tw_map rule_numbers;
};

// False if the sample is not from x86 or AArch64, or lacks a register.
bool tw_unwinding_start(struct tw_unwinding *state, const struct tw_perf_event *event,
			const struct tw_perf_sample *sample);
// Moves from the frame at `place` to its caller, if that can be found.
struct tw_error *tw_unwind(struct tw_unwinder *unwinder, struct tw_profile *profile, uint32_t place,
			   struct tw_unwinding *state, bool *has_caller);
void tw_unwinder_deinit(struct tw_unwinder *unwinder);

#endif
