#include "flow/encoder.h"

#include "flow/burst.h"

#define MAINTENANCE 0x88c3
// Paths are checked and encoded this many at a time, which write less than the slack.
#define RUN_WORDS 256
#define RUN_SLACK_BYTES (16 * RUN_WORDS)

static void put(struct tw_encoder *encoder, uint8_t opcode, uint64_t payload, size_t size)
{
	tw_encoder_flush(encoder);
	uint8_t *at = tw_buffer_reserve(&encoder->out, 1 + sizeof payload);
	if (!at)
		return;
	*at = opcode;
	memcpy(at + 1, &payload, sizeof payload);
	encoder->out.size += 1 + size;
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
	static const uint8_t bits[] = { [TW_MODE_X86_64] = TW_MODE_BIT_LONG,
					[TW_MODE_X86_32] = TW_MODE_BIT_DEFAULT_32,
					[TW_MODE_X86_16] = 0,
					[TW_MODE_AARCH64] = TW_MODE_BIT_LONG,
					[TW_MODE_A32] = TW_MODE_BIT_DEFAULT_32 };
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
	if (encoder->is_speculative)
		put(encoder, TW_OP_MODE, TW_MODE_BIT_TSX | TW_TSX_INSIDE, 1);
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

void tw_encoder_interrupt(struct tw_encoder *encoder, uint64_t address, uint64_t target,
			  enum tw_mode mode)
{
	put_address(encoder, TW_OP_FUP, address);
	put_target(encoder, TW_OP_TIP, target, mode);
}

void tw_encoder_retire(struct tw_encoder *encoder, uint64_t address, const struct tw_insn *insn,
		       uint64_t next, enum tw_mode mode)
{
	uint64_t following = address + insn->size_bytes;
	if (insn->kind == TW_INSN_INDIRECT_CALL ||
	    (insn->kind == TW_INSN_CALL && insn->target != following))
		tw_encoder_push(encoder, following);
	if (insn->kind == TW_INSN_CONDITIONAL)
		put_bit(encoder, next != following);
	else if (insn->kind == TW_INSN_RETURN && tw_encoder_pop(encoder, next))
		put_bit(encoder, true);
	else if (insn->kind >= TW_INSN_RETURN)
		put_target(encoder, TW_OP_TIP, next, mode);
}

void tw_encoder_pass(struct tw_encoder *encoder, unsigned count)
{
	while (count--)
		put_bit(encoder, false);
}

static void put_own(struct tw_encoder *encoder, unsigned kind, uint64_t value)
{
	put(encoder, TW_OP_EXTENDED, MAINTENANCE, 2);
	tw_buffer_number(&encoder->out, value << 8 | kind, 8);
}

void tw_encoder_event(struct tw_encoder *encoder, enum tw_event_kind kind, uint64_t value)
{
	put_own(encoder, kind - TW_EVENT_SYSTEM_CALL, value);
}

void tw_encoder_any_event(struct tw_encoder *encoder, const struct tw_item *event)
{
	uint64_t difference = (event->value ^ (uint64_t)((int64_t)(event->value << 8) >> 8)) >> 56;
	if (event->address != TW_UNKNOWN)
		put_own(encoder, TW_MNT_ADDRESS, event->address);
	if (difference)
		put_own(encoder, TW_MNT_TOP_BYTE, difference);
	put_own(encoder, TW_MNT_EVENT + event->kind, event->value);
}

void tw_encoder_abort(struct tw_encoder *encoder)
{
	put(encoder, TW_OP_MODE, TW_MODE_BIT_TSX | TW_TSX_ABORT, 1);
}

void tw_encoder_disable(struct tw_encoder *encoder, uint64_t target)
{
	put_address(encoder, TW_OP_TIP_PGD, target);
	encoder->enabled = false;
}

void tw_encoder_gap(struct tw_encoder *encoder, enum tw_gap_reason reason, uint64_t address)
{
	put_own(encoder, TW_MNT_GAP + reason, address);
	encoder->return_count = 0;
}

void tw_encoder_step(struct tw_encoder *encoder, enum tw_step step, uint64_t address)
{
	put(encoder, TW_OP_EXTENDED, TW_EXT_STEP | step << 8, 2);
	put_address(encoder, TW_OP_FUP, address);
	if (step != TW_STEP_HALT && step != TW_STEP_SKIP_AND_HALT)
		return;
	encoder->enabled = false;
	encoder->return_count = 0;
}

void tw_encoder_cycles(struct tw_encoder *encoder, uint64_t cycles)
{
	put(encoder, (uint8_t)(cycles << 3 | (cycles >> 5 ? 4 : 0) | TW_OP_SHORT_CYC), 0, 0);
	for (cycles >>= 5; cycles; cycles >>= 7)
		tw_buffer_number(&encoder->out, cycles << 1 | !!(cycles >> 7), 1);
}

void tw_encoder_overflow(struct tw_encoder *encoder)
{
	put(encoder, TW_OP_EXTENDED, TW_EXT_OVF, 1);
	encoder->enabled = false;
	encoder->last_ip = encoder->return_count = 0;
}

WIDE static uint8_t *run_paths(struct tw_encoder *encoder, struct tw_path_run *run, uint8_t *at,
			       const uint32_t *end)
{
	const struct tw_path *paths = run->paths;
	const uint32_t *next = run->next;
	uint64_t bits = 1u << encoder->bit_count | encoder->bits, instructions = 0;
	unsigned top = encoder->return_top, depth = encoder->return_count;
	for (; next < end; next++) {
		uint32_t word = *next, ending = word & TW_PATH_ENDING;
		const struct tw_path *path = &paths[word >> TW_PATH_SHIFT];
		if (TW_UNLIKELY(bits >= UINT64_C(1) << MANY_OUTCOMES))
			at = put_oldest(at, &bits, MANY_OUTCOMES / SHORT_TNT_BITS);
		if (TW_LIKELY(!ending)) {
			instructions += path->instructions;
			bits = bits << (word & TW_PATH_BRANCHES) | !!(word & TW_PATH_TAKEN);
			continue;
		}
		if (TW_UNLIKELY(ending >= TW_PATH_ARRIVAL))
			break;
		instructions += path->instructions;
		bits <<= word & TW_PATH_BRANCHES;
		if (ending == TW_PATH_CALL || ending == TW_PATH_INDIRECT_CALL) {
			encoder->returns[++top % TW_ENCODER_STACK_DEPTH] = path->address;
			depth += depth < TW_ENCODER_STACK_DEPTH;
			if (ending == TW_PATH_CALL)
				continue;
		}
		uint64_t target = paths[*++next >> TW_PATH_SHIFT].address;
		if (ending == TW_PATH_RETURN) {
			if (TW_LIKELY(depth &&
				      encoder->returns[top-- % TW_ENCODER_STACK_DEPTH] == target)) {
				depth--;
				bits = bits << 1 | 1;
				continue;
			}
			depth = 0;
		}
		at = put_tip(at, bits, target, encoder->last_ip);
		encoder->last_ip = target;
		bits = 1;
	}
	while (bits >> SHORT_TNT_BITS)
		at = put_oldest(at, &bits, 1);
	encoder->bit_count = (uint8_t)(63 - __builtin_clzll(bits));
	encoder->bits = (uint8_t)(bits ^ 1u << encoder->bit_count);
	encoder->return_top = top;
	encoder->return_count = depth;
	run->next = next;
	run->instructions += instructions;
	return at;
}

// The end of the words that may be run, of at most that many and any arrival after them.
WIDE static const uint32_t *find_end(const struct tw_path_run *run, size_t most)
{
	const uint32_t *end = run->next + TW_MIN(most, (size_t)(run->end - run->next)),
		       *at = run->next;
	uint32_t unknown = run->path_count << TW_PATH_SHIFT, highest = 0;
	if (run->version >= run->latest_version && end - at == RUN_WORDS && end < run->end) {
		for (size_t i = 0; i < RUN_WORDS; i++)
			highest = TW_MAX(highest, at[i]);
		if (highest < unknown && *end < unknown)
			return end;
	}
	for (;
	     at < end && *at < unknown && run->paths[*at >> TW_PATH_SHIFT].version <= run->version;
	     at++) {
		uint32_t ending = *at & TW_PATH_ENDING;
		if (ending > TW_PATH_ARRIVAL ||
		    (ending >= TW_PATH_RETURN && ending != TW_PATH_ARRIVAL &&
		     (at + 1 == run->end || at[1] >= unknown)))
			break;
	}
	return at;
}

void tw_encoder_run(struct tw_encoder *encoder, struct tw_path_run *run, size_t bytes)
{
	uint8_t *start = tw_buffer_reserve(&encoder->out, bytes + RUN_SLACK_BYTES), *at = start;
	for (const uint32_t *before = NULL; at && at < start + bytes && run->next != before;) {
		before = run->next;
		at = run_paths(encoder, run, at, find_end(run, RUN_WORDS));
	}
	encoder->out.size += (size_t)(at - start);
}
