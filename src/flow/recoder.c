// Code that needs no packet is proven to have run by a sync point after it, or on Arm by a STEP.
#include "flow/recoder.h"

#define SYNC_BYTES (16 * TW_KIB)

void tw_recoder_deinit(struct tw_recoder *recoder)
{
	tw_buffer_deinit(&recoder->encoder.out);
	free(recoder->events.items);
}

static enum tw_mode packet_mode(enum tw_mode mode)
{
	return mode == TW_MODE_THUMB ? TW_MODE_A32 : mode;
}

static uint64_t entry_of(const struct tw_item *item)
{
	return item->address == TW_UNKNOWN ? TW_UNKNOWN
					   : item->address | (item->mode == TW_MODE_THUMB);
}

static const struct tw_block *block_of(const struct tw_recoder *recoder, const struct tw_item *run)
{
	return tw_graph_block(recoder->finder->graph, (uint32_t)run->value);
}

// Where its instruction number `index` is entered. A run may start within its block.
static uint64_t entry_at(const struct tw_recoder *recoder, const struct tw_item *run,
			 unsigned index)
{
	uint64_t address = run->address;
	while (index--)
		address =
			tw_graph_step_over(recoder->finder->graph, block_of(recoder, run), address);
	return address | (run->mode == TW_MODE_THUMB);
}

static bool is_whole(const struct tw_recoder *recoder, const struct tw_item *run)
{
	const struct tw_block *block = block_of(recoder, run);
	return run->address == block->address ? run->count == block->count
					      : entry_at(recoder, run, run->count) ==
							(tw_block_end(block) | block->is_thumb);
}

static bool is_started(const struct tw_recoder *recoder)
{
	return recoder->taken || recoder->encoder.out.size;
}

static void put_sync(struct tw_recoder *recoder, uint64_t address)
{
	tw_encoder_flush(&recoder->encoder);
	recoder->last_sync = recoder->taken + recoder->encoder.out.size;
	recoder->unproven_count = 0;
	tw_encoder_sync(&recoder->encoder, recoder->tsc, address);
}

static void put_time(struct tw_recoder *recoder, uint64_t tsc)
{
	if (tsc != recoder->tsc)
		tw_encoder_time(&recoder->encoder, recoder->tsc = tsc);
}

static void put_step(struct tw_recoder *recoder, enum tw_step step)
{
	tw_encoder_step(&recoder->encoder, step,
			entry_at(recoder, &recoder->held, recoder->held.count - 1));
	recoder->unproven_count = 0;
}

// A jump that served as a call, or a return that served as a jump, ran as a block of its own.
static void put_variation(struct tw_recoder *recoder, const struct tw_block *block)
{
	const struct tw_item *run = &recoder->held;
	uint32_t usual =
		tw_finder_find(recoder->finder, tw_scope(run->space, packet_mode(run->mode)),
			       tw_block_entry(block));
	if (tw_graph_block(recoder->finder->graph, usual)->kind != block->kind)
		put_step(recoder, tw_block_calls(block) ? TW_STEP_AS_CALL : TW_STEP_AS_JUMP);
}

// An address in a packet means the next time that the flow gets there.
static bool is_ambiguous(const struct tw_recoder *recoder, uint64_t address)
{
	for (unsigned i = 0; i < recoder->unproven_count; i++)
		if (address >= recoder->unproven[i].start && address < recoder->unproven[i].end)
			return true;
	return recoder->unproven_count == TW_RECODER_RECENT;
}

// The held run needs no packet, and went to `own`.
static void retire_direct(struct tw_recoder *recoder, uint64_t own, bool must_prove)
{
	const struct tw_item *run = &recoder->held;
	const struct tw_block *block = block_of(recoder, run);
	bool is_arm = recoder->finder->graph->is_arm, whole = is_whole(recoder, run);
	recoder->unproven[recoder->unproven_count++] =
		(struct tw_unproven){ run->address, whole ? tw_block_end(block) : own };
	bool loops = is_ambiguous(recoder, own);
	uint64_t last = loops ? entry_at(recoder, run, run->count - 1) : TW_UNKNOWN;
	if (is_arm && (loops || must_prove))
		put_step(recoder, TW_STEP_THROUGH);
	else if (loops)
		put_sync(recoder, last);
	// Only the end of tracing shows that a jump to itself has run.
	if (!is_arm && own == last)
		tw_encoder_disable(&recoder->encoder, own);
	if (whole && block->kind == TW_INSN_CALL)
		tw_encoder_push(&recoder->encoder, tw_block_end(block) | block->is_thumb);
	if (!is_arm && (loops || must_prove))
		put_sync(recoder, own);
}

