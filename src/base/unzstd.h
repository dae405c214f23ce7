// Decompressing zstd, and making one frame of it.
#ifndef TW_BASE_UNZSTD_H
#define TW_BASE_UNZSTD_H

#include "base/buffer.h"

// A stream whose input comes in any number of parts. A zeroed one is at its start.
struct tw_unzstd {
	struct ZSTD_DCtx_s *context;
	bool inside_frame;
	// In all so far.
	uint64_t unpacked_bytes;
};

bool tw_is_zstd(struct tw_bytes bytes);

// What the first frame says that it holds, or 0.
uint64_t tw_zstd_stated_bytes(struct tw_bytes packed);

// Adds a bounded amount to `out`. `more` says whether this input has more to give.
struct tw_error *tw_unzstd_some(struct tw_unzstd *unzstd, struct tw_reader *in,
				struct tw_buffer *out, bool *more);

// Whether `frame` is undamaged and holds exactly `size` bytes, which are then at `out`.
bool tw_unzstd_frame(struct tw_bytes frame, uint8_t *out, size_t size);

// Replaces what `out` held by a frame of `bytes`, with more regard to speed than to size.
struct tw_error *tw_zstd_frame(struct tw_bytes bytes, struct tw_buffer *out);

void tw_unzstd_deinit(struct tw_unzstd *unzstd);

#endif
