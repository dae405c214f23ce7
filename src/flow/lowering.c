#include "flow/lowering.h"

#include "flow/burst.h"
#include "flow/forks.h"

// A hand-made call may return to anywhere this near to it.
#define NEAR_BYTES 64
// Spans are taken this many at a time, of which each writes less than 16 bytes.
#define RUN_SPANS 1024

void tw_lowering_init(struct tw_lowering *lowering)
{
	*lowering = (struct tw_lowering){ .encoder.mode = TW_MODE_AARCH64,
					  .last_sync = TW_UNKNOWN,
					  .interrupted = TW_UNKNOWN,
					  .tsc = TW_UNKNOWN,
					  .next_tsc = TW_UNKNOWN };
}

void tw_lowering_deinit(struct tw_lowering *lowering)
{
	tw_buffer_deinit(&lowering->encoder.out);
}

// An address in a packet means the next time that the flow gets there.
static void close_loops(struct tw_lowering *lowering)
{
	for (unsigned i = 0; i < lowering->loop_count; i++)
		tw_encoder_step(&lowering->encoder, TW_STEP_THROUGH, lowering->loops[i]);
	lowering->loop_count = 0;
}

static void put_step(struct tw_lowering *lowering, enum tw_step step)
{
	close_loops(lowering);
	tw_encoder_step(&lowering->encoder, step, tw_span_last(&lowering->held));
}

static void put_sync(struct tw_lowering *lowering, uint64_t address)
{
	close_loops(lowering);
	tw_encoder_flush(&lowering->encoder);
	lowering->last_sync = lowering->taken + lowering->encoder.out.size;
	lowering->tsc = lowering->next_tsc;
	lowering->must_sync = false;
	tw_encoder_sync(&lowering->encoder, lowering->tsc, address);
}

static bool is_sync_due(const struct tw_lowering *lowering)
{
	return lowering->last_sync == TW_UNKNOWN ||
	       lowering->taken + lowering->encoder.out.size - lowering->last_sync >=
		       TW_LOWERING_SYNC_BYTES;
}

// A CYC times the packet right after it.
static void put_cycles(struct tw_lowering *lowering)
{
	if (!lowering->has_cycles)
		return;
	close_loops(lowering);
	tw_encoder_cycles(&lowering->encoder, lowering->cycles);
	lowering->cycles = 0;
	lowering->has_cycles = false;
}

static void put_events(struct tw_lowering *lowering)
{
	if (lowering->next_tsc != lowering->tsc)
		tw_encoder_time(&lowering->encoder, lowering->tsc = lowering->next_tsc);
	for (unsigned i = 0; i < lowering->event_count; i++)
		tw_encoder_event(&lowering->encoder, lowering->events[i].kind,
				 lowering->events[i].value);
	lowering->event_count = 0;
}

// `mov lr, pc` makes a call of the jump after it, and `bx lr` is no return after `add lr, pc, r0`.
static void settle_kind(struct tw_lowering *lowering)
{
	struct tw_span *span = &lowering->held;
	uint64_t distance = (span->link | 1) - (span->end | 1);
	bool is_jump = span->kind == TW_INSN_JUMP || span->kind == TW_INSN_INDIRECT_JUMP;
	bool is_near = span->link_is_seen && distance + NEAR_BYTES < (uint64_t)2 * NEAR_BYTES;
	if (is_jump ? (!distance || is_near) && span->target != span->end
		    : span->kind == TW_INSN_RETURN && !distance) {
		put_step(lowering, TW_STEP_AS_CALL);
		span->kind = span->kind == TW_INSN_JUMP ? TW_INSN_CALL : TW_INSN_INDIRECT_CALL;
	} else if (span->kind == TW_INSN_RETURN && span->link_use != TW_ARM_LINK_LOADED) {
		put_step(lowering, TW_STEP_AS_JUMP);
		span->kind = TW_INSN_INDIRECT_JUMP;
	}
}

static bool was_skipped(const struct tw_lowering *lowering, uint64_t next)
{
	const struct tw_span *span = &lowering->held;
	if (span->kind == TW_INSN_PLAIN || lowering->verdict == TW_VERDICT_SKIPPED)
		return lowering->verdict == TW_VERDICT_SKIPPED;
	if (next != span->end || next == span->target)
		return false;
	// Some simulators say that a branch ran whether or not it was taken.
	if (span->kind <= TW_INSN_CONDITIONAL)
		return true;
	return span->kind == TW_INSN_FAR
		       ? span->is_conditional && lowering->verdict == TW_VERDICT_UNKNOWN
		       : span->is_conditional ||
				 (span->kind == TW_INSN_RETURN && span->mode == TW_MODE_A32);
}

