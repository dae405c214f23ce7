// Keeping the recording's picture of a process's code equal to the code that it runs.
#ifndef TW_RECORD_MIRROR_H
#define TW_RECORD_MIRROR_H

#include "base/arena.h"
#include "record/thread_log.h"

struct tw_mirrored_file {
	struct tw_bytes bytes;
	uint32_t image;
};

// The files that the recording holds, shared by all its processes. A zeroed one has none.
struct tw_mirrored_files {
	TW_VEC(struct tw_mirrored_file) files;
	struct tw_map numbers;
	struct tw_arena arena;
};

// Leaves `out` empty for anything but an ELF file, whose pages are then copied as they run.
struct tw_error *tw_mirrored_files_add(struct tw_mirrored_files *files, struct tw_log *log,
				       const char *path, struct tw_mirrored_file *out);
void tw_mirrored_files_deinit(struct tw_mirrored_files *files);

// A mapping as the recording has it.
struct tw_mirrored_region {
	uint64_t start, end, offset;
	// A hash of what /proc says is mapped there.
	uint64_t origin;
	uint32_t image;
	// The image's bytes from `start` on; fewer than the region where it has none.
	struct tw_bytes bytes;
	size_t number;
	// The part that /proc last showed to be still mapped, and the count of doubts at that time.
	uint64_t checked_start, checked_end, checked_at;
	// Of that part. Code is volatile if it can change without a system call.
	bool is_executable, is_volatile;
};

// The first bytes of a page, as the recording has them.
struct tw_mirrored_patch {
	size_t size;
	uint8_t bytes[TW_PAGE_BYTES];
};

// One process, between one exec and the next.
struct tw_mirror {
	struct tw_log *log;
	struct tw_mirrored_files *files;
	pid_t pid;
	int memory;
	struct tw_log_view view;
	// One more than the image of memory that has no file, or 0.
	uint32_t anonymous_image;
	// In the order they were logged, which is how they hide each other.
	TW_VEC(struct tw_mirrored_region) regions;
	// Raised whenever the mappings may have changed.
	uint64_t doubts;
	// Pages that differ from their region, by address and region: one more than an index in
	// `patches`.
	struct tw_map patch_numbers;
	TW_VEC(struct tw_mirrored_patch *) patches;
	// If set, they are told of each ELF file that is logged as mapped, and of code that differs
	// from what was logged before.
	struct tw_error *(*on_file)(void *context, const char *path,
				    const struct tw_mirrored_region *region);
	void (*on_change)(void *context, uint64_t start, uint64_t end);
	void *file_context, *change_context;
	struct tw_arena arena;
};

struct tw_error *tw_mirror_init(struct tw_mirror *mirror, struct tw_log *log,
				struct tw_mirrored_files *files, pid_t pid);
void tw_mirror_deinit(struct tw_mirror *mirror);

// Gives how many bytes there were.
size_t tw_mirror_read(const struct tw_mirror *mirror, uint64_t address, void *bytes, size_t size);
// What is mapped at a page, which is logged if it is new. `tid` is any thread of the process.
struct tw_error *tw_mirror_find(struct tw_mirror *mirror, pid_t tid, uint64_t page,
				struct tw_mirrored_region *out);
// Makes sure that the recording has `code` at `address`.
struct tw_error *tw_mirror_reflect(struct tw_mirror *mirror, pid_t tid, uint64_t address,
				   struct tw_bytes code);

// Reads the instruction at the step's address, in its mode, for thread `tid`. Logs whatever the
// recording lacks of it, and fills in the rest of the step. False if there is no code to read.
bool tw_mirror_fetch(struct tw_mirror *mirror, pid_t tid, struct tw_log_step *step);

#endif
