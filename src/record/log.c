#include "record/log.h"

#define SYNC_PERIOD_BYTES (4 * TW_KIB)
// So that a recorder that is killed loses little.
#define WRITE_PERIOD_NS 1000000000

struct tw_error *tw_log_init(struct tw_log *log, const char *path)
{
	// The trace's time stamp counter is the monotonic clock, in nanoseconds.
	tw_note_write(&log->notes,
		      &(struct tw_note){ .type = TW_NOTE_CLOCK, .numbers = { 0, 1, 0 } });
	return tw_container_writer_init(&log->writer, path);
}

void tw_log_fail(struct tw_log *log, struct tw_error *error)
{
	tw_error_keep_first(&log->failure, error);
}

static void write_chunks(struct tw_log *log, enum tw_chunk_kind kind, uint32_t subject,
			 uint64_t offset, struct tw_bytes bytes)
{
	if (!log->failure)
		log->failure = tw_container_write(&log->writer,
						  (struct tw_chunk){ .kind = kind,
								     .flags = TW_CHUNK_REQUIRED,
								     .subject = subject,
								     .offset = offset },
						  bytes);
}

static void drain(struct tw_log *log, enum tw_chunk_kind kind, uint32_t subject, uint64_t *written,
		  struct tw_buffer *buffer)
{
	tw_log_fail(log, tw_buffer_check(buffer));
	write_chunks(log, kind, subject, *written, tw_buffer_bytes(buffer));
	*written += buffer->size;
	buffer->size = 0;
}

static void write_notes(struct tw_log *log)
{
	drain(log, TW_CHUNK_NOTES, 0, &log->notes_written, &log->notes);
}

struct tw_error *tw_log_commit(struct tw_log *log)
{
	write_notes(log);
	return log->failure ? TW_TAKE(log->failure) : tw_container_writer_commit(&log->writer);
}

void tw_log_deinit(struct tw_log *log)
{
	tw_container_writer_deinit(&log->writer);
	tw_buffer_deinit(&log->notes);
	tw_error_free(log->failure);
}

uint32_t tw_log_image(struct tw_log *log, const char *name, struct tw_bytes bytes, uint64_t pid)
{
	tw_note_write(&log->notes, &(struct tw_note){ .type = TW_NOTE_IMAGE,
						      .numbers = { bytes.size, pid },
						      .text = name });
	write_chunks(log, TW_CHUNK_IMAGE, log->image_count, 0, bytes);
	return log->image_count++;
}

uint32_t tw_log_space(struct tw_log *log)
{
	tw_note_write(&log->notes, &(struct tw_note){ .type = TW_NOTE_SPACE });
	return log->space_count++;
}

void tw_log_mapping(struct tw_log *log, uint32_t space, uint64_t start, uint64_t end,
		    uint32_t image, uint64_t offset, struct tw_bytes bytes)
{
	tw_note_write(&log->notes,
		      &(struct tw_note){ .type = TW_NOTE_MAPPING,
					 .numbers = { space, start, end, image, offset },
					 .bytes = bytes });
	log->mapping_count++;
}

void tw_thread_log_init(struct tw_thread_log *thread, struct tw_log *log, uint64_t pid,
			uint64_t tid)
{
	*thread = (struct tw_thread_log){ .log = log,
					  .number = log->thread_count++,
					  .view.space = UINT32_MAX,
					  .written_ns = tw_now_ns(),
					  .stretch = 1 };
	tw_note_write(&log->notes,
		      &(struct tw_note){ .type = TW_NOTE_THREAD, .numbers = { pid, tid } });
}

void tw_thread_log_name(struct tw_thread_log *thread, const char *name)
{
	tw_note_write(&thread->log->notes, &(struct tw_note){ .type = TW_NOTE_NAME,
							      .numbers = { thread->number },
							      .text = name });
}

static void write_flow(struct tw_thread_log *thread)
{
	write_notes(thread->log);
	drain(thread->log, TW_CHUNK_FLOW, thread->number, &thread->written, &thread->encoder.out);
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
	uint64_t time_ns = tw_now_ns();
	tw_encoder_flush(&thread->encoder);
	if (thread->encoder.out.size >= TW_CHUNK_BYTES - 2 * SYNC_PERIOD_BYTES ||
	    time_ns - thread->written_ns >= WRITE_PERIOD_NS) {
		write_flow(thread);
		thread->written_ns = time_ns;
	}
	thread->last_sync = thread->written + thread->encoder.out.size;
	tw_encoder_sync(&thread->encoder, time_ns, address);
	begin_stretch(thread);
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
	struct tw_encoder *encoder = &thread->encoder;
	if (step->address != thread->next)
		tw_thread_log_interrupt(thread);
	bool changes_view = step->view.space != thread->view.space ||
			    step->view.mapping_count != thread->view.mapping_count;
	if (changes_view ||
	    thread->written + encoder->out.size - thread->last_sync >= SYNC_PERIOD_BYTES ||
	    closes_silent_loop(thread, step, next) ||
	    tw_now_ns() - thread->written_ns >= WRITE_PERIOD_NS)
		sync_at(thread, step->address);
	if (changes_view) {
		thread->view = step->view;
		tw_note_write(&thread->log->notes,
			      &(struct tw_note){ .type = TW_NOTE_ANCHOR,
						 .numbers = { thread->number, thread->last_sync,
							      step->view.space,
							      step->view.mapping_count } });
	}
	if (!encoder->enabled) {
		tw_encoder_time(encoder, tw_now_ns());
		tw_encoder_enable(encoder, step->address, step->mode);
	}
	tw_encoder_retire(encoder, step->address, &step->insn, next, next_mode);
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
	tw_encoder_interrupt(&thread->encoder, thread->next, TW_UNKNOWN);
	begin_stretch(thread);
}

void tw_thread_log_finish(struct tw_thread_log *thread)
{
	tw_thread_log_interrupt(thread);
	write_flow(thread);
	tw_buffer_deinit(&thread->encoder.out);
	tw_map_deinit(&thread->visits);
}
