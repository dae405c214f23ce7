// Packets for people.
#ifndef TW_FLOW_PACKET_TEXT_H
#define TW_FLOW_PACKET_TEXT_H

#include "flow/packet.h"
#include <tracewalk/packets.h>

// Sets the name, address, payload and text.
void tw_packet_describe(const struct tw_packet *packet, struct tw_packet_info *info);

#endif
