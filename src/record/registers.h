// The registers of a stopped x86-64 thread.
#ifndef TW_RECORD_REGISTERS_H
#define TW_RECORD_REGISTERS_H

#include "base/error.h"
#include <tracewalk/code.h>

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>

// The signal of a stop on the way into or out of a system call.
#define TW_CALL_STOP (SIGTRAP | 0x80)
// The kernel's ERESTARTNOHAND: run the call again, unless a handler comes first.
#define TW_RESTART_UNLESS_HANDLED (-514)

// These are false if the thread has been killed.
static inline bool tw_registers_get(pid_t tid, struct user_regs_struct *registers)
{
	return !ptrace(PTRACE_GETREGS, tid, NULL, registers);
}

static inline bool tw_registers_set(pid_t tid, const struct user_regs_struct *registers)
{
	return !ptrace(PTRACE_SETREGS, tid, NULL, registers);
}

static inline enum tw_mode tw_registers_mode(const struct user_regs_struct *registers)
{
	return registers->cs == 0x23 ? TW_MODE_X86_32 : TW_MODE_X86_64;
}

// Of the system call that it has stopped after, or 0.
static inline int64_t tw_registers_result(const struct user_regs_struct *registers)
{
	if ((int64_t)registers->orig_rax < 0)
		return 0;
	return tw_registers_mode(registers) == TW_MODE_X86_32 ? (int32_t)registers->rax
							      : (int64_t)registers->rax;
}

// Where it goes on: the kernel has four results that make it run an interrupted call again.
static inline uint64_t tw_registers_next(const struct user_regs_struct *registers)
{
	int64_t result = tw_registers_result(registers);
	return registers->rip - ((result <= -512 && result >= -514) || result == -516 ? 2 : 0);
}

#endif
