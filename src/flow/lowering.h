// Turns the spans that an Arm processor ran into packets for the one decoder.
//
// They are Intel PT's, with four changes: bit 0 of an address means Thumb; MODE.Exec chooses
// between AArch64 and AArch32; an outcome of 0 at any branch means that it failed its condition;
// and STEP says the rest. docs/tw-format.md has the bytes.
//
// Where a span went is known only from what comes next, so the latest one is held back, and so is
// all that is said to follow it.
#ifndef TW_FLOW_LOWERING_H
#define TW_FLOW_LOWERING_H

#include "flow/encoder.h"
#include "flow/span.h"

#define TW_LOWERING_SYNC_BYTES (16 * TW_KIB)
#define TW_LOWERING_LOOPS 8

// What the source knows of a span's last instruction.
enum tw_verdict {
	TW_VERDICT_RAN,
	TW_VERDICT_SKIPPED,
	TW_VERDICT_UNKNOWN,
};

struct tw_lowering {
	// The owner may take bytes from the front of its output, and adds them to `taken`.
	struct tw_encoder encoder;
	uint64_t taken;
	// The offset of the latest sync point, or TW_UNKNOWN.
	uint64_t last_sync;
	// The owner sets this to have a sync point right before the next span or gap.
	bool must_sync;

	// Its count is 0 if there is none.
	struct tw_span held;
	enum tw_verdict verdict;
	// Where an exception broke in after the last span, or TW_UNKNOWN.
	uint64_t interrupted;
	uint64_t tsc, next_tsc, cycles;
	bool has_cycles;
	struct tw_lowered_event {
		uint64_t value;
		enum tw_event_kind kind;
	} events[4];
	unsigned event_count;
	// Direct branches that went backwards since the last packet. They make an address
	// ambiguous.
	uint64_t loops[TW_LOWERING_LOOPS];
	unsigned loop_count;
};

void tw_lowering_init(struct tw_lowering *lowering);
// Frees the output.
void tw_lowering_deinit(struct tw_lowering *lowering);

// A span that the one before cannot have led to is taken for the handler of an exception.
void tw_lowering_run(struct tw_lowering *lowering, const struct tw_span *span,
		     enum tw_verdict verdict);
// The numbers of the spans that a span has been seen to go to, by its outcome. One that needs no
// packet has only the first. It starts zeroed, and no span has number 0.
struct tw_span_fork {
	uint32_t ways[2];
	// Of its own span.
	uint32_t count;
	// 1 for a conditional branch, or else 0.
	uint32_t outcomes;
};

// Spans by their numbers, whose verdicts are unknown.
struct tw_span_run {
	const struct tw_span *spans;
	struct tw_span_fork *forks;
	// `version` is the decoder's, and no span is later than `latest_version`.
	uint32_t span_count, version, latest_version;
	const uint32_t *next, *end;
	uint64_t instructions;
};

// Does the same for as many as it can do quickly. It stops at a number that has no span, and at a
// span of a later version, which one that sets the link register must be. Gives the last span, or
// NULL if it took none.
const struct tw_span *tw_lowering_run_many(struct tw_lowering *lowering, struct tw_span_run *run);
// An exception was taken, which will return to `resume`. That may be TW_UNKNOWN.
void tw_lowering_trap(struct tw_lowering *lowering, uint64_t resume);
// Tracing is off until the next span. All is then in the output.
void tw_lowering_halt(struct tw_lowering *lowering);
// The same, and instructions are lost.
void tw_lowering_gap(struct tw_lowering *lowering, enum tw_gap_reason reason, uint64_t address);
// One from TW_EVENT_SYSTEM_CALL on.
void tw_lowering_event(struct tw_lowering *lowering, enum tw_event_kind kind, uint64_t value);
// The spans since the last such call took that many cycles.
void tw_lowering_cycles(struct tw_lowering *lowering, uint64_t cycles);

// The time of the spans that follow.
static inline void tw_lowering_time(struct tw_lowering *lowering, uint64_t tsc)
{
	lowering->next_tsc = tsc;
}

// The latest span put `value` in the link register.
static inline void tw_lowering_link(struct tw_lowering *lowering, uint64_t value)
{
	lowering->held.link = value;
	lowering->held.link_is_seen = true;
}

#endif
