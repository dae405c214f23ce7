// Turns the words of one thread's ring into its flow.
#ifndef TW_RECORD_QEMU_GUEST_THREAD_H
#define TW_RECORD_QEMU_GUEST_THREAD_H

#include "record/qemu/guest.h"

struct tw_guest_thread {
	struct tw_guest *guest;
	// In the recording.
	uint32_t number;
	struct tw_lowering lowering;
	// The count of mappings at its last anchor; and the block of the span that is held.
	uint32_t version, block;
	// The instructions since the last time.
	uint64_t untimed;
	bool is_executing;
};

void tw_guest_thread_init(struct tw_guest_thread *thread, struct tw_guest *guest, uint32_t tid,
			  const char *name);
// Takes the words of one page, and gives how many there were.
size_t tw_guest_thread_read(struct tw_guest_thread *thread, const uint32_t *page);
// `signal` is the one that ended its process, or 0. Frees all that it has.
void tw_guest_thread_finish(struct tw_guest_thread *thread, int signal);

#endif
