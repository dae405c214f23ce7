// The engine that single-steps with ptrace. Before each step it reads the instruction that will
// run; the stop that follows says whether it did, and where it went.
#include "record/engine.h"

#ifdef __x86_64__

#include "base/spawn.h"
#include "record/launch.h"
#include "record/mirror.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#define CODE_SEGMENT_32 0x23
#define SYSTEM_CALL_BYTES 2

struct process {
	struct tw_mirror mirror;
	unsigned users;
};

struct thread {
	pid_t tid, pid;
	struct process *process;
	struct tw_thread_log log;
	// What runs when the thread is resumed, if `has_step`.
	struct tw_log_step step;
	bool has_step;
	// The instruction pointer at the last stop.
	uint64_t stopped_at;
	// It is inside a system call that has been logged, whose end will look like a step.
	bool is_in_call;
	// It was resumed with a signal, and may stop at the handler without having run anything.
	bool was_signalled;
};

struct stepper {
	struct tw_log *log;
	struct tw_mirrored_files files;
	TW_VEC(struct thread *) threads;
	struct tw_record_result *result;
};

static struct thread **find_thread(const struct stepper *stepper, pid_t tid)
{
	TW_EACH (thread, &stepper->threads)
		if ((*thread)->tid == tid)
			return thread;
	return NULL;
}

// The value of a line of /proc/TID/status, or "".
static const char *read_status(pid_t tid, const char *key, struct tw_buffer *text)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/status", tid);
	tw_succeeded(tw_file_read_text(path, text));
	tw_buffer_string(text, "");
	for (char *rest = text->failed ? NULL : (char *)text->data, *line;
	     (line = strsep(&rest, "\n"));)
		if (tw_starts_with(line, key))
			return line + strlen(key);
	return "";
}

static void log_name(struct thread *thread)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	const char *name = read_status(thread->tid, "Name:\t", &text);
	if (*name)
		tw_thread_log_name(&thread->log, name);
}

static void leave_process(struct thread *thread)
{
	struct process *process = TW_TAKE(thread->process);
	if (!process || --process->users)
		return;
	tw_mirror_deinit(&process->mirror);
	free(process);
}

static struct tw_error *start_process(struct stepper *stepper, struct thread *thread)
{
	leave_process(thread);
	TW_NEED(thread->process = calloc(1, sizeof *thread->process));
	thread->process->users = 1;
	return tw_mirror_init(&thread->process->mirror, stepper->log, &stepper->files, thread->tid);
}

static struct tw_error *add_thread(struct stepper *stepper, pid_t tid)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	TW_NEED(TW_RESERVE(&stepper->threads, 1));
	struct thread *thread = calloc(1, sizeof *thread);
	TW_NEED(thread);
	thread->tid = tid;
	thread->pid = (pid_t)strtol(read_status(tid, "Tgid:", &text), NULL, 10);
	TW_EACH (other, &stepper->threads)
		if ((*other)->pid == thread->pid && (*other)->process)
			thread->process = (*other)->process;
	stepper->threads.items[stepper->threads.count++] = thread;
	stepper->result->threads++;
	tw_thread_log_init(&thread->log, stepper->log, (uint64_t)thread->pid, (uint64_t)tid);
	log_name(thread);
	if (!thread->process)
		return start_process(stepper, thread);
	thread->process->users++;
	return NULL;
}

static void remove_thread(struct stepper *stepper, struct thread **slot)
{
	struct thread *thread = *slot;
	*slot = stepper->threads.items[--stepper->threads.count];
	tw_thread_log_finish(&thread->log);
	leave_process(thread);
	free(thread);
}

static enum tw_mode mode_of(const struct user_regs_struct *registers)
{
	return registers->cs == CODE_SEGMENT_32 ? TW_MODE_X86_32 : TW_MODE_X86_64;
}

static void retire(struct stepper *stepper, struct thread *thread,
		   const struct user_regs_struct *registers, bool entered_kernel)
{
	const struct tw_log_step *step = &thread->step;
	if (!thread->has_step)
		return;
	uint64_t next = registers->rip;
	if (step->insn.is_system_call || (entered_kernel && step->insn.kind == TW_INSN_FAR))
		next = TW_UNKNOWN;
	else if (step->insn.kind < TW_INSN_CONDITIONAL)
		next = step->insn.kind >= TW_INSN_JUMP ? step->insn.target
						       : step->address + step->insn.size_bytes;
	tw_thread_log_step(&thread->log, step, next, mode_of(registers));
	thread->process->mirror.doubts += step->insn.is_system_call;
	thread->has_step = false;
	stepper->result->instructions++;
}

// An interrupted system call is run again, unless a handler comes first. These are the kernel's
// ERESTARTSYS, ERESTARTNOINTR, ERESTARTNOHAND and ERESTART_RESTARTBLOCK.
static bool will_restart(const struct user_regs_struct *registers)
{
	int64_t result = mode_of(registers) == TW_MODE_X86_32 ? (int32_t)registers->rax
							      : (int64_t)registers->rax;
	return (int64_t)registers->orig_rax >= 0 &&
	       (result == -512 || result == -513 || result == -514 || result == -516);
}

static void resume(struct thread *thread, const struct user_regs_struct *registers, int signal)
{
	thread->stopped_at = registers->rip;
	thread->step.address = registers->rip - (will_restart(registers) ? SYSTEM_CALL_BYTES : 0);
	thread->step.mode = mode_of(registers);
	thread->has_step = !thread->is_in_call && thread->process &&
			   tw_mirror_fetch(&thread->process->mirror, thread->tid, &thread->step);
	thread->was_signalled = signal;
	ptrace(PTRACE_SINGLESTEP, thread->tid, NULL, (long)signal);
}

