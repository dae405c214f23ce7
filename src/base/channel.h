// Whole messages over a socket or a pipe. Both are false if the other end has gone.
#ifndef TW_BASE_CHANNEL_H
#define TW_BASE_CHANNEL_H

#include "base/util.h"

// A socket raises no SIGPIPE.
bool tw_send_all(int channel, const void *bytes, size_t size);
bool tw_receive_all(int channel, void *bytes, size_t size);

#endif
