// Writing files, so that a failure damages nothing.
#ifndef TW_BASE_NEW_FILE_H
#define TW_BASE_NEW_FILE_H

#include "base/buffer.h"

struct tw_error *tw_write_all(int fd, const void *bytes, size_t size, const char *name);

// A file in memory with those bytes, which the caller closes; or -1.
int tw_memory_file(struct tw_bytes bytes);

// A file that takes its name only when committed, readable by its owner alone. A path that names
// a device, a pipe or a link to one is written in place. A zeroed one is closed.
struct tw_new_file {
	char *path, *temporary;
	int fd;
	uint64_t size_bytes;
};

#define TW_AUTO_NEW_FILE TW_CLEANUP(tw_new_file_deinit)

struct tw_error *tw_new_file_init(struct tw_new_file *file, const char *path);
struct tw_error *tw_new_file_write(struct tw_new_file *file, struct tw_bytes bytes);
struct tw_error *tw_new_file_commit(struct tw_new_file *file);
// Discards the file unless it was committed.
void tw_new_file_deinit(struct tw_new_file *file);

// All of the above for a file whose contents are at hand.
struct tw_error *tw_file_save(const char *path, struct tw_bytes bytes);

#endif
