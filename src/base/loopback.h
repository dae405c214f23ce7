// A TCP server for this user's processes on this machine.
#ifndef TW_BASE_LOOPBACK_H
#define TW_BASE_LOOPBACK_H

#include "base/error.h"

// On a free port of 127.0.0.1. The caller closes `listener` if it is not -1, even after a failure.
struct tw_error *tw_loopback_listen(int *listener, uint16_t *port);

// Does not wait. Gives -1 if there is no connection, or it is not known to be this user's.
int tw_loopback_accept(int listener);

#endif
