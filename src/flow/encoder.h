// Writing Intel PT that libipt and perf accept too.
#ifndef TW_FLOW_ENCODER_H
#define TW_FLOW_ENCODER_H

#include "base/buffer.h"
#include "flow/packet.h"
#include "isa/isa.h"
#include <tracewalk/walk.h>

#define TW_ENCODER_STACK_DEPTH 64

// A zeroed encoder is ready, with tracing off. The first thing to write is a sync point.
struct tw_encoder {
	// The owner may empty this after any call. It remembers running out of memory.
	struct tw_buffer out;
	bool enabled;
	// For sync points to tell. The owner sets it.
	bool is_speculative;
	enum tw_mode mode;
	uint64_t last_ip;
	// Outcomes not yet written, the oldest highest.
	uint8_t bits, bit_count;
	uint64_t returns[TW_ENCODER_STACK_DEPTH];
	unsigned return_top, return_count;
};

static inline void tw_encoder_push(struct tw_encoder *encoder, uint64_t address)
{
	encoder->returns[++encoder->return_top % TW_ENCODER_STACK_DEPTH] = address;
	encoder->return_count += encoder->return_count < TW_ENCODER_STACK_DEPTH;
}

// Decoders differ on whether a return with a TIP pops. Emptying the stack is right for them all.
static inline bool tw_encoder_pop(struct tw_encoder *encoder, uint64_t target)
{
	bool matches = encoder->return_count &&
		       encoder->returns[encoder->return_top-- % TW_ENCODER_STACK_DEPTH] == target;
	encoder->return_count = matches ? encoder->return_count - 1 : 0;
	return matches;
}

// A PSB+. `address` is that of the next instruction, and matters only while tracing is on.
void tw_encoder_sync(struct tw_encoder *encoder, uint64_t tsc, uint64_t address);
void tw_encoder_time(struct tw_encoder *encoder, uint64_t tsc);
void tw_encoder_enable(struct tw_encoder *encoder, uint64_t address, enum tw_mode mode);

// The instruction at `address` ran, and the next is at `next` in `mode`. A far branch whose `next`
// is TW_UNKNOWN turns tracing off, as a system call does.
void tw_encoder_retire(struct tw_encoder *encoder, uint64_t address, const struct tw_insn *insn,
		       uint64_t next, enum tw_mode mode);

// The flow was diverted before the instruction at `address` ran. TW_UNKNOWN turns tracing off.
void tw_encoder_interrupt(struct tw_encoder *encoder, uint64_t address, uint64_t target,
			  enum tw_mode mode);

// A gap's address may be TW_UNKNOWN.
void tw_encoder_step(struct tw_encoder *encoder, enum tw_step step, uint64_t address);
void tw_encoder_gap(struct tw_encoder *encoder, enum tw_gap_reason reason, uint64_t address);
void tw_encoder_cycles(struct tw_encoder *encoder, uint64_t cycles);

// Conditional branches that were not taken.
void tw_encoder_pass(struct tw_encoder *encoder, unsigned count);
// One from TW_EVENT_SYSTEM_CALL on, as an MNT packet. It keeps 56 bits of the value.
void tw_encoder_event(struct tw_encoder *encoder, enum tw_event_kind kind, uint64_t value);
// Any event, whole, as up to three of them.
void tw_encoder_any_event(struct tw_encoder *encoder, const struct tw_item *event);
// The next interrupt is that of an aborted transaction.
void tw_encoder_abort(struct tw_encoder *encoder);
// Tracing goes off with the next branch, which goes to `target`. That may be TW_UNKNOWN.
void tw_encoder_disable(struct tw_encoder *encoder, uint64_t target);
// Some of the flow is lost, and tracing is off.
void tw_encoder_overflow(struct tw_encoder *encoder);

// A path is a run of 64-bit code in which only the last branch can be taken. Each time that one
// runs, a word says so: its number << 8, its ending, and its conditional branches.
#define TW_PATH_BRANCHES 0x0fu
#define TW_PATH_TAKEN 0x10u
#define TW_PATH_ENDING 0xe0u
#define TW_PATH_SHIFT 8

enum tw_path_ending {
	TW_PATH_DIRECT = 0x00,
	TW_PATH_CALL = 0x20,
	// The next word is an arrival.
	TW_PATH_RETURN = 0x40,
	TW_PATH_INDIRECT_JUMP = 0x60,
	TW_PATH_INDIRECT_CALL = 0x80,
	// The encoder stops at these. The rest are its owner's to define.
	TW_PATH_ARRIVAL = 0xa0,
};

struct tw_path {
	// Where a call returns to, or an arrival is.
	uint64_t address;
	// The version of the code that it is in.
	uint32_t version;
	uint32_t instructions;
};

struct tw_path_run {
	const struct tw_path *paths;
	uint32_t path_count;
	const uint32_t *next, *end;
	// That of the code which the decoder will have, and one that no path is later than.
	uint32_t version, latest_version;
	uint64_t instructions;
};

// Does for many paths what tw_encoder_retire() would. Stops before one that is unknown or of a
// later version, and soon after the output has grown by `bytes`.
void tw_encoder_run(struct tw_encoder *encoder, struct tw_path_run *run, size_t bytes);

// Writes the outcomes that wait for a full packet.
void tw_encoder_flush(struct tw_encoder *encoder);

#endif
