#include "flow/encoder.h"

#define SHORT_TNT_BITS 6
#define MAINTENANCE 0x88c3
// More than one path can write.
#define RUN_SLACK_BYTES 64

static void put(struct tw_encoder *encoder, uint8_t opcode, uint64_t payload, size_t size)
{
	tw_encoder_flush(encoder);
	tw_buffer_number(&encoder->out, opcode, 1);
	tw_buffer_number(&encoder->out, payload, size);
}

void tw_encoder_flush(struct tw_encoder *encoder)
{
	if (encoder->bit_count)
		tw_buffer_number(&encoder->out, (1u << encoder->bit_count | encoder->bits) << 1, 1);
	encoder->bits = encoder->bit_count = 0;
}

static void put_bit(struct tw_encoder *encoder, bool taken)
{
	encoder->bits = (uint8_t)(encoder->bits << 1 | taken);
	if (++encoder->bit_count == SHORT_TNT_BITS)
		tw_encoder_flush(encoder);
}

static inline enum tw_ip_compression compression_for(uint64_t address, uint64_t last)
{
	if (address == TW_UNKNOWN)
		return TW_IP_SUPPRESSED;
	// perf takes a last address of 0 to mean that there is none.
	if (last && !((address ^ last) >> 16))
		return TW_IP_UPDATE_16;
	if (last && !((address ^ last) >> 32))
		return TW_IP_UPDATE_32;
	return tw_sign_extend_48(address) == address ? TW_IP_SIGNED_48 : TW_IP_FULL;
}

static void put_address(struct tw_encoder *encoder, uint8_t opcode, uint64_t address)
{
	enum tw_ip_compression compression = compression_for(address, encoder->last_ip);
	put(encoder, (uint8_t)(opcode | compression << 5), address,
	    (size_t)tw_ip_bytes(compression));
	if (address != TW_UNKNOWN)
		encoder->last_ip = address;
}

static void put_mode(struct tw_encoder *encoder, enum tw_mode mode)
{
	static const uint8_t bits[TW_X86_MODE_COUNT] = {
		[TW_MODE_X86_64] = 1, [TW_MODE_X86_32] = 2, [TW_MODE_X86_16] = 0
	};
	put(encoder, TW_OP_MODE, bits[mode], 1);
	encoder->mode = mode;
}

void tw_encoder_time(struct tw_encoder *encoder, uint64_t tsc)
{
	if (tsc != TW_UNKNOWN)
		put(encoder, TW_OP_TSC, tsc, 7);
}

void tw_encoder_sync(struct tw_encoder *encoder, uint64_t tsc, uint64_t address)
{
	for (size_t i = 0; i < TW_PSB_BYTES / 2; i++)
		put(encoder, TW_OP_EXTENDED, TW_EXT_PSB, 1);
	encoder->last_ip = 0;
	encoder->return_count = 0;
	tw_encoder_time(encoder, tsc);
	put_mode(encoder, encoder->mode);
	if (encoder->enabled)
		put_address(encoder, TW_OP_FUP, address);
	put(encoder, TW_OP_EXTENDED, TW_EXT_PSBEND, 1);
}

static void put_target(struct tw_encoder *encoder, uint8_t opcode, uint64_t address,
		       enum tw_mode mode)
{
	encoder->enabled = address != TW_UNKNOWN;
	if (encoder->enabled && mode != encoder->mode)
		put_mode(encoder, mode);
	put_address(encoder, encoder->enabled ? opcode : TW_OP_TIP_PGD, address);
}

void tw_encoder_enable(struct tw_encoder *encoder, uint64_t address, enum tw_mode mode)
{
	put_target(encoder, TW_OP_TIP_PGE, address, mode);
}

void tw_encoder_interrupt(struct tw_encoder *encoder, uint64_t address, uint64_t target)
{
	put_address(encoder, TW_OP_FUP, address);
	put_target(encoder, TW_OP_TIP, target, encoder->mode);
}

static inline void push_return(struct tw_encoder *encoder, uint64_t address)
{
	encoder->returns[++encoder->return_top % TW_ENCODER_STACK_DEPTH] = address;
	encoder->return_count += encoder->return_count < TW_ENCODER_STACK_DEPTH;
}

// Decoders differ on whether a return with a TIP pops. Emptying the stack is right for them all.
static inline bool pop_return(struct tw_encoder *encoder, uint64_t target)
{
	bool matches = encoder->return_count &&
		       encoder->returns[encoder->return_top-- % TW_ENCODER_STACK_DEPTH] == target;
	encoder->return_count = matches ? encoder->return_count - 1 : 0;
	return matches;
}

