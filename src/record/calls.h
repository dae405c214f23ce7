// The system calls that the recorder must know of.
#ifndef TW_RECORD_CALLS_H
#define TW_RECORD_CALLS_H

#include "base/util.h"

// x86-64's numbers.
enum tw_call {
	TW_CALL_MMAP = 9,
	TW_CALL_MPROTECT = 10,
	TW_CALL_MUNMAP = 11,
	TW_CALL_SIGRETURN = 15,
	TW_CALL_MREMAP = 25,
	TW_CALL_MADVISE = 28,
	TW_CALL_SHMAT = 30,
	TW_CALL_GETPID = 39,
	TW_CALL_CLONE = 56,
	TW_CALL_FORK = 57,
	TW_CALL_VFORK = 58,
	TW_CALL_EXECVE = 59,
	TW_CALL_SHMDT = 67,
	TW_CALL_ARCH_PRCTL = 158,
	TW_CALL_GETTID = 186,
	TW_CALL_QUEUE_TO_THREAD = 297,
	TW_CALL_EXECVEAT = 322,
	TW_CALL_PKEY_MPROTECT = 329,
	TW_CALL_RSEQ = 334,
	TW_CALL_CLONE3 = 435,
	TW_CALL_LIMIT,
};

// Whether it changes the code, the threads or GS, and so must not run in translated code.
bool tw_call_is_watched(unsigned number);

struct tw_task;
struct user_regs_struct;

// For a 64-bit call that runs where it is, on the way in and out. These say whether they changed
// the registers.
bool tw_call_begin(struct tw_task *task, struct user_regs_struct *registers);
bool tw_call_end(struct tw_task *task, struct user_regs_struct *registers);

#endif
