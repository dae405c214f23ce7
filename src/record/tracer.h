// The threads and processes under ptrace, for the engines that step and translate.
#ifndef TW_RECORD_TRACER_H
#define TW_RECORD_TRACER_H

#include "record/bounds.h"
#include "record/translate/translator.h"
#include <tracewalk/record.h>

// One address space.
struct tw_process {
	struct tw_tracer *tracer;
	struct tw_mirror mirror;
	unsigned users;
	// NULL if it has never been translated.
	struct tw_translator *translator;
	bool is_translated;
	// Whether it was traced when its program began.
	bool was_seen_starting;
	// Addresses, each with any of enum tw_bound.
	struct tw_map bounds;
};

// How a thread was last let go. In all but the last, its registers are its own.
enum tw_task_state {
	// It will stop before it has run anything.
	TW_TASK_HELD,
	TW_TASK_STEPPING,
	// On its way to a system call, and in it.
	TW_TASK_CALLING,
	TW_TASK_IN_CALL,
	TW_TASK_TRANSLATED,
};

struct tw_task {
	struct tw_tracer *tracer;
	pid_t tid, pid;
	// NULL if it is to run unrecorded.
	struct tw_process *process;
	enum tw_task_state state;
	// Whether the recording has started, as far as this thread knows.
	bool is_logged;
	bool was_group_stopped;
	struct tw_thread_log log;
	// What it was let go to run, if `has_step`.
	struct tw_log_step step;
	bool has_step;
	// The 64-bit system call that it is in, and the error that it gets in place of running.
	uint32_t call;
	int refusal;
	bool is_cloning;
	uint64_t clone_flags;
	struct tw_runner runner;
};

struct tw_tracer {
	struct tw_log *log;
	const struct tw_record_options *options;
	bool translates;
	// One of enum tw_bound.
	unsigned next_bound;
	// Each thread is then let go as it stops.
	bool has_ended;
	struct tw_mirrored_files files;
	struct tw_bounds bounds;
	TW_VEC(struct tw_task *) tasks;
	// One more than a task's index, by its tid. It may be out of date.
	struct tw_map indices;
	// The warnings that have been given.
	struct tw_map warned;
};

// NULL if there is none.
struct tw_task *tw_task_find(struct tw_tracer *tracer, pid_t tid);
// It shares the memory of `relative`, if that is not NULL. Failures go to the log, and give NULL.
struct tw_task *tw_task_add(struct tw_tracer *tracer, pid_t tid, const struct tw_task *relative,
			    bool is_wanted);
// It has become another program.
void tw_task_restart(struct tw_task *task, bool is_wanted);
void tw_task_log_name(struct tw_task *task);
void tw_task_remove(struct tw_task *task);
// The text follows the program's name. Each is given once.
TW_PRINTF(2, 3) void tw_task_warn(const struct tw_task *task, const char *format, ...);
// Makes them stop soon: those of one process, or with NULL all.
void tw_tasks_interrupt(const struct tw_tracer *tracer, const struct tw_process *process);

// Logs what the thread did before it stopped, and lets it go. It may be removed.
void tw_task_handle_stop(struct tw_task *task, int status);

#endif
