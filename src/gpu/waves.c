// Work-groups on all processors, with the outcome of running them in order.
//
// A wave is a few tasks, each some neighbouring groups, that run at once on drafts of the memory.
// The drafts are then kept in order, up to the first that failed or read what an earlier one wrote.
// That task runs again, on the memory itself.
#include "base/workers.h"
#include "gpu/draft.h"
#include "gpu/runner.h"

#define TASKS_PER_JOB 8
// A task's size bounds its draft. Less work than the least is not worth starting a thread for.
#define TASK_INSTRUCTIONS (256 * 1024)
#define LEAST_INSTRUCTIONS (32 * 1024)

struct task {
	struct wave *wave;
	uint64_t first_group, end_group, instructions;
	struct tw_gpu_draft draft;
	bool has_ended, has_failed;
};

struct wave {
	struct tw_gpu_runner *runner;
	// Guards the memory's tables, the ends of tasks, and the caller's `is_abandoned`.
	pthread_mutex_t lock;
	struct task *tasks;
	size_t count;
	bool is_abandoned;
};

static void deinit_wave(struct wave *wave)
{
	for (size_t i = 0; wave->tasks && i < wave->count; i++)
		tw_gpu_draft_deinit(&wave->tasks[i].draft);
	free(wave->tasks);
}

// A task may be waiting for what an earlier one wrote, which it will never see.
static bool is_in_vain(void *context)
{
	const struct task *task = context;
	struct wave *wave = task->wave;
	const struct tw_gpu_settings *settings = &wave->runner->settings;
	pthread_mutex_lock(&wave->lock);
	wave->is_abandoned |= settings->is_abandoned && settings->is_abandoned(settings->context);
	bool is_vain = wave->is_abandoned;
	for (const struct task *earlier = wave->tasks; earlier < task && !is_vain; earlier++)
		is_vain =
			earlier->has_ended &&
			(earlier->has_failed || tw_gpu_draft_missed(&task->draft, &earlier->draft));
	pthread_mutex_unlock(&wave->lock);
	return is_vain;
}

static struct tw_error *run_task(void *context, unsigned worker, size_t index)
{
	(void)worker;
	struct wave *wave = context;
	struct task *task = &wave->tasks[index];
	const struct tw_gpu_runner *own = wave->runner;
	TW_CLEANUP(tw_gpu_runner_deinit)
	struct tw_gpu_runner runner = {
		.group = { own->group.launch, &task->draft.view },
		.settings = { own->settings.max_instructions, 1, is_in_vain, task },
		.starts = own->starts,
		.instructions = own->instructions,
	};
	bool has_failed =
		is_in_vain(task) || !tw_succeeded(tw_gpu_runner_init(&runner)) ||
		!tw_succeeded(tw_gpu_runner_run(&runner, task->first_group, task->end_group));
	task->instructions = runner.instructions - own->instructions;
	pthread_mutex_lock(&wave->lock);
	task->has_failed = has_failed;
	task->has_ended = true;
	pthread_mutex_unlock(&wave->lock);
	return NULL;
}

static struct tw_error *keep_tasks(struct wave *wave, size_t *kept)
{
	struct tw_gpu_runner *runner = wave->runner;
	uint64_t most = runner->settings.max_instructions;
	TW_CLEANUP(tw_gpu_draft_deinit) struct tw_gpu_draft all = { 0 };
	for (*kept = 0; *kept < wave->count; ++*kept) {
		const struct task *task = &wave->tasks[*kept];
		if (task->has_failed || tw_gpu_draft_missed(&task->draft, &all) ||
		    (most && task->instructions > most - runner->instructions))
			break;
		TW_TRY(tw_gpu_draft_keep(&task->draft, &all));
		runner->instructions += task->instructions;
	}
	return NULL;
}

// Advances `next`, and says whether most of the wave was of use.
static struct tw_error *run_wave(struct tw_gpu_runner *runner, unsigned jobs, uint64_t task_groups,
				 uint64_t *next, uint64_t end, bool *has_paid)
{
	TW_CLEANUP(deinit_wave) struct wave wave = { runner, .lock = PTHREAD_MUTEX_INITIALIZER };
	wave.count = TW_MIN((end - *next - 1) / task_groups + 1, TASKS_PER_JOB * jobs);
	TW_NEED(wave.tasks = calloc(wave.count, sizeof *wave.tasks));
	for (struct task *task = wave.tasks; task < wave.tasks + wave.count; task++) {
		task->wave = &wave;
		task->first_group = task == wave.tasks ? *next : task[-1].end_group;
		task->end_group = task->first_group + TW_MIN(task_groups, end - task->first_group);
		tw_gpu_draft_init(&task->draft, runner->group.memory, &wave.lock);
	}
	TW_TRY(tw_work_run(&(struct tw_work){ wave.count, tw_worker_count(jobs, wave.count),
					      run_task, .context = &wave }));
	size_t kept;
	TW_TRY(keep_tasks(&wave, &kept));
	if (wave.is_abandoned)
		return tw_error_new(TW_ERR_CANCELLED, "interrupted");
	const struct task *last = &wave.tasks[TW_MIN(kept, wave.count - 1)];
	*next = last->end_group;
	*has_paid = 2 * kept > wave.count;
	return kept == wave.count ? NULL
				  : tw_gpu_runner_run(runner, last->first_group, last->end_group);
}

struct tw_error *tw_gpu_runner_share(struct tw_gpu_runner *runner, uint64_t first_group,
				     uint64_t end_group)
{
	unsigned jobs = tw_worker_count(runner->settings.jobs, end_group - first_group);
	uint64_t next = first_group;
	for (bool pays = jobs > 1; pays && next + 1 < end_group;) {
		uint64_t each =
			next > first_group ? runner->instructions / (next - first_group) : 0;
		if (!each) {
			TW_TRY(tw_gpu_runner_run(runner, next, next + 1));
			next++;
			continue;
		}
		uint64_t left = end_group - next, even = (left - 1) / (TASKS_PER_JOB * jobs) + 1;
		if (left < LEAST_INSTRUCTIONS / each)
			break;
		TW_TRY(run_wave(runner, jobs, TW_MIN(TASK_INSTRUCTIONS / each + 1, even), &next,
				end_group, &pays));
	}
	return tw_gpu_runner_run(runner, next, end_group);
}
