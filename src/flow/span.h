// Arm instructions that follow one another, of which only the last may branch.
#ifndef TW_FLOW_SPAN_H
#define TW_FLOW_SPAN_H

#include "isa/arm.h"

// Its addresses have bit 0 set for Thumb.
struct tw_span {
	// Where it starts, what follows it, and where a direct branch goes.
	uint64_t start, end, target;
	// What its last instruction that is no branch puts in the link register, or TW_UNKNOWN.
	uint64_t link;
	uint32_t count;
	// For its owner to set: see tw_lowering_run_many().
	uint32_t version;
	// TW_MODE_AARCH64, or TW_MODE_A32 for Thumb too.
	uint8_t mode;
	// An enum tw_arm_link.
	uint8_t link_use;
	// The rest is of the last instruction. This is an enum tw_insn_kind.
	uint8_t kind;
	uint8_t last_bytes;
	// As far as the span itself shows.
	bool is_conditional;
	bool ends_trap, is_system_call;
	// A simulator gave `link`.
	bool link_is_seen;
};

static inline uint64_t tw_span_last(const struct tw_span *span)
{
	return span->end - span->last_bytes;
}

// Reads `code`, which lies at `address`, up to and with its first branch, and moves both on. False
// if it starts with no whole instruction.
bool tw_span_read(enum tw_mode mode, struct tw_bytes *code, uint64_t *address, struct tw_span *out);

// Whether the flow may go on at `next` with no exception in between.
bool tw_span_may_reach(const struct tw_span *span, uint64_t next);

#endif
