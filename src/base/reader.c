#include "base/reader.h"

struct tw_reader tw_reader_at(struct tw_bytes bytes, uint64_t offset, uint64_t size)
{
	struct tw_reader in = tw_reader_of(bytes);
	tw_reader_take(&in, offset);
	return tw_reader_part(&in, size);
}

const char *tw_reader_string(struct tw_reader *in)
{
	size_t size = strnlen((const char *)in->at, tw_reader_left(in));
	const uint8_t *text = tw_reader_take(in, size + 1);
	return text ? (const char *)text : "";
}

bool tw_reader_line(struct tw_reader *in, struct tw_bytes *line)
{
	if (in->at == in->end)
		return false;
	const uint8_t *start = in->at;
	while (in->at < in->end && *in->at != '\n' && *in->at != '\r')
		in->at++;
	*line = (struct tw_bytes){ start, (size_t)(in->at - start) };
	if (in->at < in->end && *in->at == '\r')
		in->at++;
	if (in->at < in->end && *in->at == '\n')
		in->at++;
	return true;
}

struct tw_error *tw_reader_check(const struct tw_reader *in, const char *what)
{
	if (!in->overrun)
		return NULL;
	return tw_error_new(TW_ERR_FORMAT,
			    "%s at byte %" PRIu64
			    " runs past the end of what holds it; the file is damaged or cut short",
			    what, tw_reader_offset(in));
}
