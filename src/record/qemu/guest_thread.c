#include "record/qemu/guest_thread.h"

static struct tw_log *log_of(const struct tw_guest_thread *thread)
{
	return thread->guest->world->log;
}

void tw_guest_thread_init(struct tw_guest_thread *thread, struct tw_guest *guest, uint32_t tid,
			  const char *name)
{
	struct tw_log *log = guest->world->log;
	*thread =
		(struct tw_guest_thread){ .guest = guest,
					  .number = tw_log_thread(log, (uint64_t)guest->pid, tid) };
	tw_lowering_init(&thread->lowering);
	tw_log_name(log, thread->number, name);
}

// Writes the first `size` bytes of the output, as a chunk.
static void write_flow(struct tw_guest_thread *thread, size_t size, bool is_last)
{
	struct tw_lowering *lowering = &thread->lowering;
	TW_AUTO_BUFFER struct tw_buffer flow = lowering->encoder.out;
	struct tw_chunk chunk = { TW_CHUNK_ARM_FLOW, .subject = thread->number, lowering->taken };
	lowering->encoder.out = (struct tw_buffer){ 0 };
	if (size < flow.size)
		tw_buffer_add(&lowering->encoder.out, flow.data + size, flow.size - size);
	flow.size = TW_MIN(size, flow.size);
	lowering->taken += size;
	tw_log_flow(log_of(thread), chunk, &flow, is_last);
}

static void count(struct tw_guest_thread *thread, uint64_t instructions)
{
	log_of(thread)->instructions += instructions;
	thread->untimed += instructions;
}

// Only some of the last block is known to have run.
static void cut_held(struct tw_guest_thread *thread, uint64_t address)
{
	struct tw_span *held = &thread->lowering.held,
		       part = tw_guest_cut(thread->guest, thread->block, address);
	// Tracing is on, so something must run before it can go off.
	for (uint64_t size = 2; !part.count && size <= 4; size += 2)
		part = tw_guest_cut(thread->guest, thread->block, held->start + size);
	log_of(thread)->instructions -= held->count - part.count;
	*held = part;
}

static void hide(struct tw_guest_thread *thread, bool may_have_faulted)
{
	struct tw_lowering *lowering = &thread->lowering;
	if (!lowering->held.count)
		return;
	uint64_t address = may_have_faulted ? lowering->held.start : tw_span_last(&lowering->held);
	if (may_have_faulted)
		cut_held(thread, address);
	tw_lowering_gap(lowering, TW_GAP_HIDDEN, address);
}

// Deals with whatever came between the last block and the next.
static void explain(struct tw_guest_thread *thread, const struct tw_span *next)
{
	struct tw_lowering *lowering = &thread->lowering;
	const struct tw_span *held = &lowering->held;
	uint32_t handler = tw_map_get(&thread->guest->world->handlers, next->start, 0);
	if (handler &&
	    !(held->count && (next->start == held->target || next->start == held->end))) {
		hide(thread, handler & TW_MAY_FAULT);
		tw_lowering_event(lowering, TW_EVENT_SIGNAL,
				  (uint8_t)handler == TW_SEVERAL_SIGNALS ? TW_UNKNOWN
									 : (uint8_t)handler);
	} else if (held->count && !tw_span_may_reach(held, next->start)) {
		// QEMU leaves a block and starts again, for an atomic instruction or a store to
		// code.
		if (next->start > held->start && next->start < held->end)
			cut_held(thread, next->start);
		else
			hide(thread, true);
	}
}

static struct tw_error *take_block(struct tw_guest_thread *thread, uint32_t block)
{
	struct tw_lowering *lowering = &thread->lowering;
	struct tw_span span;
	TW_TRY(tw_guest_find(thread->guest, block, lowering, &span));
	if (!span.count) {
		tw_lowering_gap(lowering, TW_GAP_MISSING_CODE, span.start);
		return NULL;
	}
	explain(thread, &span);
	bool anchors = lowering->must_sync = span.version > thread->version;
	tw_lowering_run(lowering, &span, TW_VERDICT_UNKNOWN);
	thread->block = block;
	count(thread, span.count);
	if (anchors)
		tw_log_anchor(log_of(thread), thread->number, lowering->last_sync,
			      (struct tw_log_view){ thread->guest->view.space,
						    thread->version = span.version });
	return NULL;
}

