// Writing Intel PT that libipt and perf accept too.
#ifndef TW_FLOW_ENCODER_H
#define TW_FLOW_ENCODER_H

#include "base/buffer.h"
#include "flow/packet.h"
#include "isa/isa.h"

#define TW_ENCODER_STACK_DEPTH 64

// A zeroed encoder is ready, with tracing off. The first thing to write is a sync point.
struct tw_encoder {
	// The owner may empty this after any call. It remembers running out of memory.
	struct tw_buffer out;
	bool enabled;
	enum tw_mode mode;
	uint64_t last_ip;
	// Outcomes not yet written, the oldest highest.
	uint8_t bits, bit_count;
	uint64_t returns[TW_ENCODER_STACK_DEPTH];
	unsigned return_top, return_count;
};

// A PSB+. `address` is that of the next instruction, and matters only while tracing is on.
void tw_encoder_sync(struct tw_encoder *encoder, uint64_t tsc, uint64_t address);
void tw_encoder_time(struct tw_encoder *encoder, uint64_t tsc);
void tw_encoder_enable(struct tw_encoder *encoder, uint64_t address, enum tw_mode mode);

// The instruction at `address` ran, and the next is at `next` in `mode`. A far branch whose `next`
// is TW_UNKNOWN turns tracing off, as a system call does.
void tw_encoder_retire(struct tw_encoder *encoder, uint64_t address, const struct tw_insn *insn,
		       uint64_t next, enum tw_mode mode);

// The flow was diverted before the instruction at `address` ran. TW_UNKNOWN turns tracing off.
void tw_encoder_interrupt(struct tw_encoder *encoder, uint64_t address, uint64_t target);

// Writes the outcomes that wait for a full packet.
void tw_encoder_flush(struct tw_encoder *encoder);

#endif
