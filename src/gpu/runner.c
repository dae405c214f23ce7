// A group's threads take turns, so that one may wait for another.
#include "gpu/runner.h"

#include <fenv.h>

#define TURN_INSTRUCTIONS 4096
#define TURNS_PER_LOOK 256

struct tw_error *tw_gpu_runner_init(struct tw_gpu_runner *runner)
{
	struct tw_gpu_group *group = &runner->group;
	group->observe = runner->settings.observe;
	group->observer = runner->settings.observer;
	TW_NEED(group->shared = malloc(group->launch->shared_bytes + 1));
	TW_NEED(group->threads = aligned_alloc(_Alignof(struct tw_gpu_thread),
					       sizeof *group->threads * group->launch->threads));
	return NULL;
}

void tw_gpu_runner_deinit(struct tw_gpu_runner *runner)
{
	free(runner->group.shared);
	free(runner->group.threads);
}

static struct tw_error *blame(struct tw_gpu_runner *runner, const struct tw_gpu_thread *thread,
			      struct tw_error *error)
{
	runner->blamed = thread;
	const struct tw_gpu_group *group = thread->group;
	char subject[640];
	snprintf(subject, sizeof subject,
		 "group %" PRIu32 ",%" PRIu32 ",%" PRIu32 ", thread %" PRIu32 ", offset 0x%" PRIx64
		 ": `%s`",
		 group->id[0], group->id[1], group->id[2], tw_gpu_slot(thread),
		 thread->next->insn.offset, thread->next->insn.text);
	return tw_error_about(subject, error);
}

static struct tw_error *take_turn(struct tw_gpu_runner *runner, struct tw_gpu_thread *thread)
{
	const struct tw_gpu_settings *settings = &runner->settings;
	if (++runner->turns % TURNS_PER_LOOK == 0 && settings->is_abandoned &&
	    settings->is_abandoned(settings->context))
		return tw_error_new(TW_ERR_CANCELLED, "interrupted");
	uint64_t most = settings->max_instructions;
	uint64_t left = most ? most - runner->instructions : TURN_INSTRUCTIONS;
	if (!left)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "the launch has not ended after %" PRIu64
				    " instructions; raise --max-instructions if it should go on",
				    most);
	thread->is_blocked = false;
	runner->instructions += (settings->run_turn ? settings->run_turn : tw_gpu_thread_run)(
		thread, TW_MIN(left, TURN_INSTRUCTIONS));
	return TW_TAKE(runner->group.error);
}

static void start_group(struct tw_gpu_runner *runner, uint64_t number)
{
	struct tw_gpu_group *group = &runner->group;
	const struct tw_gpu_launch *launch = group->launch;
	group->number = number;
	for (size_t i = 0; i < TW_COUNT(group->id); number /= launch->end_group[i++])
		group->id[i] = (uint32_t)(number % launch->end_group[i]);
	memcpy(group->threads, runner->starts, launch->threads * sizeof *group->threads);
	for (struct tw_gpu_thread *thread = group->threads;
	     thread < group->threads + launch->threads; thread++) {
		thread->group = group;
		tw_gpu_set_word(thread, 1 * 4, group->id[0]);
		tw_gpu_set_word(thread, 6 * 4, group->id[1]);
		tw_gpu_set_word(thread, 7 * 4, group->id[2]);
	}
	memset(group->shared, 0, launch->shared_bytes);
	group->arrivals = group->barriers = 0;
}

static struct tw_error *finish_group(struct tw_gpu_runner *runner)
{
	struct tw_gpu_group *group = &runner->group;
	struct tw_gpu_thread *first = group->threads, *end = first + group->launch->threads;
	for (;;) {
		const struct tw_gpu_thread *alive = NULL;
		uint64_t before = runner->instructions;
		for (struct tw_gpu_thread *thread = first; thread < end; thread++) {
			struct tw_error *error = thread->next ? take_turn(runner, thread) : NULL;
			if (error)
				return blame(runner, thread, error);
			alive = alive || !thread->next ? alive : thread;
		}
		if (!alive)
			return NULL;
		if (runner->instructions == before)
			return blame(
				runner, alive,
				tw_error_new(TW_ERR_FORMAT,
					     "only %" PRIu32 " of the group's %" PRIu32
					     " threads reach this barrier; every work-item must",
					     group->arrivals, group->launch->threads));
	}
}

struct tw_error *tw_gpu_runner_run(struct tw_gpu_runner *runner, uint64_t first_group,
				   uint64_t end_group)
{
	struct tw_error *error = NULL;
	fenv_t callers;
	fegetenv(&callers);
	fesetenv(FE_DFL_ENV);
	for (uint64_t number = first_group; number < end_group && !error; number++) {
		start_group(runner, number);
		error = finish_group(runner);
	}
	fesetenv(&callers);
	return error;
}

struct tw_error *tw_gpu_launch_run(const struct tw_gpu_launch *launch,
				   const struct tw_gpu_settings *settings,
				   struct tw_gpu_memory *memory, uint64_t *instructions)
{
	uint64_t first_group, end_group;
	*instructions = 0;
	TW_TRY(tw_gpu_launch_check(launch, &first_group, &end_group));
	TW_AUTO_FREE struct tw_gpu_thread *starts = NULL;
	TW_TRY(tw_gpu_launch_prepare(launch, memory, &starts));
	TW_CLEANUP(tw_gpu_runner_deinit)
	struct tw_gpu_runner runner = { .group = { launch, memory }, *settings, starts };
	TW_TRY(tw_gpu_runner_init(&runner));
	struct tw_error *error = tw_gpu_runner_share(&runner, first_group, end_group);
	*instructions = runner.instructions;
	return error;
}