static void put_branch(struct tw_lowering *lowering, uint64_t next, enum tw_mode mode)
{
	const struct tw_span *span = &lowering->held;
	struct tw_insn insn = { span->target, span->last_bytes, .kind = span->kind };
	tw_encoder_retire(&lowering->encoder, tw_span_last(span), &insn, next, mode);
}

// Writes the span that is held, which `next` followed. Gives where it went itself. With
// `must_show` it gets a packet, so that it is timed and counted as a whole block.
static uint64_t retire(struct tw_lowering *lowering, uint64_t next, enum tw_mode mode,
		       bool must_show)
{
	struct tw_span *span = &lowering->held;
	bool is_skipped = was_skipped(lowering, next);
	must_show |= lowering->has_cycles || lowering->event_count ||
		     lowering->next_tsc != lowering->tsc;
	uint64_t own = is_skipped || span->kind == TW_INSN_PLAIN ? span->end
		       : span->kind < TW_INSN_RETURN             ? span->target
								 : next;
	if (span->link_use && !is_skipped)
		settle_kind(lowering);
	put_cycles(lowering);
	if (span->kind >= TW_INSN_CONDITIONAL)
		lowering->loop_count = 0;
	if (is_skipped && span->kind >= TW_INSN_CONDITIONAL) {
		tw_encoder_pass(&lowering->encoder, 1);
	} else if (is_skipped) {
		put_step(lowering, TW_STEP_SKIP);
	} else {
		// A system call that goes straight on has a handler that is not traced.
		bool is_hidden = span->kind == TW_INSN_FAR && !span->ends_trap && next == span->end;
		put_branch(lowering, is_hidden ? TW_UNKNOWN : own, mode);
		bool loops = span->kind != TW_INSN_PLAIN && own < span->end;
		if (span->kind < TW_INSN_CONDITIONAL &&
		    (must_show || (loops && lowering->loop_count == TW_LOWERING_LOOPS)))
			put_step(lowering, TW_STEP_THROUGH);
		else if (span->kind < TW_INSN_CONDITIONAL && loops)
			lowering->loops[lowering->loop_count++] = tw_span_last(span);
	}
	span->count = 0;
	return own;
}

// `target` is TW_UNKNOWN if the handler is not traced.
static void put_interrupt(struct tw_lowering *lowering, uint64_t target, enum tw_mode mode)
{
	close_loops(lowering);
	tw_encoder_interrupt(&lowering->encoder, lowering->interrupted,
			     target == lowering->interrupted ? TW_UNKNOWN : target, mode);
	lowering->interrupted = TW_UNKNOWN;
}

void tw_lowering_run(struct tw_lowering *lowering, const struct tw_span *span,
		     enum tw_verdict verdict)
{
	struct tw_span *held = &lowering->held, next = *span;
	if (held->count) {
		if (held->link_use && held->kind == TW_INSN_PLAIN && next.count == 1 &&
		    next.kind != TW_INSN_PLAIN && held->end == next.start) {
			next.link = held->link;
			next.link_use = held->link_use;
			next.link_is_seen = held->link_is_seen;
		}
		uint64_t own = retire(lowering, next.start, next.mode, false);
		if (own != next.start)
			lowering->interrupted = own;
	}
	if (lowering->interrupted != TW_UNKNOWN)
		put_interrupt(lowering, next.start, next.mode);
	if (lowering->encoder.enabled && lowering->encoder.mode != next.mode)
		tw_encoder_interrupt(&lowering->encoder, next.start, TW_UNKNOWN, next.mode);
	if (lowering->last_sync == TW_UNKNOWN)
		lowering->encoder.mode = next.mode;
	if (lowering->must_sync || is_sync_due(lowering))
		put_sync(lowering, next.start);
	put_events(lowering);
	if (!lowering->encoder.enabled)
		tw_encoder_enable(&lowering->encoder, next.start, next.mode);
	*held = next;
	lowering->verdict = verdict;
}

// As in burst.h.
struct burst {
	uint8_t *at;
	uint64_t bits;
	unsigned loop_count;
};

