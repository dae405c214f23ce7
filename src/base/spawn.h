// Starting a program in two steps, so that the caller can act on the process in between.
#ifndef TW_BASE_SPAWN_H
#define TW_BASE_SPAWN_H

#include "base/error.h"

#include <limits.h>

struct tw_spawn {
	pid_t pid;
	int channel;
	const char *name;
};

// Makes the process, which waits for tw_spawn_release(). With `dies_with_caller`, it is killed when
// the calling thread ends. After success the caller closes `channel`.
struct tw_error *tw_spawn_begin(struct tw_spawn *spawn, char *const argv[],
				char *const environment[], bool dies_with_caller);
void tw_spawn_release(const struct tw_spawn *spawn);
// Waits until the process has become the program or failed to: TW_ERR_NOT_FOUND or
// TW_ERR_CANNOT_RUN.
struct tw_error *tw_spawn_check(const struct tw_spawn *spawn);
// Releases it, checks it and closes `channel`.
struct tw_error *tw_spawn_proceed(const struct tw_spawn *spawn);

// Fails as that would, for a program that is not on the PATH or cannot be run.
struct tw_error *tw_program_check(const char *name);
// The same, and gives its path.
struct tw_error *tw_program_find(const char *name, char path[PATH_MAX]);

// What a shell makes of the wait status of a process that has ended.
int tw_exit_status(int wait_status);

#endif
