// The disposable store under $XDG_CACHE_HOME/tracewalk. Nothing here fails: a cache that is
// absent, full, read-only or damaged is one that holds nothing.
#ifndef TW_BASE_CACHE_H
#define TW_BASE_CACHE_H

#include "base/file.h"

// On success `contents` lies within `file`, which the caller closes either way.
bool tw_cache_load(uint64_t key, struct tw_file *file, struct tw_bytes *contents);

// Stores `contents`, then drops the least recently used entries beyond the size limit.
void tw_cache_store(uint64_t key, struct tw_bytes contents);

#endif
