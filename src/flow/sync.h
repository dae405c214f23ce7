// Finding sync points (PSB packets).
#ifndef TW_FLOW_SYNC_H
#define TW_FLOW_SYNC_H

#include "flow/packet.h"

// How far past a candidate the search must see to judge it.
#define TW_SYNC_LOOKAHEAD_BYTES (TW_PSB_BYTES + 2)

// The offset of the first PSB that starts in [from, to), or `to`. A payload may end with the
// pattern's bytes, so in a longer run of them the PSB is the last sixteen.
size_t tw_sync_find(struct tw_bytes bytes, size_t from, size_t to);

// The same without vector instructions, which tw_sync_find() uses where the processor has none.
size_t tw_sync_find_portable(struct tw_bytes bytes, size_t from, size_t to);

#endif
