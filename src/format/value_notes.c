#include "format/value_notes.h"

#include "base/unzstd.h"

void tw_value_notes_flush(struct tw_value_notes *values, struct tw_buffer *notes)
{
	struct tw_value_writer *chunk = &values->chunk;
	if (!chunk->bytes.size)
		return;
	notes->failed |=
		chunk->bytes.failed ||
		!tw_succeeded(tw_zstd_frame(tw_buffer_bytes(&chunk->bytes), &values->packed));
	tw_buffer_add(&values->packed, chunk->filter, sizeof chunk->filter);
	notes->failed |= values->packed.failed;
	tw_note_write(notes, &(struct tw_note){ TW_NOTE_VALUES, .numbers = { chunk->bytes.size },
						.bytes = tw_buffer_bytes(&values->packed) });
	memset(chunk->filter, 0, sizeof chunk->filter);
	values->marked.count = chunk->bytes.size = 0;
}

void tw_value_notes_add(struct tw_value_notes *values, const struct tw_access *access,
			struct tw_buffer *notes)
{
	if (TW_UNLIKELY(values->chunk.bytes.size >= TW_VALUE_CHUNK_BYTES))
		tw_value_notes_flush(values, notes);
	tw_value_write(&values->chunk, access);
	if (access->kind != TW_ACCESS_STEP)
		return;
	if (!TW_EXTEND(&values->marked, access->thread + 1)) {
		notes->failed = true;
	} else if (!values->marked.items[access->thread]) {
		values->marked.items[access->thread] = true;
		tw_note_write(notes,
			      &(struct tw_note){ TW_NOTE_MARK,
						 .numbers = { access->thread, access->position } });
	}
}

void tw_value_notes_deinit(struct tw_value_notes *values)
{
	tw_buffer_deinit(&values->chunk.bytes);
	tw_buffer_deinit(&values->packed);
	free(values->marked.items);
}

struct tw_error *tw_value_log_take(struct tw_value_log *log, const struct tw_note *note,
				   size_t thread_count)
{
	const uint64_t *numbers = note->numbers;
	size_t stored = note->bytes.size - TW_VALUE_FILTER_BYTES;
	if (note->type == TW_NOTE_REGISTER && numbers[1] - 1 < TW_VALUE_MAX_BYTES &&
	    numbers[2] <= TW_REGISTERS_ALIAS)
		return TW_PUSH(&log->registers,
			       (struct tw_logged_register){ { note->text, (uint32_t)numbers[1],
							      (enum tw_register_group)numbers[2] },
							    (uint16_t)numbers[0] });
	if (note->type == TW_NOTE_VALUES && stored <= note->bytes.size &&
	    numbers[0] <= 2 * TW_VALUE_CHUNK_BYTES)
		return TW_PUSH(&log->chunks, (struct tw_value_chunk){ { note->bytes.data, stored },
								      numbers[0],
								      note->bytes.data + stored });
	if (note->type != TW_NOTE_MARK || numbers[0] >= thread_count)
		return tw_error_new(TW_ERR_FORMAT, "its log of values is damaged");
	TW_NEED(TW_EXTEND(&log->marks, numbers[0] + 1));
	return TW_PUSH(&log->marks.items[numbers[0]],
		       (struct tw_value_mark){ numbers[1], log->chunks.count });
}