static struct tw_error *take_value(struct tw_guest_thread *thread, enum tw_qemu_word kind,
				   uint64_t value)
{
	struct tw_guest_world *world = thread->guest->world;
	struct tw_lowering *lowering = &thread->lowering;
	switch (kind) {
	case TW_QEMU_TIME:
		world->log->resolution = TW_MAX(world->log->resolution, thread->untimed);
		thread->untimed = 0;
		tw_lowering_time(lowering, value & tw_low_bits(56));
		break;
	case TW_QEMU_SYSTEM_CALL:
		tw_lowering_event(
			lowering,
			world->is_a64 ? TW_EVENT_A64_SYSTEM_CALL : TW_EVENT_A32_SYSTEM_CALL, value);
		tw_lowering_halt(lowering);
		break;
	case TW_QEMU_RESULT:
		thread->is_executing = false;
		tw_lowering_event(lowering, TW_EVENT_SYSTEM_RESULT, value);
		break;
	case TW_QEMU_CHILD:
		return TW_PUSH(&world->children, (pid_t)value);
	case TW_QEMU_EXEC:
		thread->is_executing = true;
		break;
	default:
		world->has_overflowed = true;
		if (lowering->held.count)
			tw_lowering_gap(lowering, TW_GAP_OVERFLOW, TW_UNKNOWN);
	}
	return NULL;
}

size_t tw_guest_thread_read(struct tw_guest_thread *thread, const uint32_t *page)
{
	struct tw_guest *guest = thread->guest;
	struct tw_log *log = log_of(thread);
	struct tw_lowering *lowering = &thread->lowering;
	const uint32_t *at = page, *end = page + TW_QEMU_PAGE_WORDS;
	tw_log_fail(log, tw_guest_learn_handlers(guest));
	while (!log->failure) {
		struct tw_span_run run = { guest->spans.items,
					   guest->forks.items,
					   (uint32_t)guest->spans.count,
					   thread->version,
					   guest->view.mapping_count,
					   at,
					   end,
					   0 };
		const struct tw_span *last = tw_lowering_run_many(lowering, &run);
		thread->block = last ? (uint32_t)(last - guest->spans.items) : thread->block;
		count(thread, run.instructions);
		at = run.next;
		uint32_t word = at < end ? *at : 0;
		if (!word || (word >= TW_QEMU_BLOCKS && end - at < TW_QEMU_VALUE_WORDS))
			break;
		tw_log_fail(log, word < TW_QEMU_BLOCKS
					 ? take_block(thread, word)
					 : take_value(thread, word, tw_load(at + 1, 8)));
		at += word < TW_QEMU_BLOCKS ? 1 : TW_QEMU_VALUE_WORDS;
	}
	size_t most = TW_CHUNK_BYTES / 2, synced = lowering->last_sync - lowering->taken;
	if (lowering->last_sync != TW_UNKNOWN &&
	    synced > (log->last_bytes ? TW_MIN(log->last_bytes / 8, most) : most))
		write_flow(thread, synced, false);
	return log->failure ? TW_QEMU_PAGE_WORDS : (size_t)(at - page);
}

void tw_guest_thread_finish(struct tw_guest_thread *thread, int signal)
{
	struct tw_lowering *lowering = &thread->lowering;
	hide(thread, true);
	if (signal)
		tw_lowering_event(lowering, TW_EVENT_SIGNAL, (uint64_t)signal);
	tw_lowering_halt(lowering);
	thread->guest->world->exec_count += thread->is_executing;
	write_flow(thread, lowering->encoder.out.size, true);
	tw_lowering_deinit(lowering);
}
