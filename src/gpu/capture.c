#include "gpu/capture.h"

#include "base/limits.h"
#include "gpu/launch_notes.h"

// Far more than any kernel's code.
#define MAX_NOTE_BYTES (256 * TW_MIB)
// Decoded, code takes a hundred times the room.
#define MAX_CODE_BYTES (16 * TW_MIB)

static struct tw_error *write_note(struct tw_capture_writer *writer, const struct tw_note *note)
{
	tw_note_write(&writer->notes, note);
	TW_TRY(tw_buffer_check(&writer->notes));
	if (note->type != TW_NOTE_OUTCOME &&
	    writer->notes.size < TW_CHUNK_BYTES - 2 * TW_PAGE_BYTES)
		return NULL;
	TW_TRY(tw_container_write(&writer->container, writer->chunk,
				  tw_buffer_bytes(&writer->notes)));
	writer->chunk.offset += writer->notes.size;
	writer->notes.size = 0;
	return NULL;
}

bool tw_capture_opening_note(const struct tw_gpu_launch *launch, struct tw_bytes code, size_t index,
			     struct tw_note *out)
{
	size_t facts = tw_gpu_facts_note_count(launch->facts);
	if (index < facts)
		*out = tw_gpu_facts_note(launch->facts, index);
	else if (!tw_gpu_launch_note(launch, index - facts, out))
		return false;
	if (out->type == TW_NOTE_DEVICE)
		out->text = launch->model->name;
	if (out->type == TW_NOTE_KERNEL) {
		out->text = launch->name;
		out->bytes = code;
	}
	return true;
}

struct tw_error *tw_capture_begin(struct tw_capture_writer *writer,
				  const struct tw_gpu_launch *launch, struct tw_bytes code)
{
	struct tw_note note;
	writer->chunk =
		(struct tw_chunk){ TW_CHUNK_LAUNCH, TW_CHUNK_REQUIRED, .subject = writer->count };
	for (size_t i = 0; tw_capture_opening_note(launch, code, i, &note); i++)
		TW_TRY(write_note(writer, &note));
	return NULL;
}

struct tw_error *tw_capture_add_page(struct tw_capture_writer *writer, uint64_t address,
				     const uint8_t *page)
{
	return write_note(
		writer,
		&(struct tw_note){ TW_NOTE_PAGE, { address }, .bytes = { page, TW_PAGE_BYTES } });
}

struct tw_error *tw_capture_end(struct tw_capture_writer *writer, struct tw_gpu_outcome outcome)
{
	TW_TRY(write_note(writer,
			  &(struct tw_note){ TW_NOTE_OUTCOME,
					     .numbers = { outcome.ending, outcome.instructions,
							  outcome.change } }));
	writer->count++;
	return NULL;
}

void tw_capture_writer_deinit(struct tw_capture_writer *writer)
{
	tw_container_writer_deinit(&writer->container);
	tw_buffer_deinit(&writer->notes);
}

bool tw_capture_next_launch(struct tw_capture_launches *launches)
{
	const struct tw_chunk *chunks = launches->container->chunks.items;
	size_t count = launches->container->chunks.count;
	size_t first = launches->end ? (size_t)(launches->end - chunks) : 0, end;
	uint64_t subject = launches->end ? launches->first->subject + UINT64_C(1) : 0;
	while (first < count && chunks[first].kind != TW_CHUNK_LAUNCH)
		first++;
	if (first == count)
		return false;
	for (end = first + 1; end < count && chunks[end].kind == TW_CHUNK_LAUNCH &&
			      chunks[end].subject == chunks[first].subject;)
		end++;
	launches->lost += chunks[first].subject != subject;
	launches->first = chunks + first;
	launches->end = chunks + end;
	return true;
}

static struct tw_error *refuse(void)
{
	return tw_error_new(TW_ERR_FORMAT, "the launch is damaged");
}

// The note lasts until the next is read.
static struct tw_error *read_note(struct tw_capture_reader *reader, struct tw_note *out)
{
	for (struct tw_buffer *notes = &reader->notes;; reader->next++) {
		struct tw_reader in = tw_reader_at(tw_buffer_bytes(notes), reader->used,
						   notes->size - reader->used);
		if (tw_note_read(&in, out)) {
			reader->used = tw_reader_offset(&in);
			return NULL;
		}
		if (reader->used)
			memmove(notes->data, notes->data + reader->used,
				notes->size -= reader->used);
		reader->used = 0;
		if (reader->next == reader->end || reader->next->offset != reader->unpacked_bytes ||
		    notes->size > MAX_NOTE_BYTES)
			return refuse();
		TW_TRY(tw_chunk_unpack(reader->next, notes));
		reader->unpacked_bytes += reader->next->size_bytes;
	}
}

struct tw_error *tw_capture_read_launch(struct tw_capture_reader *reader,
					struct tw_gpu_launch *launch, struct tw_bytes *code)
{
	struct tw_note note = { 0 };
	while (note.type != TW_NOTE_KERNEL) {
		TW_TRY(read_note(reader, &note));
		tw_gpu_launch_take_note(launch, &note);
		TW_TRY(tw_gpu_facts_take_note(&reader->facts, &note, &reader->arena));
		if (note.type == TW_NOTE_DEVICE &&
		    !tw_succeeded(tw_gpu_model_find(note.text, &launch->model)))
			return tw_error_new(
				TW_ERR_UNSUPPORTED,
				"it is for the device '%s'; open it with a newer tracewalk",
				note.text);
	}
	if (!launch->model || !note.bytes.size)
		return refuse();
	TW_TRY(tw_limit_check(note.bytes.size, MAX_CODE_BYTES, "bytes of code in a kernel",
			      "split the kernel"));
	launch->facts = &reader->facts;
	code->size = note.bytes.size;
	TW_NEED(code->data = tw_arena_copy(&reader->arena, note.bytes.data, note.bytes.size));
	TW_NEED(launch->name = tw_gpu_name_copy(&reader->arena, note.text));
	return NULL;
}

struct tw_error *tw_capture_read_rest(struct tw_capture_reader *reader, tw_capture_page_fn *take,
				      void *context, struct tw_gpu_outcome *outcome)
{
	struct tw_note note = { 0 };
	while (note.type != TW_NOTE_OUTCOME) {
		TW_TRY(read_note(reader, &note));
		uint64_t end = reader->unpacked_bytes - (reader->notes.size - reader->used);
		if (note.type == TW_NOTE_PAGE)
			TW_TRY(note.bytes.size == TW_PAGE_BYTES
				       ? take(context, note.numbers[0], note.bytes.data,
					      end - TW_PAGE_BYTES)
				       : refuse());
	}
	*outcome = (struct tw_gpu_outcome){ note.numbers[0], note.numbers[1], note.numbers[2] };
	return NULL;
}

void tw_capture_reader_deinit(struct tw_capture_reader *reader)
{
	tw_buffer_deinit(&reader->notes);
	tw_gpu_facts_deinit(&reader->facts);
	tw_arena_deinit(&reader->arena);
}
