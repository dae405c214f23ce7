// The code that all blocks share: stopping for the recorder, and system calls.
#ifndef TW_RECORD_TRANSLATE_STUBS_H
#define TW_RECORD_TRANSLATE_STUBS_H

#include "record/translate/emitter.h"

struct tw_stubs {
	// For a thread whose log is whole, has a word pending, or lacks an arrival.
	uint32_t trap, trap_pending, trap_hunting;
	// As the first, with rcx saved.
	uint32_t trap_saved;
	// Entered with the call's word at r11, and the address after it in r10.
	uint32_t system_call;
	// The instruction itself.
	uint32_t syscall_at;
};

// Fills in the cache's head too, but for its buckets.
struct tw_error *tw_stubs_emit(struct tw_emitter *emitter, struct tw_stubs *out);
// Whether it is the signal of a trap, which is not the program's.
bool tw_is_trap(const siginfo_t *info);

#endif
