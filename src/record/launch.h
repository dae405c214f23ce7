// Starting a program under ptrace.
#ifndef TW_RECORD_LAUNCH_H
#define TW_RECORD_LAUNCH_H

#include "base/error.h"

// On success the child is stopped in its exec, and every thread and process that it makes will be
// traced too. It dies with the caller.
struct tw_error *tw_launch_traced(char *const argv[], pid_t *out);

#endif
