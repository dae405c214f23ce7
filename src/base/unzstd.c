#include "base/unzstd.h"

#include <zstd.h>

#define STEP_BYTES (256 * TW_KIB)
#define WINDOW_LOG_MAX 31

bool tw_is_zstd(struct tw_bytes bytes)
{
	return bytes.size >= 4 && tw_load(bytes.data, 4) == ZSTD_MAGICNUMBER;
}

uint64_t tw_zstd_stated_bytes(struct tw_bytes packed)
{
	uint64_t size = ZSTD_getFrameContentSize(packed.data, packed.size);
	return size < ZSTD_CONTENTSIZE_ERROR ? size : 0;
}

struct tw_error *tw_unzstd_some(struct tw_unzstd *unzstd, struct tw_reader *in,
				struct tw_buffer *out, bool *more)
{
	if (!unzstd->context) {
		unzstd->context = ZSTD_createDCtx();
		TW_NEED(unzstd->context);
		ZSTD_DCtx_setParameter(unzstd->context, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
	}
	ZSTD_inBuffer from = { in->at, tw_reader_left(in), 0 };
	ZSTD_outBuffer to = { tw_buffer_reserve(out, STEP_BYTES), STEP_BYTES, 0 };
	TW_NEED(to.dst);
	size_t result = ZSTD_decompressStream(unzstd->context, &to, &from);
	if (ZSTD_isError(result))
		return tw_error_new(TW_ERR_FORMAT,
				    "the zstd data after byte %" PRIu64 " is damaged: %s",
				    tw_reader_offset(in), ZSTD_getErrorName(result));
	tw_reader_take(in, from.pos);
	out->size += to.pos;
	unzstd->unpacked_bytes += to.pos;
	unzstd->inside_frame = result != 0;
	*more = from.pos < from.size || (to.pos == to.size && result);
	return NULL;
}

bool tw_unzstd_frame(struct tw_bytes frame, uint8_t *out, size_t size)
{
	return ZSTD_decompress(out, size, frame.data, frame.size) == size;
}

struct tw_error *tw_zstd_frame(struct tw_bytes bytes, struct tw_buffer *out)
{
	size_t most = ZSTD_compressBound(bytes.size);
	out->size = 0;
	TW_NEED(tw_buffer_reserve(out, most));
	size_t size = ZSTD_compress(out->data, most, bytes.data, bytes.size, 1);
	TW_NEED(!ZSTD_isError(size));
	out->size = size;
	return NULL;
}

void tw_unzstd_deinit(struct tw_unzstd *unzstd)
{
	ZSTD_freeDCtx(TW_TAKE(unzstd->context));
}
