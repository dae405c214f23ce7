#include "record/calls.h"

#include "record/tracer.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/shm.h>

bool tw_call_is_watched(unsigned number)
{
	switch (number) {
	case TW_CALL_MMAP:
	case TW_CALL_MPROTECT:
	case TW_CALL_MUNMAP:
	case TW_CALL_SIGRETURN:
	case TW_CALL_MREMAP:
	case TW_CALL_SHMAT:
	case TW_CALL_CLONE:
	case TW_CALL_FORK:
	case TW_CALL_VFORK:
	case TW_CALL_EXECVE:
	case TW_CALL_SHMDT:
	case TW_CALL_ARCH_PRCTL:
	case TW_CALL_EXECVEAT:
	case TW_CALL_PKEY_MPROTECT:
	case TW_CALL_RSEQ:
	case TW_CALL_CLONE3:
		return true;
	default:
		return false;
	}
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
	return tw_add_clamped(tw_add_clamped(start, size), TW_PAGE_BYTES - 1) & -TW_PAGE_BYTES;
}

static bool would_harm(const struct tw_task *task, const struct user_regs_struct *registers)
{
	const struct tw_translator *translator = task->process->translator;
	bool changes = task->call == TW_CALL_MMAP ? registers->r10 & MAP_FIXED
						  : task->call == TW_CALL_MPROTECT ||
							    task->call == TW_CALL_PKEY_MPROTECT ||
							    task->call == TW_CALL_MUNMAP ||
							    task->call == TW_CALL_MREMAP;
	bool moves = task->call == TW_CALL_MREMAP && (registers->r10 & MREMAP_FIXED);
	return translator &&
	       ((changes && tw_translator_owns(translator, registers->rdi,
					       end_of(registers->rdi, registers->rsi))) ||
		(moves && tw_translator_owns(translator, registers->r8,
					     end_of(registers->r8, registers->rdx))));
}

// The kernel could not abort a restartable sequence that runs elsewhere, and would abort one that
// is stepped for ever. C libraries do without, but only if they must from the start.
static bool must_lack_rseq(const struct tw_task *task)
{
	return task->call == TW_CALL_RSEQ &&
	       (!task->tracer->options->pid || task->process->was_seen_starting);
}

bool tw_call_begin(struct tw_task *task, struct user_regs_struct *registers)
{
	task->call = (uint32_t)registers->orig_rax;
	task->is_cloning = (task->call >= TW_CALL_CLONE && task->call <= TW_CALL_VFORK) ||
			   task->call == TW_CALL_CLONE3;
	task->clone_flags = task->call == TW_CALL_CLONE   ? registers->rdi
			    : task->call == TW_CALL_VFORK ? CLONE_VM
							  : 0;
	if (task->call == TW_CALL_CLONE3)
		tw_mirror_read(&task->process->mirror, registers->rdi, &task->clone_flags, 8);
	task->refusal = must_lack_rseq(task) ? ENOSYS : would_harm(task, registers) ? ENOMEM : 0;
	if (task->refusal == ENOMEM)
		tw_task_warn(task, "was refused memory that the translator uses; --engine step "
				   "would allow it");
	if (task->refusal)
		registers->orig_rax = UINT64_MAX;
	return task->refusal;
}

static void forget(const struct tw_task *task, uint64_t start, uint64_t size)
{
	if (task->process->translator && task->process->translator->code.memory)
		tw_cache_forget(&task->process->translator->cache, start, end_of(start, size));
}

bool tw_call_end(struct tw_task *task, struct user_regs_struct *registers)
{
	bool has_failed = registers->rax > (uint64_t)-4096;
	task->is_cloning = false;
	if (task->refusal) {
		registers->rax = (uint64_t)-task->refusal;
		return true;
	}
	if (task->call == TW_CALL_MPROTECT || task->call == TW_CALL_PKEY_MPROTECT ||
	    task->call == TW_CALL_MUNMAP || task->call == TW_CALL_MREMAP)
		forget(task, registers->rdi, registers->rsi);
	if (!has_failed && (task->call == TW_CALL_MMAP || task->call == TW_CALL_MREMAP))
		forget(task, registers->rax,
		       task->call == TW_CALL_MMAP ? registers->rsi : registers->rdx);
	// This does not give its size.
	if (!has_failed && task->call == TW_CALL_SHMAT && (registers->rdx & SHM_REMAP))
		forget(task, registers->rax, UINT64_MAX);
	return false;
}
