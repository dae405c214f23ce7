#include "base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define STEP_BYTES (256 * TW_KIB)
// The largest window, with gzip's header and trailer.
#define WINDOW_BITS (MAX_WBITS + 16)
#define MEMORY_LEVEL 8
#define LEVEL 3

bool tw_is_gzip(struct tw_bytes bytes)
{
	// The method is deflate, and the reserved flags are clear.
	return bytes.size >= 4 && (tw_load(bytes.data, 4) & 0xe0ffffff) == 0x088b1f;
}

static void end_inflating(z_stream *stream)
{
	inflateEnd(stream);
}

static void end_deflating(z_stream *stream)
{
	deflateEnd(stream);
}

// One call of inflate() or deflate(). Z_MEM_ERROR if `out` cannot grow.
static int pump(z_stream *stream, int (*work)(z_stream *, int), int flush_at_end,
		struct tw_reader *in, struct tw_buffer *out)
{
	size_t size = TW_MIN(tw_reader_left(in), STEP_BYTES);
	stream->next_in = in->at;
	stream->avail_in = (unsigned)size;
	stream->avail_out = STEP_BYTES;
	if (!(stream->next_out = tw_buffer_reserve(out, STEP_BYTES)))
		return Z_MEM_ERROR;
	int status = work(stream, size == tw_reader_left(in) ? flush_at_end : Z_NO_FLUSH);
	tw_reader_take(in, size - stream->avail_in);
	out->size += STEP_BYTES - stream->avail_out;
	return status;
}

struct tw_error *tw_gunzip(struct tw_bytes packed, tw_gzip_fn *receive, void *context,
			   bool *is_cut_short)
{
	TW_CLEANUP(end_inflating) z_stream stream = { 0 };
	TW_AUTO_BUFFER struct tw_buffer buffer = { 0 };
	struct tw_reader in = tw_reader_of(packed);
	int status = inflateInit2(&stream, WINDOW_BITS);
	while (status == Z_OK) {
		status = pump(&stream, inflate, Z_NO_FLUSH, &in, &buffer);
		TW_TRY(receive(context, &buffer));
		if (status == Z_STREAM_END && tw_is_gzip(tw_reader_rest(in)))
			status = inflateReset(&stream);
	}
	TW_NEED(status != Z_MEM_ERROR);
	*is_cut_short = status == Z_BUF_ERROR;
	if (status == Z_STREAM_END || *is_cut_short)
		return NULL;
	return tw_error_new(TW_ERR_FORMAT, "the gzip data before byte %" PRIu64 " is damaged: %s",
			    tw_reader_offset(&in), stream.msg ? stream.msg : "no reason given");
}

struct tw_error *tw_gzip(struct tw_bytes plain, struct tw_buffer *out)
{
	TW_CLEANUP(end_deflating) z_stream stream = { 0 };
	struct tw_reader in = tw_reader_of(plain);
	int status = deflateInit2(&stream, LEVEL, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
				  Z_DEFAULT_STRATEGY);
	while (status == Z_OK)
		status = pump(&stream, deflate, Z_FINISH, &in, out);
	TW_NEED(status == Z_STREAM_END);
	return NULL;
}