// False, with nothing changed, if `span` may not simply have gone to `next`.
INLINE bool retire_quickly(struct tw_lowering *lowering, struct burst *burst,
			   const struct tw_span *span, uint64_t next)
{
	struct tw_encoder *encoder = &lowering->encoder;
	if (TW_LIKELY(span->kind == TW_INSN_CONDITIONAL)) {
		if (TW_UNLIKELY(!((next == span->target) | (next == span->end))))
			return false;
		burst->bits = burst->bits << 1 | (next != span->end);
		burst->loop_count = 0;
		return true;
	}
	if (span->kind == TW_INSN_PLAIN)
		return next == span->end;
	if (span->kind < TW_INSN_CONDITIONAL) {
		if (next != span->target || burst->loop_count == TW_LOWERING_LOOPS)
			return false;
		if (next < span->end)
			lowering->loops[burst->loop_count++] = tw_span_last(span);
	} else if (next == span->end || span->kind == TW_INSN_FAR) {
		return false;
	} else if (span->kind == TW_INSN_RETURN && tw_encoder_pop(encoder, next)) {
		burst->bits = burst->bits << 1 | 1;
		burst->loop_count = 0;
	} else {
		*burst = (struct burst){ put_tip(burst->at, burst->bits, next, encoder->last_ip), 1,
					 0 };
		encoder->last_ip = next;
	}
	if (span->kind == TW_INSN_CALL || span->kind == TW_INSN_INDIRECT_CALL)
		tw_encoder_push(encoder, span->end);
	return true;
}

// Most runs end soon, at a call or a return. A long one is taken in rounds of one length, so that
// the processor foresees each round's end.
INLINE const uint32_t *take_forks(const struct tw_span_run *run, struct burst *burst,
				  const uint32_t *next, const uint32_t *end, uint64_t *instructions)
{
	const uint32_t *first = next;
	struct tw_fork_sum sum = { burst->bits, 0 };
	next += tw_forks_follow(run->forks, next, TW_MIN(end - next, TW_FORKS_AT_ONCE), &sum);
	for (size_t taken = next - first == TW_FORKS_AT_ONCE ? MANY_OUTCOMES : 0;
	     taken == MANY_OUTCOMES; next += taken) {
		size_t count = TW_MIN(end - next, MANY_OUTCOMES);
		unsigned packets = (63 - (unsigned)__builtin_clzll(sum.bits)) / SHORT_TNT_BITS;
		burst->at = put_packets(burst->at, &sum.bits,
					TW_MIN(packets, MANY_OUTCOMES / SHORT_TNT_BITS));
		struct tw_fork_sum wide = sum;
		taken = tw_forks_follow_widely(run, next, count, &wide);
		sum = wide;
		taken += tw_forks_follow(run->forks, next + taken, count - taken, &sum);
	}
	// Jumps that no outcome follows are left, since those that loop must be noted.
	for (; next > first && !run->forks[next[-2]].outcomes; next--)
		sum.instructions -= run->forks[next[-1]].count;
	burst->loop_count = next == first ? burst->loop_count : 0;
	burst->bits = sum.bits;
	*instructions += sum.instructions;
	return next;
}

WIDE static const struct tw_span *run_quickly(struct tw_lowering *lowering, struct tw_span_run *run,
					      uint8_t *at, const uint32_t *end)
{
	struct tw_encoder *encoder = &lowering->encoder;
	struct burst burst = { at, 1u << encoder->bit_count | encoder->bits, lowering->loop_count };
	const struct tw_span *held = &lowering->held, *spans = run->spans;
	const uint32_t *next = run->next, count = run->span_count, version = run->version;
	uint64_t instructions = 0;
	while (next < end && *next < count) {
		const struct tw_span *span = &spans[*next];
		if (TW_UNLIKELY(!span->count || span->version > version ||
				!retire_quickly(lowering, &burst, held, span->start)))
			break;
		if (held->kind <= TW_INSN_CONDITIONAL && held->kind != TW_INSN_CALL &&
		    held != &lowering->held) {
			struct tw_span_fork *fork = &run->forks[next[-1]];
			fork->outcomes = held->kind == TW_INSN_CONDITIONAL;
			fork->ways[burst.bits & fork->outcomes] = *next;
			run->forks[*next].count = span->count;
		}
		instructions += span->count;
		next++;
		if (span->kind == TW_INSN_CONDITIONAL && version >= run->latest_version)
			next = take_forks(run, &burst, next, end, &instructions);
		if (burst.bits >> MANY_OUTCOMES)
			burst.at =
				put_oldest(burst.at, &burst.bits, MANY_OUTCOMES / SHORT_TNT_BITS);
		held = &spans[next[-1]];
	}
	while (burst.bits >> SHORT_TNT_BITS)
		burst.at = put_oldest(burst.at, &burst.bits, 1);
	encoder->bit_count = (uint8_t)(63 - __builtin_clzll(burst.bits));
	encoder->bits = (uint8_t)(burst.bits ^ 1u << encoder->bit_count);
	encoder->out.size += (size_t)(burst.at - at);
	lowering->loop_count = burst.loop_count;
	run->next = next;
	run->instructions += instructions;
	return held;
}