// Writes the held run, which `next` followed. Gives where it went itself; or TW_UNKNOWN, and it is
// still held, if only a known `next` would do.
static uint64_t retire(struct tw_recoder *recoder, uint64_t next, enum tw_mode mode,
		       bool must_prove)
{
	struct tw_item *run = &recoder->held;
	const struct tw_block *block = block_of(recoder, run);
	bool whole = is_whole(recoder, run), is_arm = recoder->finder->graph->is_arm;
	enum tw_insn_kind kind = whole ? block->kind : TW_INSN_PLAIN;
	uint64_t end =
		whole ? tw_block_end(block) | block->is_thumb : entry_at(recoder, run, run->count);
	uint64_t own = kind < TW_INSN_JUMP          ? end
		       : kind < TW_INSN_CONDITIONAL ? tw_block_target_entry(block)
						    : next;
	if (kind == TW_INSN_CONDITIONAL && next != tw_block_target_entry(block))
		own = end;
	if (own == TW_UNKNOWN)
		return own;
	if (is_arm && kind >= TW_INSN_JUMP && kind != TW_INSN_CONDITIONAL)
		put_variation(recoder, block);
	if (whole && block->ends_skipped) {
		put_step(recoder, TW_STEP_SKIP);
	} else if (kind < TW_INSN_CONDITIONAL) {
		retire_direct(recoder, own, must_prove);
	} else {
		struct tw_insn insn = { block->target, 1, .kind = kind };
		tw_encoder_retire(&recoder->encoder, end - 1, &insn, own, mode);
		recoder->unproven_count = 0;
	}
	run->count = 0;
	return own;
}

static void put_events(struct tw_recoder *recoder)
{
	TW_EACH (event, &recoder->events) {
		put_time(recoder, event->tsc);
		if (event->kind >= TW_EVENT_SYSTEM_CALL && event->address == TW_UNKNOWN)
			tw_encoder_event(&recoder->encoder, event->kind, event->value);
		else
			tw_encoder_any_event(&recoder->encoder, event);
		recoder->encoder.is_speculative = event->speculative;
	}
	recoder->events.count = 0;
}

// The held run is the last before tracing goes off.
static void disable(struct tw_recoder *recoder, uint64_t target)
{
	struct tw_item *run = &recoder->held;
	bool needs_packet = run->count && is_whole(recoder, run) &&
			    block_of(recoder, run)->kind >= TW_INSN_CONDITIONAL;
	if (run->count && recoder->finder->graph->is_arm) {
		put_step(recoder,
			 run->kind & TW_RUN_ENDS_SKIPPED ? TW_STEP_SKIP_AND_HALT : TW_STEP_HALT);
	} else if (needs_packet || !run->count) {
		tw_encoder_disable(&recoder->encoder, target);
	} else {
		tw_encoder_disable(&recoder->encoder,
				   retire(recoder, TW_UNKNOWN, recoder->encoder.mode, false));
	}
	run->count = recoder->unproven_count = 0;
}

// Brings the decoder to the end of all runs so far, and writes what waits for that.
static void settle(struct tw_recoder *recoder, uint64_t next, enum tw_mode mode, bool must_prove)
{
	if (recoder->held.count)
		recoder->place = retire(recoder, next, mode, must_prove || recoder->events.count);
	if (recoder->held.count)
		disable(recoder, TW_UNKNOWN);
	put_events(recoder);
}

static void add_run(struct tw_recoder *recoder, const struct tw_item *run)
{
	struct tw_encoder *encoder = &recoder->encoder;
	enum tw_mode mode = packet_mode(run->mode);
	uint64_t entry = entry_of(run);
	bool syncs = recoder->must_sync ||
		     recoder->taken + encoder->out.size - recoder->last_sync >= SYNC_BYTES;
	settle(recoder, entry, mode, run->tsc != recoder->tsc);
	bool is_astray = recoder->place != entry;
	// The thread went on elsewhere, with nothing in the trace to say how.
	if (encoder->enabled && !recoder->is_lost && (is_astray || mode != encoder->mode))
		tw_encoder_interrupt(encoder, recoder->place, TW_UNKNOWN, mode);
	if (syncs || !encoder->enabled || recoder->is_lost) {
		encoder->enabled = true;
		encoder->mode = mode;
		encoder->is_speculative = run->speculative;
		put_sync(recoder, entry);
	}
	put_time(recoder, run->tsc);
	recoder->must_sync = recoder->is_lost = false;
	recoder->held = *run;
}