enum trap {
	TRAP_OF_STEP,
	TRAP_AT_HANDLER,
	TRAP_OF_PROGRAM,
};

static enum trap classify_trap(const struct thread *thread,
			       const struct user_regs_struct *registers)
{
	// The common case, which saves a system call.
	if (thread->has_step && thread->step.insn.kind != TW_INSN_FAR && !thread->was_signalled &&
	    registers->rip != thread->stopped_at)
		return TRAP_OF_STEP;
	siginfo_t info;
	if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &info) || info.si_code == TRAP_TRACE)
		return TRAP_OF_STEP;
	if (info.si_code == TRAP_BRKPT)
		return thread->has_step && !thread->step.insn.is_system_call ? TRAP_OF_PROGRAM
									     : TRAP_OF_STEP;
	return info.si_code == SIGTRAP && thread->was_signalled ? TRAP_AT_HANDLER : TRAP_OF_PROGRAM;
}

// Returns the signal to pass on.
static int handle_signal(struct stepper *stepper, struct thread *thread,
			 const struct user_regs_struct *registers, int signal)
{
	enum trap trap = signal == SIGTRAP ? classify_trap(thread, registers) : TRAP_OF_PROGRAM;
	bool has_moved = registers->rip != thread->stopped_at;
	if (signal == SIGTRAP)
		thread->is_in_call = false;
	if (trap == TRAP_OF_STEP && (has_moved || !thread->step.insn.repeats))
		retire(stepper, thread, registers, false);
	if (trap != TRAP_OF_PROGRAM)
		return 0;
	if (has_moved && !thread->was_signalled)
		retire(stepper, thread, registers, true);
	tw_thread_log_interrupt(&thread->log);
	return signal;
}

// The thread that execs takes the id of its process's first thread, which is gone.
static void adopt_id(struct stepper *stepper, pid_t pid)
{
	unsigned long former;
	if (ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former) || (pid_t)former == pid ||
	    !find_thread(stepper, (pid_t)former))
		return;
	if (find_thread(stepper, pid))
		remove_thread(stepper, find_thread(stepper, pid));
	(*find_thread(stepper, (pid_t)former))->tid = pid;
}

static void handle_event(struct stepper *stepper, struct thread *thread,
			 const struct user_regs_struct *registers, int event)
{
	bool is_call = event != PTRACE_EVENT_STOP && event != PTRACE_EVENT_EXIT;
	// A thread can be stopped or killed between an instruction and the report of it.
	if (is_call || (registers->rip != thread->stopped_at && !thread->was_signalled)) {
		retire(stepper, thread, registers, true);
		thread->is_in_call = true;
	}
	if (event == PTRACE_EVENT_EXEC)
		tw_log_fail(stepper->log, start_process(stepper, thread));
	if (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_EXIT)
		log_name(thread);
}

static void handle_stop(struct stepper *stepper, pid_t tid, int status)
{
	int event = status >> 16, signal = WSTOPSIG(status);
	if (event == PTRACE_EVENT_EXEC)
		adopt_id(stepper, tid);
	if (!find_thread(stepper, tid))
		tw_log_fail(stepper->log, add_thread(stepper, tid));
	struct thread **slot = find_thread(stepper, tid);
	struct user_regs_struct registers;
	if (stepper->log->failure || !slot) {
		// Nothing more can be recorded, so the program may as well run at its own speed.
		ptrace(PTRACE_CONT, tid, NULL, (long)(event || signal == SIGTRAP ? 0 : signal));
		return;
	}
	if (ptrace(PTRACE_GETREGS, tid, NULL, &registers))
		return;
	struct thread *thread = *slot;
	if (!event) {
		resume(thread, &registers, handle_signal(stepper, thread, &registers, signal));
		return;
	}
	if (!thread->stopped_at)
		thread->stopped_at = registers.rip;
	handle_event(stepper, thread, &registers, event);
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
		ptrace(PTRACE_LISTEN, tid, NULL, NULL);
	else
		resume(thread, &registers, 0);
}

static struct tw_error *run(struct tw_log *log, char *const argv[],
			    const struct tw_record_options *options, struct tw_record_result *out)
{
	pid_t first, tid;
	TW_TRY(tw_launch_traced(argv, &first));
	if (options->started)
		options->started(options->started_context, first);
	struct stepper stepper = { .log = log, .result = out };
	tw_log_fail(log, add_thread(&stepper, first));
	if (!log->failure)
		stepper.threads.items[0]->is_in_call = true;
	ptrace(PTRACE_SINGLESTEP, first, NULL, NULL);
	// A new process may report only after its parent has ended, so this waits until none is
	// left.
	for (int status;
	     (tid = (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, &status, __WALL | __WNOTHREAD))) > 0;) {
		if (WIFSTOPPED(status)) {
			handle_stop(&stepper, tid, status);
			continue;
		}
		if (tid == first)
			out->status = tw_exit_status(status);
		if (find_thread(&stepper, tid))
			remove_thread(&stepper, find_thread(&stepper, tid));
	}
	while (stepper.threads.count)
		remove_thread(&stepper, stepper.threads.items);
	free(stepper.threads.items);
	tw_mirrored_files_deinit(&stepper.files);
	return NULL;
}

#else

static struct tw_error *run(struct tw_log *log, char *const argv[],
			    const struct tw_record_options *options, struct tw_record_result *out)
{
	(void)log, (void)argv, (void)options, (void)out;
	return tw_error_new(TW_ERR_UNSUPPORTED, "the step engine runs only on x86-64");
}

#endif

const struct tw_engine tw_engine_step = { .name = "step", .run = run };
