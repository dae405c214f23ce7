// What a thread has done when it stops, and how it goes on.
//
// Translated code is left at every stop. So the kernel builds each signal's frame from the
// program's own registers, and whatever the translator declines can be single-stepped.
#include "record/calls.h"
#include "record/tracer.h"

#include <errno.h>
#include <sys/wait.h>

#define TRAP_FLAG 0x100

struct stop {
	struct tw_task *task;
	int event, signal;
	struct user_regs_struct registers;
	// The thread has yet to be given them.
	bool are_changed;
};

static void fail_overwritten(const struct tw_task *task)
{
	tw_log_fail(task->tracer->log,
		    tw_error_new(TW_ERR_FORMAT, "the program wrote over the translator's memory; "
						"--engine step can record it"));
}

static void drain(struct tw_task *task)
{
	struct tw_backlog *backlog = &task->runner.backlog;
	if (backlog->words && task->is_logged && task->process &&
	    !tw_translator_drain(task->process->translator, backlog, &task->log))
		fail_overwritten(task);
	backlog->words = NULL;
}

static void go(struct stop *stop, enum tw_task_state state, enum __ptrace_request request,
	       int signal)
{
	drain(stop->task);
	if (stop->are_changed)
		tw_registers_set(stop->task->tid, &stop->registers);
	stop->task->state = state;
	ptrace(request, stop->task->tid, NULL, (long)signal);
}

// It stops again once the kernel has dealt with the signal, if there is one.
static void hold(struct stop *stop, int signal)
{
	ptrace(PTRACE_INTERRUPT, stop->task->tid, NULL, NULL);
	go(stop, TW_TASK_HELD, PTRACE_CONT, signal);
}

static void start_logging(struct tw_task *task)
{
	struct tw_tracer *tracer = task->tracer;
	if (task->is_logged || tracer->next_bound == TW_BOUND_START)
		return;
	drain(task);
	task->is_logged = true;
	tw_thread_log_init(&task->log, tracer->log, (uint64_t)task->pid, (uint64_t)task->tid);
	tw_thread_log_time(&task->log, tw_log_now(tracer->log));
	tw_task_log_name(task);
}

static void log_event(struct tw_task *task, enum tw_event_kind kind, uint64_t value)
{
	if (task->is_logged)
		tw_thread_log_event(&task->log, kind, value);
}

static void retire(const struct stop *stop, bool entered_kernel)
{
	struct tw_task *task = stop->task;
	const struct tw_log_step *step = &task->step;
	uint64_t next = stop->registers.rip;
	if (step->insn.is_system_call || (entered_kernel && step->insn.kind == TW_INSN_FAR))
		next = TW_UNKNOWN;
	else if (step->insn.kind < TW_INSN_CONDITIONAL)
		next = step->insn.kind >= TW_INSN_JUMP ? step->insn.target
						       : step->address + step->insn.size_bytes;
	if (task->has_step && task->is_logged)
		tw_thread_log_step(&task->log, step, next, tw_registers_mode(&stop->registers));
	task->has_step = false;
}

static void give_up_translating(const struct tw_task *task, const char *reason)
{
	task->process->is_translated = false;
	tw_task_warn(task, "is recorded by --engine step, which is very slow, since %s", reason);
}

// False if the thread must step.
static bool try_translating(struct stop *stop)
{
	struct tw_task *task = stop->task;
	struct tw_process *process = task->process;
	enum tw_entry entry;
	if (process->is_translated && tw_registers_mode(&stop->registers) != TW_MODE_X86_64)
		give_up_translating(task, "it has 32-bit code");
	if (!process->is_translated || (stop->registers.eflags & TRAP_FLAG))
		return false;
	struct tw_error *error = tw_translator_enter(process->translator, &task->runner, task->tid,
						     &stop->registers, &entry);
	if (error) {
		bool has_stopped = tw_error_code(error) == TW_ERR_CANCELLED;
		if (!has_stopped)
			give_up_translating(task, tw_error_message(error));
		tw_error_free(error);
		task->state = TW_TASK_HELD;
		drain(task);
		return has_stopped;
	}
	if (entry == TW_ENTRY_DONE) {
		bool is_diverted =
			!task->runner.backlog.words && task->log.next != task->runner.start;
		task->state = TW_TASK_TRANSLATED;
		ptrace(PTRACE_CONT, task->tid, NULL, NULL);
		if (is_diverted && task->is_logged)
			tw_thread_log_interrupt(&task->log);
		drain(task);
	} else if (entry == TW_ENTRY_FULL) {
		drain(task);
		if (process->translator->inside)
			tw_tasks_interrupt(task->tracer, process);
		else
			tw_log_fail(task->tracer->log, tw_cache_clear(&process->translator->cache));
		hold(stop, 0);
	}
	return entry != TW_ENTRY_DECLINED;
}

