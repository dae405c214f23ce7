// The engines that use ptrace: waiting for threads, and knowing whose they are.
#include "record/tracer.h"

#include "base/spawn.h"
#include "record/engine.h"
#include "record/launch.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <sys/wait.h>

// The most threads that are asked by name for each report.
#define MOST_POLLED 16

struct report {
	pid_t tid;
	int status;
};

struct run {
	struct tw_tracer tracer;
	// New threads that have stopped before their parents could say whose memory they have.
	TW_VEC(struct report) early;
	// Counts round the tasks.
	size_t turn;
};

static void deinit_run(struct run *run)
{
	struct tw_tracer *tracer = &run->tracer;
	while (tracer->tasks.count)
		tw_task_remove(tracer->tasks.items[0]);
	free(tracer->tasks.items);
	free(run->early.items);
	tw_map_deinit(&tracer->indices);
	tw_map_deinit(&tracer->warned);
	tw_bounds_deinit(&tracer->bounds);
	tw_mirrored_files_deinit(&tracer->files);
}

static pid_t event_message(pid_t tid)
{
	unsigned long message = 0;
	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
	return (pid_t)message;
}

// The thread that execs takes the id of its process's first thread, which is gone.
static void adopt_id(struct tw_tracer *tracer, pid_t pid)
{
	struct tw_task *task = tw_task_find(tracer, event_message(pid)),
		       *first = tw_task_find(tracer, pid);
	if (task && first && first != task)
		tw_task_remove(first);
	if (task)
		task->tid = pid;
}

static struct tw_task *add_child(struct tw_tracer *tracer, pid_t tid,
				 const struct tw_task *relative)
{
	return tw_task_add(tracer, tid, relative,
			   !tracer->has_ended && !(tracer->options->flags & TW_RECORD_NO_CHILDREN));
}

static bool is_any_cloning(const struct tw_tracer *tracer)
{
	TW_EACH (task, &tracer->tasks)
		if ((*task)->is_cloning)
			return true;
	return false;
}

static void handle_stop(struct run *run, struct report report)
{
	struct tw_tracer *tracer = &run->tracer;
	int event = report.status >> 16;
	if (event == PTRACE_EVENT_EXEC)
		adopt_id(tracer, report.tid);
	struct tw_task *task = tw_task_find(tracer, report.tid);
	if (!task && is_any_cloning(tracer) && tw_succeeded(TW_PUSH(&run->early, report)))
		return;
	if (!task && !(task = add_child(tracer, report.tid, NULL))) {
		ptrace(PTRACE_DETACH, report.tid, NULL, NULL);
		return;
	}
	if (event == PTRACE_EVENT_EXEC)
		tw_task_restart(task, !(tracer->options->flags & TW_RECORD_NO_EXEC));
	if (task->is_cloning && event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE) {
		pid_t child = event_message(task->tid);
		task->is_cloning = false;
		if (child && !tw_task_find(tracer, child))
			add_child(tracer, child, task->clone_flags & CLONE_VM ? task : NULL);
	}
	tw_task_handle_stop(task, report.status);
}

static void handle_early(struct run *run)
{
	for (size_t i = run->early.count; i--;) {
		struct report report = run->early.items[i];
		if (is_any_cloning(&run->tracer) && !tw_task_find(&run->tracer, report.tid))
			continue;
		run->early.items[i] = run->early.items[--run->early.count];
		handle_stop(run, report);
	}
}

// Linux looks at the threads in a fixed order, so a few busy ones would keep the rest waiting for
// ever. Each is therefore asked in its turn. The tid is -1 on failure.
static struct report next_report(struct run *run)
{
	const int flags = __WALL | __WNOTHREAD;
	size_t count = run->tracer.tasks.count;
	struct report report = { 0 };
	for (size_t i = 0; count > 1 && i < count && i < MOST_POLLED && report.tid <= 0; i++)
		report.tid = waitpid(run->tracer.tasks.items[run->turn++ % count]->tid,
				     &report.status, flags | WNOHANG);
	if (report.tid <= 0)
		report.tid = waitpid(-1, &report.status, flags);
	return report;
}

