#include "record/thread_log.h"

#define SYNC_PERIOD_BYTES (16 * TW_KIB)
// So that a recorder that is killed loses little.
#define WRITE_PERIOD_NS 1000000000
// More than a nanosecond, on any clock.
#define VIEW_TICKS 16
// When single-stepping.
#define STEPS_PER_TIME 256

void tw_thread_log_init(struct tw_thread_log *thread, struct tw_log *log, uint64_t pid,
			uint64_t tid)
{
	*thread = (struct tw_thread_log){ .log = log,
					  .number = tw_log_thread(log, pid, tid),
					  .view.space = UINT32_MAX,
					  .written_ns = tw_now_ns(),
					  .stretch = 1 };
}

static void write_flow(struct tw_thread_log *thread, bool is_last)
{
	struct tw_chunk chunk = { TW_CHUNK_FLOW, .subject = thread->number, thread->written };
	thread->written += thread->encoder.out.size;
	thread->written_ns = tw_now_ns();
	tw_log_flow(thread->log, chunk, &thread->encoder.out, is_last);
}

static void begin_stretch(struct tw_thread_log *thread)
{
	if (++thread->stretch)
		return;
	tw_map_deinit(&thread->visits);
	thread->stretch = 1;
}

static void sync_at(struct tw_thread_log *thread, uint64_t address)
{
	uint64_t last = thread->log->last_bytes;
	size_t most = TW_CHUNK_BYTES - 2 * SYNC_PERIOD_BYTES;
	tw_encoder_flush(&thread->encoder);
	if (thread->encoder.out.size > (last ? TW_MIN(last / 8, most) : most) ||
	    tw_now_ns() - thread->written_ns >= WRITE_PERIOD_NS)
		write_flow(thread, false);
	thread->last_sync = thread->written + thread->encoder.out.size;
	tw_encoder_sync(&thread->encoder, thread->time, address);
	begin_stretch(thread);
}

void tw_thread_log_time(struct tw_thread_log *thread, uint64_t time)
{
	thread->time = TW_MAX(thread->time, time);
	thread->untimed = 0;
	// The flow must start with a sync point.
	if (thread->view.space != UINT32_MAX)
		tw_encoder_time(&thread->encoder, thread->time);
}

void tw_thread_log_count(struct tw_thread_log *thread, uint64_t instructions)
{
	thread->log->instructions += instructions;
	thread->untimed += instructions;
	thread->log->resolution = TW_MAX(thread->log->resolution, thread->untimed);
}

void tw_thread_log_event(struct tw_thread_log *thread, enum tw_event_kind kind, uint64_t value)
{
	if (thread->view.space != UINT32_MAX)
		tw_encoder_event(&thread->encoder, kind, value);
}

size_t tw_thread_log_prepare(struct tw_thread_log *thread, const struct tw_log_step *step,
			     bool must_sync)
{
	struct tw_encoder *encoder = &thread->encoder;
	bool changes_view = step->view.space != thread->view.space ||
			    step->view.mapping_count > thread->view.mapping_count;
	// An export to perf tells the versions of code apart by time alone.
	thread->time += changes_view ? VIEW_TICKS : 0;
	if (must_sync || changes_view ||
	    thread->written + encoder->out.size - thread->last_sync >= SYNC_PERIOD_BYTES ||
	    tw_now_ns() - thread->written_ns >= WRITE_PERIOD_NS)
		sync_at(thread, step->address);
	if (changes_view) {
		thread->view = step->view;
		tw_log_anchor(thread->log, thread->number, thread->last_sync, step->view);
	}
	size_t left = SYNC_PERIOD_BYTES - (thread->written + encoder->out.size - thread->last_sync);
	if (!encoder->enabled)
		tw_encoder_enable(encoder, step->address, step->mode);
	return left;
}

// A decoder takes an address in a packet to mean its first visit since the packet before. So a loop
// without a conditional branch needs a sync point in every turn, or its turns could not be counted.
static bool closes_silent_loop(struct tw_thread_log *thread, const struct tw_log_step *step,
			       uint64_t next)
{
	return step->insn.kind < TW_INSN_CONDITIONAL &&
	       tw_map_get(&thread->visits, next, 0) == thread->stretch;
}

void tw_thread_log_step(struct tw_thread_log *thread, const struct tw_log_step *step, uint64_t next,
			enum tw_mode next_mode)
{
	if (step->address != thread->next)
		tw_thread_log_interrupt(thread);
	if ((!thread->encoder.enabled && thread->view.space != UINT32_MAX) ||
	    thread->untimed >= STEPS_PER_TIME || next == TW_UNKNOWN)
		tw_thread_log_time(thread, tw_log_now(thread->log));
	tw_thread_log_prepare(thread, step, closes_silent_loop(thread, step, next));
	tw_encoder_retire(&thread->encoder, step->address, &step->insn, next, next_mode);
	tw_thread_log_count(thread, 1);
	thread->next = next;
	if (step->insn.kind >= TW_INSN_CONDITIONAL)
		begin_stretch(thread);
	else
		tw_log_fail(thread->log,
			    tw_map_set(&thread->visits, step->address, 0, thread->stretch));
}

void tw_thread_log_interrupt(struct tw_thread_log *thread)
{
	if (!thread->encoder.enabled)
		return;
	tw_encoder_interrupt(&thread->encoder, thread->next, TW_UNKNOWN, thread->encoder.mode);
	begin_stretch(thread);
}

void tw_thread_log_lose(struct tw_thread_log *thread)
{
	tw_thread_log_interrupt(thread);
	if (thread->view.space != UINT32_MAX)
		tw_encoder_overflow(&thread->encoder);
}

void tw_thread_log_finish(struct tw_thread_log *thread)
{
	tw_thread_log_interrupt(thread);
	write_flow(thread, true);
	tw_buffer_deinit(&thread->encoder.out);
	tw_map_deinit(&thread->visits);
}
