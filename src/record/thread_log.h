// One thread's flow.
#ifndef TW_RECORD_THREAD_LOG_H
#define TW_RECORD_THREAD_LOG_H

#include "base/map.h"
#include "flow/encoder.h"
#include "record/log.h"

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
	// The time for the next sync point, and the instructions since the clock was last read.
	uint64_t time, untimed;
};

void tw_thread_log_init(struct tw_thread_log *thread, struct tw_log *log, uint64_t pid,
			uint64_t tid);

// One instruction that ran.
struct tw_log_step {
	uint64_t address;
	struct tw_insn insn;
	enum tw_mode mode;
	struct tw_log_view view;
};

// Times do not go backwards.
void tw_thread_log_time(struct tw_thread_log *thread, uint64_t time);
void tw_thread_log_count(struct tw_thread_log *thread, uint64_t instructions);
// Gets the encoder ready for the step's instruction, with a sync point if one is due or asked for.
// Gives the bytes that may follow before the next is due.
size_t tw_thread_log_prepare(struct tw_thread_log *thread, const struct tw_log_step *step,
			     bool must_sync);
// Tracing must be off, as it is after a system call or an interrupt.
void tw_thread_log_event(struct tw_thread_log *thread, enum tw_event_kind kind, uint64_t value);

// The thread went on at `next`, in `next_mode`; TW_UNKNOWN if it entered the kernel.
void tw_thread_log_step(struct tw_thread_log *thread, const struct tw_log_step *step, uint64_t next,
			enum tw_mode next_mode);
// The kernel took the thread away from the instruction that the last step went on at.
void tw_thread_log_interrupt(struct tw_thread_log *thread);
// What it ran last is not known.
void tw_thread_log_lose(struct tw_thread_log *thread);
// Writes what is left, and frees the rest.
void tw_thread_log_finish(struct tw_thread_log *thread);

#endif