// Blocks may run straight through the function to stop at.
static void forget_bounds(const struct tw_process *process)
{
	for (size_t i = 0; process && process->translator && i < process->bounds.capacity; i++) {
		struct tw_map_slot slot = process->bounds.slots[i];
		if (slot.value)
			tw_cache_forget(&process->translator->cache, slot.key, slot.key + 1);
	}
}

static void check_bounds(struct tw_task *task)
{
	struct tw_tracer *tracer = task->tracer;
	if (!(tw_map_get(&task->process->bounds, task->step.address, 0) & tracer->next_bound))
		return;
	tracer->has_ended = tracer->next_bound == TW_BOUND_STOP;
	tracer->next_bound = TW_BOUND_STOP;
	TW_EACH (each, &tracer->tasks)
		forget_bounds((*each)->process);
	// So that it is not interrupted too.
	task->state = TW_TASK_STEPPING;
	tw_tasks_interrupt(tracer, NULL);
	start_logging(task);
}

// Makes a call that only the recorder has interrupted run again. A handler still comes first.
static void undo_interruption(struct stop *stop)
{
	if (tw_registers_result(&stop->registers) != -EINTR)
		return;
	stop->registers.rax = (uint64_t)TW_RESTART_UNLESS_HANDLED;
	stop->are_changed = true;
}

static void let_go(struct stop *stop)
{
	undo_interruption(stop);
	go(stop, TW_TASK_HELD, PTRACE_DETACH, 0);
	tw_task_remove(stop->task);
}

static bool is_released(const struct tw_task *task)
{
	return !task->process || task->tracer->has_ended;
}

static void resume(struct stop *stop)
{
	struct tw_task *task = stop->task;
	if (!is_released(task)) {
		start_logging(task);
		if (try_translating(stop))
			return;
		drain(task);
		task->step.address = tw_registers_next(&stop->registers);
		task->step.mode = tw_registers_mode(&stop->registers);
		task->has_step = tw_mirror_fetch(&task->process->mirror, task->tid, &task->step);
		check_bounds(task);
	}
	if (!is_released(task) && task->has_step && task->step.insn.is_system_call) {
		go(stop, TW_TASK_CALLING, PTRACE_SYSCALL, 0);
	} else if (!is_released(task)) {
		go(stop, TW_TASK_STEPPING, PTRACE_SINGLESTEP, 0);
	} else if (task->runner.has_signalled) {
		// That signal would stop the program for good. It comes before any instruction.
		task->runner.has_signalled = task->has_step = false;
		go(stop, TW_TASK_STEPPING, PTRACE_SINGLESTEP, 0);
	} else {
		let_go(stop);
	}
}

static bool is_wide_call(const struct tw_task *task)
{
	return task->step.mode == TW_MODE_X86_64 &&
	       (uint16_t)ptrace(PTRACE_PEEKTEXT, task->tid, task->step.address, NULL) == 0x050f;
}

static void handle_call(struct stop *stop)
{
	struct tw_task *task = stop->task;
	if (task->state == TW_TASK_CALLING) {
		retire(stop, true);
		task->call = UINT32_MAX;
		if (is_wide_call(task)) {
			stop->are_changed = tw_call_begin(task, &stop->registers);
			log_event(task, TW_EVENT_SYSTEM_CALL, task->call);
		}
		go(stop, TW_TASK_IN_CALL, PTRACE_SYSCALL, 0);
		return;
	}
	if (task->call != UINT32_MAX && task->process) {
		stop->are_changed = tw_call_end(task, &stop->registers);
		if (task->is_logged)
			tw_thread_log_time(&task->log, tw_log_now(task->tracer->log));
		if (task->call != TW_CALL_SIGRETURN)
			log_event(task, TW_EVENT_SYSTEM_RESULT, stop->registers.rax);
	}
	if (task->process && task->call != TW_CALL_SIGRETURN)
		task->process->mirror.doubts++;
	resume(stop);
}

