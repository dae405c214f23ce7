#include "flow/encoder.h"

#define SHORT_TNT_BITS 6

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

static enum tw_ip_compression compression_for(uint64_t address, uint64_t last)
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

static void push_return(struct tw_encoder *encoder, uint64_t address)
{
	encoder->returns[++encoder->return_top % TW_ENCODER_STACK_DEPTH] = address;
	encoder->return_count += encoder->return_count < TW_ENCODER_STACK_DEPTH;
}

// Decoders differ on whether a return with a TIP pops. Emptying the stack is right for them all.
static bool pop_return(struct tw_encoder *encoder, uint64_t target)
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
