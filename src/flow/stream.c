#include "flow/stream.h"

#include "base/limits.h"
#include "base/unzstd.h"
#include "flow/sync.h"

#define SEARCH_STEP_BYTES (64 * TW_KIB)
// A processor's longest period is 64 MiB.
#define MAX_UNPACKED_MIB 256

struct tw_error *tw_stream_add(struct tw_stream *stream, struct tw_piece piece)
{
	if (!piece.size_bytes)
		return NULL;
	piece.offset = stream->info.size_bytes;
	TW_TRY(TW_PUSH(&stream->pieces, piece));
	stream->info.size_bytes += piece.size_bytes;
	return NULL;
}

static const struct tw_piece *piece_at(const struct tw_stream *stream, uint64_t offset)
{
	return &stream->pieces.items[TW_RANK(&stream->pieces, offset, offset) - 1];
}

uint64_t tw_stream_file_offset(const struct tw_stream *stream, uint64_t offset)
{
	if (!stream->pieces.count || offset > stream->info.size_bytes)
		return TW_UNKNOWN;
	const struct tw_piece *piece = piece_at(stream, offset);
	return piece->compressed || piece->file_offset == TW_UNKNOWN
		       ? TW_UNKNOWN
		       : piece->file_offset + (offset - piece->offset);
}

static struct tw_error *copy_piece(struct tw_window *window, const struct tw_piece *piece,
				   uint64_t end)
{
	if (!piece->compressed) {
		uint64_t skipped = window->offset + window->copy.size - piece->offset;
		tw_buffer_add(&window->copy, piece->stored.data + skipped,
			      TW_MIN(piece->size_bytes, end - piece->offset) - skipped);
		return tw_buffer_check(&window->copy);
	}
	uint8_t *room = tw_buffer_reserve(&window->copy, piece->size_bytes);
	TW_NEED(room);
	if (!tw_unzstd_frame(piece->stored, room, piece->size_bytes))
		memset(room, TW_OP_INVALID, piece->size_bytes);
	window->copy.size += piece->size_bytes;
	return NULL;
}

struct tw_error *tw_window_move(struct tw_window *window, const struct tw_stream *stream,
				uint64_t start, uint64_t end)
{
	end = TW_MIN(end, stream->info.size_bytes);
	if (window->stream == stream && start >= window->offset &&
	    end <= window->offset + window->bytes.size)
		return NULL;
	window->stream = stream;
	window->offset = start;
	window->bytes = (struct tw_bytes){ (const uint8_t *)"", 0 };
	if (start >= end)
		return NULL;
	const struct tw_piece *piece = piece_at(stream, start);
	bool in_place = !piece->compressed && end <= piece->offset + piece->size_bytes;
	if (piece->compressed)
		TW_TRY(tw_limit_check(
			(end - start) / TW_MIB, MAX_UNPACKED_MIB,
			"MiB of compressed trace without a sync point",
			"unless the file is damaged, record with a shorter PSB period"));
	if (in_place || piece->compressed)
		window->offset = piece->offset;
	if (in_place) {
		window->bytes = piece->stored;
		return NULL;
	}
	for (window->copy.size = 0; window->offset + window->copy.size < end; piece++)
		TW_TRY(copy_piece(window, piece, end));
	window->bytes = tw_buffer_bytes(&window->copy);
	return NULL;
}

void tw_window_deinit(struct tw_window *window)
{
	tw_buffer_deinit(&window->copy);
	*window = (struct tw_window){ 0 };
}

struct tw_error *tw_window_find_sync(struct tw_window *window, const struct tw_stream *stream,
				     uint64_t from, uint64_t to, uint64_t *out)
{
	for (*out = from; *out < to;) {
		uint64_t end = TW_MIN(to, *out + SEARCH_STEP_BYTES);
		TW_TRY(tw_window_move(window, stream, *out, end + TW_SYNC_LOOKAHEAD_BYTES));
		*out = window->offset +
		       tw_sync_find(window->bytes, *out - window->offset, end - window->offset);
		if (*out < end)
			break;
	}
	return NULL;
}
