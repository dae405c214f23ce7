// The socket that --listen names.
#ifndef TW_CONNECT_LISTENER_H
#define TW_CONNECT_LISTENER_H

#include "app/cli/options.h"

// Fails unless the option is well formed.
struct tw_error *listener_check(const struct options *options);
// Says where it listens, and waits for one connection, which the caller closes. On 127.0.0.1 it
// takes only this user's.
struct tw_error *listener_accept(const struct options *options, int *connection);

#endif