// A new process may report only after its parent has ended, so this waits until none is left.
static void follow(struct run *run, pid_t first, struct tw_record_result *out)
{
	struct tw_tracer *tracer = &run->tracer;
	const struct tw_record_options *options = tracer->options;
	while (!options->pid || tracer->tasks.count || run->early.count) {
		// With nothing more to record, the program may as well run at its own speed.
		if (!tracer->has_ended &&
		    (tracer->log->failure || (options->pid && options->should_stop &&
					      options->should_stop(options->context)))) {
			tracer->has_ended = true;
			tw_tasks_interrupt(tracer, NULL);
		}
		struct report report = next_report(run);
		if (report.tid < 0) {
			if (errno != EINTR)
				break;
		} else if (WIFSTOPPED(report.status)) {
			handle_stop(run, report);
		} else {
			struct tw_task *task = tw_task_find(tracer, report.tid);
			if (task)
				tw_task_remove(task);
			if (report.tid == first && !options->pid)
				out->status = tw_exit_status(report.status);
		}
		handle_early(run);
	}
}

// Threads that those already attached make are traced by themselves.
static struct tw_error *attach(struct tw_tracer *tracer, pid_t pid)
{
	char path[64];
	snprintf(path, sizeof path, "/proc/%d/task", pid);
	int reason = ESRCH;
	for (size_t before = SIZE_MAX; before != tracer->tasks.count;) {
		DIR *folder = opendir(path);
		before = tracer->tasks.count;
		for (const struct dirent *entry; folder && (entry = readdir(folder));) {
			pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
			if (!tid || tw_task_find(tracer, tid))
				continue;
			if (tw_attach_traced(tid))
				tw_task_add(tracer, tid, NULL, true);
			else
				reason = errno;
		}
		if (folder)
			closedir(folder);
	}
	errno = reason;
	return tracer->tasks.count
		       ? NULL
		       : tw_error_errno("cannot attach to process %d%s", pid,
					reason == EPERM
						? " (it must be yours and not yet traced, and "
						  "kernel.yama.ptrace_scope must be 0)"
						: "");
}

static struct tw_error *launch(struct tw_tracer *tracer, char *const argv[], pid_t *first)
{
	TW_TRY(tw_launch_traced(argv, first));
	if (tracer->options->started)
		tracer->options->started(tracer->options->started_context, *first);
	struct tw_task *task = tw_task_add(tracer, *first, NULL, false);
	if (task) {
		tw_task_restart(task, true);
		task->state = TW_TASK_IN_CALL;
		task->call = UINT32_MAX;
	}
	ptrace(task ? PTRACE_SYSCALL : PTRACE_DETACH, *first, NULL, NULL);
	return NULL;
}

static struct tw_error *check_bounds(const struct tw_tracer *tracer)
{
	const struct tw_record_options *options = tracer->options;
	if (tracer->next_bound == TW_BOUND_START)
		return tw_error_new(
			TW_ERR_USAGE, "nothing was recorded, since --start-at %s %s",
			options->start_at,
			tracer->bounds.found & TW_BOUND_START
				? "was never entered"
				: "is no function of the code that ran; it must have a symbol");
	if (options->stop_at && !(tracer->bounds.found & TW_BOUND_STOP) && options->warn)
		options->warn(options->context, "--stop-at names no function of the code that ran");
	return NULL;
}

static struct tw_error *trace(struct tw_log *log, char *const argv[],
			      const struct tw_record_options *options, bool translates,
			      struct tw_record_result *out)
{
	TW_CLEANUP(deinit_run)
	struct run run = { .tracer = { log, options, translates,
				       .next_bound =
					       options->start_at ? TW_BOUND_START : TW_BOUND_STOP,
				       .bounds.names = { options->start_at, options->stop_at } } };
	pid_t first = (pid_t)options->pid;
	TW_TRY(first ? attach(&run.tracer, first) : launch(&run.tracer, argv, &first));
	follow(&run, first, out);
	return check_bounds(&run.tracer);
}

static struct tw_error *step(struct tw_log *log, char *const argv[],
			     const struct tw_record_options *options, struct tw_record_result *out)
{
	return trace(log, argv, options, false, out);
}

static struct tw_error *translate(struct tw_log *log, char *const argv[],
				  const struct tw_record_options *options,
				  struct tw_record_result *out)
{
	tw_log_use_tsc(log);
	return trace(log, argv, options, true, out);
}

const struct tw_engine tw_engine_step = {
	.name = "step", .attaches = true, .has_bounds = true, .run = step
};
const struct tw_engine tw_engine_translate = { .name = "translate",
					       .has_bounds = true,
					       .run = translate };