const struct tw_span *tw_lowering_run_many(struct tw_lowering *lowering, struct tw_span_run *run)
{
	const struct tw_span *last = NULL;
	if (!lowering->held.count || lowering->held.link_use || lowering->event_count ||
	    lowering->must_sync || lowering->next_tsc != lowering->tsc)
		return NULL;
	for (const uint32_t *end = run->next;
	     run->next == end && end < run->end && !is_sync_due(lowering);) {
		uint8_t *at = tw_buffer_reserve(&lowering->encoder.out, 16 * RUN_SPANS);
		end += TW_MIN(run->end - end, RUN_SPANS);
		const struct tw_span *held =
			at ? run_quickly(lowering, run, at, end) : &lowering->held;
		if (held != &lowering->held)
			lowering->held = *(last = held);
	}
	return last;
}

// Whether the span that is held can be written without knowing what followed.
static bool is_settled(const struct tw_lowering *lowering)
{
	enum tw_insn_kind kind = lowering->held.kind;
	return lowering->verdict == TW_VERDICT_SKIPPED || kind == TW_INSN_PLAIN ||
	       (lowering->verdict == TW_VERDICT_RAN && kind < TW_INSN_RETURN);
}

void tw_lowering_trap(struct tw_lowering *lowering, uint64_t resume)
{
	const struct tw_span *span = &lowering->held;
	bool is_its_own = span->kind == TW_INSN_FAR && !span->ends_trap &&
			  lowering->verdict != TW_VERDICT_SKIPPED;
	if (!span->count || is_its_own)
		return;
	// Sources do not say which instruction set the code there is in.
	if (resume != TW_UNKNOWN && (resume | 1) == (span->end | 1))
		resume = span->end;
	else if (resume != TW_UNKNOWN && (resume | 1) == (span->target | 1))
		resume = span->target;
	if (resume != TW_UNKNOWN || is_settled(lowering))
		lowering->interrupted = retire(lowering, resume, span->mode, true);
	else
		tw_lowering_halt(lowering);
}

void tw_lowering_halt(struct tw_lowering *lowering)
{
	if (lowering->held.count) {
		bool is_skipped = lowering->verdict == TW_VERDICT_SKIPPED &&
				  lowering->held.kind != TW_INSN_CONDITIONAL;
		put_cycles(lowering);
		put_step(lowering, is_skipped ? TW_STEP_SKIP_AND_HALT : TW_STEP_HALT);
		lowering->held.count = 0;
	}
	if (lowering->interrupted != TW_UNKNOWN)
		put_interrupt(lowering, TW_UNKNOWN, lowering->encoder.mode);
	lowering->cycles = 0;
	lowering->has_cycles = false;
	if (lowering->last_sync != TW_UNKNOWN)
		put_events(lowering);
}

void tw_lowering_gap(struct tw_lowering *lowering, enum tw_gap_reason reason, uint64_t address)
{
	tw_lowering_halt(lowering);
	if (lowering->must_sync || is_sync_due(lowering))
		put_sync(lowering, TW_UNKNOWN);
	tw_encoder_gap(&lowering->encoder, reason, address);
}

void tw_lowering_event(struct tw_lowering *lowering, enum tw_event_kind kind, uint64_t value)
{
	// So many with no instruction between them are exceptions that fault in turn.
	lowering->event_count -= lowering->event_count == TW_COUNT(lowering->events);
	lowering->events[lowering->event_count++] = (struct tw_lowered_event){ value, kind };
}

void tw_lowering_cycles(struct tw_lowering *lowering, uint64_t cycles)
{
	lowering->cycles += cycles;
	lowering->has_cycles = true;
}