// The event that follows says whether tracing went off, so an interrupt waits for it.
static void put_interrupt(struct tw_recoder *recoder, const struct tw_item *next)
{
	struct tw_encoder *encoder = &recoder->encoder;
	const struct tw_item *event = &recoder->interrupt;
	bool disables = next && next->type == TW_ITEM_EVENT && next->kind == TW_EVENT_DISABLE;
	bool is_known = next && next->address == event->value;
	if (recoder->aborts)
		tw_encoder_abort(encoder);
	uint64_t target = is_known ? entry_of(next) : event->value;
	tw_encoder_interrupt(encoder, recoder->place, disables ? TW_UNKNOWN : target,
			     is_known ? packet_mode(next->mode) : encoder->mode);
	recoder->place = target;
	recoder->unproven_count = 0;
	recoder->aborts = encoder->is_speculative = false;
	recoder->interrupt.type = 0;
}

static struct tw_error *add_event(struct tw_recoder *recoder, const struct tw_item *event)
{
	struct tw_encoder *encoder = &recoder->encoder;
	bool is_running = encoder->enabled && !recoder->is_lost;
	if (event->kind == TW_EVENT_ENABLE) {
		settle(recoder, TW_UNKNOWN, encoder->mode, true);
		if (encoder->enabled && !recoder->is_lost)
			disable(recoder, TW_UNKNOWN);
		put_time(recoder, event->tsc);
		tw_encoder_enable(encoder, recoder->place = entry_of(event),
				  packet_mode(event->mode));
		recoder->is_lost = false;
	} else if (event->kind == TW_EVENT_DISABLE && encoder->enabled) {
		disable(recoder, event->address);
		put_events(recoder);
		recoder->is_lost = false;
	} else if (event->kind == TW_EVENT_INTERRUPT && is_running) {
		settle(recoder, entry_of(event), encoder->mode, event->tsc != recoder->tsc);
		put_time(recoder, event->tsc);
		recoder->interrupt = *event;
	} else if (event->kind == TW_EVENT_TX_ABORT && is_running) {
		recoder->aborts = true;
	} else if (event->kind != TW_EVENT_MODE && event->kind != TW_EVENT_DISABLE) {
		return TW_PUSH(&recoder->events, *event);
	}
	return NULL;
}

static void add_gap(struct tw_recoder *recoder, const struct tw_item *gap)
{
	struct tw_encoder *encoder = &recoder->encoder;
	uint64_t next = gap->kind == TW_GAP_MISSING_CODE || gap->kind == TW_GAP_BAD_INSTRUCTION
				? entry_of(gap)
				: TW_UNKNOWN;
	settle(recoder, next, encoder->mode, true);
	put_time(recoder, gap->tsc);
	tw_encoder_gap(encoder, gap->kind, gap->address);
	recoder->is_lost = true;
}

struct tw_error *tw_recoder_add(struct tw_recoder *recoder, const struct tw_item *item)
{
	if (TW_UNLIKELY(!is_started(recoder))) {
		recoder->encoder.mode = packet_mode(item->mode);
		recoder->tsc = item->tsc != TW_UNKNOWN && recoder->first_tsc ? recoder->first_tsc
									     : item->tsc;
		put_sync(recoder, TW_UNKNOWN);
	}
	if (TW_UNLIKELY(recoder->interrupt.type) &&
	    (item->type != TW_ITEM_EVENT || item->kind <= TW_EVENT_INTERRUPT))
		put_interrupt(recoder, item);
	if (item->type == TW_ITEM_RUN)
		add_run(recoder, item);
	else if (item->type == TW_ITEM_GAP)
		add_gap(recoder, item);
	else
		return add_event(recoder, item);
	return NULL;
}

struct tw_error *tw_recoder_finish(struct tw_recoder *recoder, uint64_t next)
{
	if (recoder->interrupt.type)
		put_interrupt(recoder, NULL);
	settle(recoder, next, recoder->encoder.mode, true);
	tw_encoder_flush(&recoder->encoder);
	return tw_buffer_check(&recoder->encoder.out);
}
