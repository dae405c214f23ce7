// The lives of threads and processes.
#include "record/launch.h"
#include "record/tracer.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#define EXE_PATH_BYTES 64

struct tw_task *tw_task_find(struct tw_tracer *tracer, pid_t tid)
{
	size_t known = tw_map_get(&tracer->indices, (uint64_t)tid, 0);
	if (known && known <= tracer->tasks.count && tracer->tasks.items[known - 1]->tid == tid)
		return tracer->tasks.items[known - 1];
	for (size_t i = 0; i < tracer->tasks.count; i++)
		if (tracer->tasks.items[i]->tid == tid) {
			tw_succeeded(
				tw_map_set(&tracer->indices, (uint64_t)tid, 0, (uint32_t)i + 1));
			return tracer->tasks.items[i];
		}
	return NULL;
}

static const char *exe_path(const struct tw_task *task, char path[EXE_PATH_BYTES])
{
	snprintf(path, EXE_PATH_BYTES, "/proc/%d/exe", task->tid);
	return path;
}

void tw_task_warn(const struct tw_task *task, const char *format, ...)
{
	struct tw_tracer *tracer = task->tracer;
	TW_AUTO_BUFFER struct tw_buffer status = { 0 }, text = { 0 };
	char path[EXE_PATH_BYTES];
	TW_AUTO_FREE char *program = realpath(exe_path(task, path), NULL);
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *rest = tw_format_list(format, arguments);
	va_end(arguments);
	tw_buffer_format(&text, "%s %s",
			 program ? program : tw_status_text(task->tid, "Name:\t", &status),
			 rest ? rest : format);
	tw_buffer_string(&text, "");
	if (text.failed || !tracer->options->warn ||
	    tw_map_get_text(&tracer->warned, (char *)text.data))
		return;
	tw_succeeded(tw_map_set_text(&tracer->warned, (char *)text.data, 1));
	tracer->options->warn(tracer->options->context, (char *)text.data);
}

void tw_task_log_name(struct tw_task *task)
{
	TW_AUTO_BUFFER struct tw_buffer text = { 0 };
	const char *name = task->log.log ? tw_status_text(task->tid, "Name:\t", &text) : "";
	if (*name)
		tw_log_name(task->log.log, task->log.number, name);
}

static void leave_process(struct tw_task *task)
{
	struct tw_process *process = TW_TAKE(task->process);
	if (process && process->translator)
		tw_translator_dismiss(process->translator, &task->runner);
	if (!process || --process->users)
		return;
	if (process->translator)
		tw_translator_deinit(process->translator);
	free(process->translator);
	tw_mirror_deinit(&process->mirror);
	tw_map_deinit(&process->bounds);
	free(process);
}

static struct tw_error *find_bounds(void *context, const char *path,
				    const struct tw_mirrored_region *region)
{
	struct tw_process *process = context;
	return tw_bounds_find(&process->tracer->bounds, path, region, &process->bounds);
}

// Linux gives a traced program no privileges that its tracer lacks.
static bool has_lost_privileges(const struct tw_task *task)
{
	char path[EXE_PATH_BYTES];
	struct stat file;
	return geteuid() && !stat(exe_path(task, path), &file) &&
	       (((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
		((file.st_mode & S_ISGID) && file.st_gid != getegid()) ||
		getxattr(path, "security.capability", NULL, 0) > 0);
}

static struct tw_error *start_process(struct tw_task *task)
{
	struct tw_tracer *tracer = task->tracer;
	struct tw_process *process = task->process = calloc(1, sizeof *process);
	TW_NEED(process);
	process->tracer = tracer;
	process->users = 1;
	if (!tw_succeeded(
		    tw_mirror_init(&process->mirror, tracer->log, &tracer->files, task->tid))) {
		tw_task_warn(
			task,
			"runs unrecorded, since its memory cannot be read; root can record it");
		leave_process(task);
		return NULL;
	}
	process->mirror.on_file = find_bounds;
	process->mirror.file_context = process;
	if (!tracer->translates)
		return NULL;
	TW_NEED(process->translator = calloc(1, sizeof *process->translator));
	process->translator->scan.mirror = &process->mirror;
	process->translator->scan.stops = &process->bounds;
	process->translator->scan.wanted_stops = &tracer->next_bound;
	process->is_translated = true;
	return NULL;
}

void tw_task_restart(struct tw_task *task, bool is_wanted)
{
	leave_process(task);
	if (has_lost_privileges(task))
		tw_task_warn(task, "is set-user-id or the like, and runs without its privileges; "
				   "root, or --engine hardware, can record it with them");
	if (is_wanted)
		tw_log_fail(task->tracer->log, start_process(task));
	if (task->process)
		task->process->was_seen_starting = true;
	tw_task_log_name(task);
}

struct tw_task *tw_task_add(struct tw_tracer *tracer, pid_t tid, const struct tw_task *relative,
			    bool is_wanted)
{
	struct tw_task *task = TW_RESERVE(&tracer->tasks, 1) ? calloc(1, sizeof *task) : NULL;
	if (!task) {
		tw_log_fail(tracer->log, tw_error_no_memory());
		return NULL;
	}
	*task = (struct tw_task){ tracer, tid, .pid = (pid_t)tw_status_number(tid, "Tgid:") };
	TW_EACH (other, &tracer->tasks)
		relative = (*other)->pid == task->pid ? *other : relative;
	tracer->tasks.items[tracer->tasks.count++] = task;
	if (!is_wanted && (!relative || relative->pid != task->pid))
		return task;
	if (relative && (task->process = relative->process))
		task->process->users++;
	else
		tw_log_fail(tracer->log, start_process(task));
	return task;
}

void tw_task_remove(struct tw_task *task)
{
	struct tw_tracer *tracer = task->tracer;
	struct tw_task **slot = tracer->tasks.items;
	while (*slot != task)
		slot++;
	*slot = tracer->tasks.items[--tracer->tasks.count];
	// It went without a stop, so there is no telling how much of its log counts.
	if (task->state == TW_TASK_TRANSLATED) {
		task->process->translator->inside--;
		if (task->is_logged)
			tw_thread_log_lose(&task->log);
	}
	if (task->log.log)
		tw_thread_log_finish(&task->log);
	leave_process(task);
	free(task);
}

// A thread that is stepping is about to stop in any case.
void tw_tasks_interrupt(const struct tw_tracer *tracer, const struct tw_process *process)
{
	TW_EACH (task, &tracer->tasks)
		if (process ? (*task)->process == process && (*task)->state == TW_TASK_TRANSLATED
			    : (*task)->state != TW_TASK_STEPPING)
			ptrace(PTRACE_INTERRUPT, (*task)->tid, NULL, NULL);
}
