// The .tw recording being written, as any engine fills it.
#ifndef TW_RECORD_LOG_H
#define TW_RECORD_LOG_H

#include "base/map.h"
#include "flow/encoder.h"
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
};

struct tw_error *tw_log_init(struct tw_log *log, const char *path);
// Takes over `error`, which may be NULL.
void tw_log_fail(struct tw_log *log, struct tw_error *error);
struct tw_error *tw_log_commit(struct tw_log *log);
void tw_log_deinit(struct tw_log *log);

// Each of these gives the number of what it adds. Without bytes, an image is memory of process
// `pid`.
uint32_t tw_log_image(struct tw_log *log, const char *name, struct tw_bytes bytes, uint64_t pid);
uint32_t tw_log_space(struct tw_log *log);
// `bytes`, if any, are the code from `start` to `end`, in place of the image's.
void tw_log_mapping(struct tw_log *log, uint32_t space, uint64_t start, uint64_t end,
		    uint32_t image, uint64_t offset, struct tw_bytes bytes);

// A space, as it was once the log had that many mappings.
struct tw_log_view {
	uint32_t space, mapping_count;
};

// One thread's flow.
struct tw_thread_log {
	struct tw_log *log;
	uint32_t number;
	struct tw_encoder encoder;
	struct tw_log_view view;
	// Bytes of flow in the file, where the last sync point is, and when the file last got any.
	uint64_t written, last_sync, written_ns;
	// Addresses, with the number of the stretch between two packets in which each last ran.
	struct tw_map visits;
	uint32_t stretch;
	// Where the last step went on.
	uint64_t next;
};

void tw_thread_log_init(struct tw_thread_log *thread, struct tw_log *log, uint64_t pid,
			uint64_t tid);
void tw_thread_log_name(struct tw_thread_log *thread, const char *name);

// One instruction that ran.
struct tw_log_step {
	uint64_t address;
	struct tw_insn insn;
	enum tw_mode mode;
	struct tw_log_view view;
};

// The thread went on at `next`, in `next_mode`; TW_UNKNOWN if it entered the kernel.
void tw_thread_log_step(struct tw_thread_log *thread, const struct tw_log_step *step, uint64_t next,
			enum tw_mode next_mode);
// The kernel took the thread away from the instruction that the last step went on at.
void tw_thread_log_interrupt(struct tw_thread_log *thread);
// Writes what is left, and frees the rest.
void tw_thread_log_finish(struct tw_thread_log *thread);

#endif
