// The walker's handling of packets that report something other than a branch.
#ifndef TW_FLOW_EVENTS_H
#define TW_FLOW_EVENTS_H

#include "flow/walker.h"

void tw_events_handle(struct tw_walker *walker, const struct tw_packet *packet);

// The mode that a MODE.Exec packet names.
enum tw_mode tw_events_mode(const struct tw_walker *walker, uint64_t bits);

// Reports the events that wait for an address, which may be TW_UNKNOWN.
void tw_events_release(struct tw_walker *walker, uint64_t address);

#endif
