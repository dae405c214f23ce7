#include "record/log.h"

#include "base/new_file.h"

#define CLOCK_SHIFT 30

struct tw_error *tw_log_init(struct tw_log *log, const char *path)
{
	return tw_container_writer_init(&log->writer, path);
}

static uint64_t read_tsc(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

void tw_log_use_tsc(struct tw_log *log)
{
	log->first_ns = tw_now_ns();
	log->first_tsc = read_tsc();
}

uint64_t tw_log_now(const struct tw_log *log)
{
	return log->first_tsc ? read_tsc() - log->first_tsc : tw_now_ns();
}

void tw_log_fail(struct tw_log *log, struct tw_error *error)
{
	tw_error_keep_first(&log->failure, error);
}

void tw_log_write(struct tw_log *log, struct tw_chunk chunk, struct tw_bytes bytes)
{
	chunk.flags = TW_CHUNK_REQUIRED;
	if (!log->failure)
		log->failure = tw_container_write(&log->writer, chunk, bytes);
	log->has_flow |= tw_chunk_is_flow(chunk.kind) && bytes.size && !log->failure;
}

// The counter's rate is measured against the monotonic clock, over the run so far.
static void write_notes(struct tw_log *log)
{
	struct tw_note clock = { TW_NOTE_CLOCK, .numbers = { 0, 1, 0, log->resolution } };
	if (log->first_tsc) {
		double rate = (double)(tw_now_ns() - log->first_ns) / (double)(tw_log_now(log) + 1);
		clock.numbers[0] = log->first_ns;
		clock.numbers[1] = (uint64_t)(rate * (1 << CLOCK_SHIFT));
		clock.numbers[2] = CLOCK_SHIFT;
	}
	if (log->scale)
		clock = (struct tw_note){
			TW_NOTE_CLOCK, .numbers = { log->scale->zero_ns, log->scale->multiplier,
						    log->scale->shift, 0, log->scale->reference }
		};
	tw_note_write(&log->notes, &clock);
	tw_log_fail(log, tw_buffer_check(&log->notes));
	tw_log_write(log, (struct tw_chunk){ TW_CHUNK_NOTES, .offset = log->notes_written },
		     tw_buffer_bytes(&log->notes));
	log->notes_written += log->notes.size;
	log->notes.size = 0;
}

static void drop_oldest(struct tw_log *log)
{
	struct tw_kept_flow *kept = log->kept.items;
	size_t dropped = 0;
	for (; log->kept_bytes - kept[dropped].bytes.size >= log->last_bytes; dropped++) {
		log->kept_bytes -= kept[dropped].bytes.size;
		tw_buffer_deinit(&kept[dropped].bytes);
	}
	memmove(kept, kept + dropped, (log->kept.count -= dropped) * sizeof *kept);
}

void tw_log_flow(struct tw_log *log, struct tw_chunk chunk, struct tw_buffer *flow, bool is_last)
{
	tw_log_fail(log, tw_buffer_check(flow));
	if (!log->last_bytes || log->notes.size >= TW_CHUNK_BYTES)
		write_notes(log);
	if (!log->last_bytes) {
		tw_log_write(log, chunk, tw_buffer_bytes(flow));
	} else if (flow->size && !log->failure &&
		   !(log->failure = TW_PUSH(&log->kept, (struct tw_kept_flow){ chunk, *flow }))) {
		log->kept_bytes += flow->size;
		*flow = (struct tw_buffer){ 0 };
		if (!is_last)
			drop_oldest(log);
	}
	flow->size = 0;
}

struct tw_error *tw_log_commit(struct tw_log *log)
{
	write_notes(log);
	TW_EACH (kept, &log->kept)
		tw_log_write(log, kept->chunk, tw_buffer_bytes(&kept->bytes));
	if (!log->failure && !(log->failure = tw_container_writer_commit(&log->writer)))
		return NULL;
	if (!log->has_flow || log->writer.file.fd < 0 ||
	    !tw_succeeded(tw_new_file_commit(&log->writer.file)))
		return TW_TAKE(log->failure);
	return tw_error_new(tw_error_code(log->failure),
			    "%s; the program went on, and the recording has its run up to there",
			    tw_error_message(log->failure));
}

void tw_log_deinit(struct tw_log *log)
{
	tw_container_writer_deinit(&log->writer);
	tw_buffer_deinit(&log->notes);
	TW_EACH (kept, &log->kept)
		tw_buffer_deinit(&kept->bytes);
	free(log->kept.items);
	tw_error_free(log->failure);
}

uint32_t tw_log_image(struct tw_log *log, const char *name, struct tw_bytes bytes, uint64_t pid)
{
	tw_note_write(&log->notes, &(struct tw_note){ .type = TW_NOTE_IMAGE,
						      .numbers = { bytes.size, pid },
						      .text = name });
	tw_log_write(log, (struct tw_chunk){ TW_CHUNK_IMAGE, .subject = log->image_count }, bytes);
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

uint32_t tw_log_thread(struct tw_log *log, uint64_t pid, uint64_t tid)
{
	tw_note_write(&log->notes, &(struct tw_note){ TW_NOTE_THREAD, .numbers = { pid, tid } });
	return log->thread_count++;
}

void tw_log_name(struct tw_log *log, uint32_t thread, const char *name)
{
	tw_note_write(&log->notes, &(struct tw_note){ TW_NOTE_NAME, { thread }, .text = name });
}

void tw_log_anchor(struct tw_log *log, uint32_t thread, uint64_t offset, struct tw_log_view view)
{
	tw_note_write(&log->notes,
		      &(struct tw_note){ TW_NOTE_ANCHOR, .numbers = { thread, offset, view.space,
								      view.mapping_count } });
}