void tw_encoder_retire(struct tw_encoder *encoder, uint64_t address, const struct tw_insn *insn,
		       uint64_t next, enum tw_mode mode)
{
	uint64_t following = address + insn->size_bytes;
	if (insn->kind == TW_INSN_INDIRECT_CALL ||
	    (insn->kind == TW_INSN_CALL && insn->target != following))
		push_return(encoder, following);
	if (insn->kind == TW_INSN_CONDITIONAL)
		put_bit(encoder, next != following);
	else if (insn->kind == TW_INSN_RETURN && pop_return(encoder, next))
		put_bit(encoder, true);
	else if (insn->kind >= TW_INSN_RETURN)
		put_target(encoder, TW_OP_TIP, next, mode);
}

void tw_encoder_pass(struct tw_encoder *encoder, unsigned count)
{
	while (count--)
		put_bit(encoder, false);
}

void tw_encoder_event(struct tw_encoder *encoder, enum tw_event_kind kind, uint64_t value)
{
	put(encoder, TW_OP_EXTENDED, MAINTENANCE, 2);
	tw_buffer_number(&encoder->out, value << 8 | (kind - TW_EVENT_SYSTEM_CALL), 8);
}

void tw_encoder_overflow(struct tw_encoder *encoder)
{
	put(encoder, TW_OP_EXTENDED, TW_EXT_OVF, 1);
	encoder->enabled = false;
	encoder->last_ip = encoder->return_count = 0;
}

// Outcomes that wait in a register, the oldest highest.
struct outcomes {
	uint64_t bits;
	unsigned count;
};

static inline uint8_t *put_whole_packets(uint8_t *at, struct outcomes *outcomes)
{
	while (outcomes->count >= SHORT_TNT_BITS) {
		outcomes->count -= SHORT_TNT_BITS;
		*at++ = (uint8_t)(0x80 | (outcomes->bits >> outcomes->count) << 1);
	}
	return at;
}

static inline uint8_t *put_tip(uint8_t *at, struct outcomes *outcomes, uint64_t target,
			       uint64_t last)
{
	at = put_whole_packets(at, outcomes);
	uint64_t stop = UINT64_C(1) << outcomes->count;
	*at = (uint8_t)((stop | (outcomes->bits & (stop - 1))) << 1);
	at += outcomes->count != 0;
	outcomes->count = 0;
	enum tw_ip_compression compression = compression_for(target, last);
	*at = (uint8_t)(TW_OP_TIP | compression << 5);
	memcpy(at + 1, &target, sizeof target);
	return at + 1 + tw_ip_bytes(compression);
}

void tw_encoder_run(struct tw_encoder *encoder, struct tw_path_run *run, size_t bytes)
{
	uint8_t *at = tw_buffer_reserve(&encoder->out, bytes + RUN_SLACK_BYTES);
	if (!at)
		return;
	const uint8_t *full = at + bytes;
	const struct tw_path *paths = run->paths;
	const uint32_t *next = run->next, *end = run->end, version = run->version;
	const uint64_t unknown = (uint64_t)run->path_count << TW_PATH_SHIFT;
	struct outcomes outcomes = { encoder->bits, encoder->bit_count };
	uint64_t instructions = 0;
	for (; next < end; next++) {
		uint32_t word = *next, ending = word & TW_PATH_ENDING;
		const struct tw_path *path = &paths[word >> TW_PATH_SHIFT];
		if (TW_UNLIKELY(word >= unknown || path->version > version ||
				ending >= TW_PATH_ARRIVAL || at >= full))
			break;
		instructions += path->instructions;
		outcomes.bits =
			outcomes.bits << (word & TW_PATH_BRANCHES) | !!(word & TW_PATH_TAKEN);
		outcomes.count += word & TW_PATH_BRANCHES;
		if (ending == TW_PATH_CALL || ending == TW_PATH_INDIRECT_CALL)
			push_return(encoder, path->address);
		if (ending >= TW_PATH_RETURN) {
			uint32_t arrival = ++next < end ? *next : 0;
			uint64_t target =
				paths[arrival < unknown ? arrival >> TW_PATH_SHIFT : 0].address;
			if (ending == TW_PATH_RETURN && pop_return(encoder, target)) {
				outcomes = (struct outcomes){ outcomes.bits << 1 | 1,
							      outcomes.count + 1 };
			} else {
				at = put_tip(at, &outcomes, target, encoder->last_ip);
				encoder->last_ip = target;
			}
		}
		if (outcomes.count >= 48)
			at = put_whole_packets(at, &outcomes);
	}
	encoder->out.size = (size_t)(put_whole_packets(at, &outcomes) - encoder->out.data);
	encoder->bit_count = (uint8_t)outcomes.count;
	encoder->bits = (uint8_t)(outcomes.bits & tw_low_bits(outcomes.count));
	run->next = next;
	run->instructions += instructions;
}
