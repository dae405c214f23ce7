// Putting a program under ptrace, and asking /proc about it.
#ifndef TW_RECORD_LAUNCH_H
#define TW_RECORD_LAUNCH_H

#include "base/buffer.h"

// On success the child is stopped in its exec, and every thread and process that it makes will be
// traced too. It dies with the caller.
struct tw_error *tw_launch_traced(char *const argv[], pid_t *out);

// Kills one that is still stopped there, and waits for it.
void tw_launch_abandon(pid_t child);
// One thread, which will soon stop. It outlives the caller. False leaves the reason in errno.
bool tw_attach_traced(pid_t tid);

// The value of a line of /proc/TID/status, or "" or 0.
const char *tw_status_text(pid_t tid, const char *key, struct tw_buffer *text);
uint64_t tw_status_number(pid_t tid, const char *key);

#endif
