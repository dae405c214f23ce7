// System V's memory needs no file descriptor in the program, and no limit on files applies to it.
#include "record/translate/share.h"

#include "record/calls.h"
#include "record/launch.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>

#define SYSCALL_CODE 0x050f

static bool run_to_call(pid_t tid)
{
	siginfo_t info = { 0 };
	int status;
	return !ptrace(PTRACE_SYSCALL, tid, NULL, NULL) &&
	       !TEMP_FAILURE_RETRY(
		       waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL)) &&
	       info.si_code == CLD_TRAPPED && info.si_status == TW_CALL_STOP &&
	       waitpid(tid, &status, __WALL) == tid;
}

// Gives -EINTR if the thread stopped for something else.
static int64_t call(const struct tw_share_request *request, enum tw_call number, uint64_t first,
		    uint64_t second, uint64_t third)
{
	struct user_regs_struct registers = *request->registers;
	registers.rip = request->instruction;
	registers.orig_rax = UINT64_MAX;
	registers.rax = number;
	registers.rdi = first;
	registers.rsi = second;
	registers.rdx = third;
	// It stops on the way in, and on the way out.
	bool has_run = tw_registers_set(request->tid, &registers);
	for (int stop = 0; stop < 2 && has_run; stop++)
		has_run = run_to_call(request->tid);
	return has_run && tw_registers_get(request->tid, &registers) ? (int64_t)registers.rax
								     : -EINTR;
}

static struct tw_error *attach_there(struct tw_share *share, int id,
				     const struct tw_share_request *request)
{
	int64_t result = -EINVAL;
	for (uint64_t i = 0; i < request->count && result == -EINVAL; i++)
		result = call(request, TW_CALL_SHMAT, (uint64_t)id,
			      request->first + i * request->step, request->is_code ? SHM_EXEC : 0);
	struct shmid_ds facts;
	if (result == -EINTR)
		return tw_error_new(TW_ERR_CANCELLED, "it stopped");
	// In another namespace the number may mean other memory.
	if (result < 0 || shmctl(id, IPC_STAT, &facts) || facts.shm_nattch != 2) {
		errno = result < 0 ? (int)-result : EINVAL;
		return tw_error_errno("it cannot attach shared memory");
	}
	share->address = (uint64_t)result;
	return NULL;
}

static struct tw_error *attach_quietly(struct tw_share *share, int id,
				       struct tw_share_request request)
{
	pid_t tid = request.tid;
	uint64_t mask, all = UINT64_MAX, here = request.registers->rip;
	if (!request.instruction &&
	    (uint16_t)ptrace(PTRACE_PEEKTEXT, tid, here - 2, NULL) == SYSCALL_CODE)
		request.instruction = here - 2;
	bool borrows = !request.instruction;
	long code = borrows ? ptrace(PTRACE_PEEKTEXT, tid, request.instruction = here, NULL) : 0;
	if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) ||
	    (borrows && ptrace(PTRACE_POKETEXT, tid, here, (code & ~0xffffL) | SYSCALL_CODE)))
		return errno == ESRCH ? tw_error_new(TW_ERR_CANCELLED, "it was killed")
				      : tw_error_errno("its code cannot be written");
	ptrace(PTRACE_SETSIGMASK, tid, sizeof all, &all);
	struct tw_error *error = attach_there(share, id, &request);
	// A child of fork() gets memory of its own.
	if (!error &&
	    call(&request, TW_CALL_MADVISE, share->address, share->size, MADV_DONTFORK) == -EINTR)
		error = tw_error_new(TW_ERR_CANCELLED, "it stopped");
	if (borrows)
		ptrace(PTRACE_POKETEXT, tid, here, code);
	ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
	tw_registers_set(tid, request.registers);
	return error;
}

struct tw_error *tw_share_attach(struct tw_share *share, uint64_t size,
				 const struct tw_share_request *request)
{
	int id = shmget(IPC_PRIVATE, share->size = size, IPC_CREAT | SHM_NORESERVE | 0700);
	void *memory = id < 0 ? MAP_FAILED : shmat(id, NULL, 0);
	struct tw_error *error =
		memory == MAP_FAILED ? tw_error_errno("there is no shared memory for it") : NULL;
	// It goes once nothing has it attached.
	shmctl(id, IPC_RMID, NULL);
	TW_TRY(error);
	share->memory = memory;
	// The program may have given up root's privileges.
	struct shmid_ds facts = { .shm_perm.mode = 0700 };
	if (!geteuid()) {
		TW_AUTO_BUFFER struct tw_buffer text = { 0 };
		const char *ids = tw_status_text(request->tid, "Uid:\t", &text);
		facts.shm_perm.uid = (uid_t)strtoul(ids + strcspn(ids, "\t"), NULL, 10);
		shmctl(id, IPC_SET, &facts);
	}
	if ((error = attach_quietly(share, id, *request)))
		tw_share_deinit(share);
	return error;
}

void tw_share_deinit(struct tw_share *share)
{
	if (share->memory)
		shmdt(share->memory);
	*share = (struct tw_share){ 0 };
}
