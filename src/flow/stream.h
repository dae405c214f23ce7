// An unbroken run of packets, stored in any number of pieces, and who ran when in it.
#ifndef TW_FLOW_STREAM_H
#define TW_FLOW_STREAM_H

#include "base/buffer.h"
#include "base/vec.h"
#include <tracewalk/packets.h>

struct tw_piece {
	uint64_t offset, size_bytes;
	// The packets themselves, or a zstd frame of them.
	struct tw_bytes stored;
	bool compressed;
	// Where `stored` lies in the file, or TW_UNKNOWN.
	uint64_t file_offset;
};

// From `when` on, the stream is of this thread, which sees this view of memory.
struct tw_switch {
	uint64_t when;
	// When the thread really began to run, which orders its turns on different processors.
	uint64_t tsc;
	uint32_t thread, view;
};

struct tw_stream {
	struct tw_stream_info info;
	TW_VEC(struct tw_piece) pieces;
	// At least one, in order. The first also covers all that precedes it. Not owned.
	const struct tw_switch *switches;
	size_t switch_count;
	// Where it begins among all that its buffer gave.
	uint64_t origin;
	// Whether `when` is a time stamp count, rather than an offset counted like `origin`.
	bool switches_by_time;
	// Whether their `tsc` is known.
	bool switches_have_times;
	// Trace was lost between the stream before, of the same buffer, and this one.
	bool follows_loss;
	// It is what a ring held, so it starts in the middle of a packet as a matter of course.
	bool starts_anywhere;
	// The file ends before the stream does.
	bool truncated;
};

// Appends a piece, whose offset is set here.
struct tw_error *tw_stream_add(struct tw_stream *stream, struct tw_piece piece);
uint64_t tw_stream_file_offset(const struct tw_stream *stream, uint64_t offset);

// Some of a stream's bytes, side by side. A zeroed window is empty.
struct tw_window {
	const struct tw_stream *stream;
	uint64_t offset;
	struct tw_bytes bytes;
	struct tw_buffer copy;
};

// Makes the window hold at least [start, end), as far as the stream goes. A damaged compressed
// piece reads as bytes that are no packet.
struct tw_error *tw_window_move(struct tw_window *window, const struct tw_stream *stream,
				uint64_t start, uint64_t end);
void tw_window_deinit(struct tw_window *window);

// The offset of the first PSB that starts in [from, to), or `to`. Moves the window.
struct tw_error *tw_window_find_sync(struct tw_window *window, const struct tw_stream *stream,
				     uint64_t from, uint64_t to, uint64_t *out);

#endif
