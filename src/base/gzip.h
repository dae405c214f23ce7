// gzip, through zlib.
#ifndef TW_BASE_GZIP_H
#define TW_BASE_GZIP_H

#include "base/buffer.h"

// Receives the next bytes, and empties the buffer.
typedef struct tw_error *tw_gzip_fn(void *context, struct tw_buffer *bytes);

bool tw_is_gzip(struct tw_bytes bytes);

// Data that ends early is no failure: `receive` gets what there is.
struct tw_error *tw_gunzip(struct tw_bytes packed, tw_gzip_fn *receive, void *context,
			   bool *is_cut_short);

// The same bytes always give the same result.
struct tw_error *tw_gzip(struct tw_bytes plain, struct tw_buffer *out);

#endif
