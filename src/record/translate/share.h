// Memory that the recorder makes a stopped thread attach, by running system calls in it.
#ifndef TW_RECORD_TRANSLATE_SHARE_H
#define TW_RECORD_TRANSLATE_SHARE_H

#include "record/registers.h"

// A zeroed one is not attached.
struct tw_share {
	uint8_t *memory;
	// In the other process.
	uint64_t address, size;
};

struct tw_share_request {
	pid_t tid;
	// The thread is left with these.
	const struct user_regs_struct *registers;
	// A SYSCALL instruction, or 0 if the process has only this thread.
	uint64_t instruction;
	// The addresses to try.
	uint64_t first, step, count;
	bool is_code;
};

// Fails with TW_ERR_CANCELLED if the thread stopped for something else, which waitpid() will
// report.
struct tw_error *tw_share_attach(struct tw_share *share, uint64_t size,
				 const struct tw_share_request *request);
void tw_share_deinit(struct tw_share *share);

#endif
