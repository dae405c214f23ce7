#include "format/notes.h"

void tw_note_write(struct tw_buffer *out, const struct tw_note *note)
{
	size_t count = TW_NOTE_MAX_NUMBERS;
	while (count && !note->numbers[count - 1])
		count--;
	tw_buffer_number(out, note->type, 2);
	tw_buffer_number(out, count, 2);
	tw_buffer_number(out, note->bytes.size, 4);
	tw_buffer_add(out, note->numbers, count * sizeof *note->numbers);
	tw_buffer_string(out, note->text ? note->text : "");
	tw_buffer_add(out, note->bytes.data, note->bytes.size);
}

bool tw_note_read(struct tw_reader *in, struct tw_note *out)
{
	out->type = tw_reader_u16(in);
	uint64_t count = tw_reader_u16(in);
	out->bytes.size = tw_reader_u32(in);
	struct tw_reader numbers = tw_reader_part(in, 8 * count);
	for (size_t i = 0; i < TW_NOTE_MAX_NUMBERS; i++)
		out->numbers[i] = tw_reader_u64(&numbers);
	out->text = tw_reader_string(in);
	out->bytes.data = tw_reader_take(in, out->bytes.size);
	return !in->overrun;
}
