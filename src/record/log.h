// The .tw recording being written, as any engine fills it.
#ifndef TW_RECORD_LOG_H
#define TW_RECORD_LOG_H

#include "flow/clock.h"
#include "format/container.h"
#include "format/notes.h"

// A recorded program must run to its end whatever becomes of the file. So nothing here returns a
// failure: the first is kept, and later writes are dropped. A zeroed log is closed.
struct tw_log {
	struct tw_container_writer writer;
	struct tw_error *failure;
	// Those not yet written, and how many bytes of them were.
	struct tw_buffer notes;
	uint64_t notes_written;
	uint32_t thread_count, image_count, space_count, mapping_count;
	bool has_flow;
	uint64_t instructions;

	// If `first_tsc` is set, times are time stamp counts since then, and otherwise nanoseconds.
	uint64_t first_tsc, first_ns;
	// If set, they are on this scale instead.
	const struct tw_time_scale *scale;
	// The most instructions that a thread has run between two times.
	uint64_t resolution;

	// If set, only about that much of the latest flow is kept, until the end, oldest first.
	uint64_t last_bytes, kept_bytes;
	TW_VEC(struct tw_kept_flow {
		struct tw_chunk chunk;
		struct tw_buffer bytes;
	}) kept;
};

struct tw_error *tw_log_init(struct tw_log *log, const char *path);
// Takes over `error`, which may be NULL.
void tw_log_fail(struct tw_log *log, struct tw_error *error);
// The time stamp counter is then the clock. Call it before anything is logged.
void tw_log_use_tsc(struct tw_log *log);
uint64_t tw_log_now(const struct tw_log *log);
void tw_log_write(struct tw_log *log, struct tw_chunk chunk, struct tw_bytes bytes);
// Takes the bytes out of `flow`. Unless it is a thread's last, it may push out older flow.
void tw_log_flow(struct tw_log *log, struct tw_chunk chunk, struct tw_buffer *flow, bool is_last);
// After a failure it keeps the file if that has any flow, and still fails.
struct tw_error *tw_log_commit(struct tw_log *log);
void tw_log_deinit(struct tw_log *log);

// Each of these gives the number of what it adds. Without bytes, an image is memory of process
// `pid`.
uint32_t tw_log_image(struct tw_log *log, const char *name, struct tw_bytes bytes, uint64_t pid);
uint32_t tw_log_thread(struct tw_log *log, uint64_t pid, uint64_t tid);
uint32_t tw_log_space(struct tw_log *log);
// `bytes`, if any, are the code from `start` to `end`, in place of the image's.
void tw_log_mapping(struct tw_log *log, uint32_t space, uint64_t start, uint64_t end,
		    uint32_t image, uint64_t offset, struct tw_bytes bytes);

// A space, as it was once the log had that many mappings.
struct tw_log_view {
	uint32_t space, mapping_count;
};

void tw_log_name(struct tw_log *log, uint32_t thread, const char *name);
// The thread's flow has that view from `offset` on.
void tw_log_anchor(struct tw_log *log, uint32_t thread, uint64_t offset, struct tw_log_view view);

#endif