// A fault names the instruction in the cache.
static void correct_address(const struct stop *stop, siginfo_t *info, uint64_t translated)
{
	int signal = stop->signal;
	if (info->si_code <= 0 || (uintptr_t)info->si_addr != translated ||
	    (signal != SIGILL && signal != SIGFPE && signal != SIGTRAP && signal != SIGSYS))
		return;
	info->si_addr = (void *)(uintptr_t)stop->registers.rip;
	ptrace(PTRACE_SETSIGINFO, stop->task->tid, NULL, info);
}

static void handle_signal(struct stop *stop, enum tw_task_state state, uint64_t stopped_at)
{
	struct tw_task *task = stop->task;
	bool has_stepped = state == TW_TASK_STEPPING;
	bool has_moved = has_stepped && tw_registers_next(&stop->registers) != task->step.address;
	// The common case of a step, which saves a system call.
	siginfo_t info = { .si_signo = SIGTRAP, .si_code = TRAP_TRACE };
	if (stop->signal != SIGTRAP || !has_moved || task->step.insn.kind == TW_INSN_FAR)
		ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info);
	if (tw_is_trap(&info)) {
		task->runner.has_signalled = false;
		resume(stop);
		return;
	}
	if (has_stepped && stop->signal == SIGTRAP && info.si_code == TRAP_TRACE) {
		if (has_moved || !task->step.insn.repeats)
			retire(stop, false);
		resume(stop);
		return;
	}
	if (state == TW_TASK_TRANSLATED)
		correct_address(stop, &info, stopped_at);
	drain(task);
	if (has_moved)
		retire(stop, true);
	if (task->is_logged)
		tw_thread_log_interrupt(&task->log);
	log_event(task, TW_EVENT_SIGNAL, (uint64_t)stop->signal);
	hold(stop, stop->signal);
}

static void handle_pause(struct stop *stop, enum tw_task_state state)
{
	struct tw_task *task = stop->task;
	bool was_group_stopped = task->was_group_stopped;
	if ((task->was_group_stopped = stop->signal != SIGTRAP)) {
		if (is_released(task) && state != TW_TASK_STEPPING && !task->runner.has_signalled)
			let_go(stop);
		else
			go(stop, state == TW_TASK_STEPPING ? state : TW_TASK_HELD, PTRACE_LISTEN,
			   0);
		return;
	}
	// The report of its step may be still to come.
	if (state == TW_TASK_STEPPING) {
		go(stop, state, PTRACE_SINGLESTEP, 0);
		return;
	}
	if (!was_group_stopped)
		undo_interruption(stop);
	resume(stop);
}

void tw_task_handle_stop(struct tw_task *task, int status)
{
	struct stop stop = { task, status >> 16, .signal = WSTOPSIG(status) };
	enum tw_task_state state = task->state;
	if (!tw_registers_get(task->tid, &stop.registers))
		return;
	uint64_t stopped_at = stop.registers.rip;
	if (state == TW_TASK_TRANSLATED) {
		task->state = TW_TASK_HELD;
		if (stop.event == PTRACE_EVENT_EXIT &&
		    tw_registers_result(&stop.registers) == -ENOSYS)
			stop.registers.rax = TW_NO_RESULT;
		stop.are_changed = tw_translator_leave(task->process->translator, &task->runner,
						       &stop.registers);
		if (!stop.are_changed) {
			task->runner.backlog.words = NULL;
			fail_overwritten(task);
			kill(task->pid, SIGKILL);
		}
	}
	if (!stop.event && stop.signal == TW_CALL_STOP) {
		handle_call(&stop);
	} else if (!stop.event) {
		handle_signal(&stop, state, stopped_at);
	} else if (stop.event == PTRACE_EVENT_STOP) {
		handle_pause(&stop, state);
	} else {
		// A thread can be killed between an instruction and the report of it.
		if (state == TW_TASK_STEPPING &&
		    tw_registers_next(&stop.registers) != task->step.address)
			retire(&stop, true);
		if (stop.event == PTRACE_EVENT_EXIT)
			tw_task_log_name(task);
		// The end of a first thread is reported only with that of its process.
		if (stop.event == PTRACE_EVENT_EXIT && task->tracer->options->pid)
			let_go(&stop);
		else
			go(&stop, TW_TASK_IN_CALL, PTRACE_SYSCALL, 0);
	}
}
