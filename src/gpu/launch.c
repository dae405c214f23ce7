// Groups run one after another. A group's threads take turns, so that one may wait for another.
#include "gpu/kernel.h"

#include <fenv.h>

#define TURN_INSTRUCTIONS 4096
#define TURNS_PER_LOOK 1024
#define THREADS_PER_UNIT 7

struct running {
	struct tw_gpu_group group;
	// The threads of the group, and then each as it starts.
	struct tw_gpu_thread *threads;
	uint32_t id[3];
	uint64_t instructions, turns;
};

static void deinit_running(struct running *running)
{
	free(running->group.shared);
	free(running->threads);
}

static struct tw_error *prepare_thread(struct running *running, uint32_t slot)
{
	const struct tw_gpu_launch *launch = running->group.launch;
	struct tw_gpu_thread *thread = &running->threads[launch->threads + slot];
	uint32_t own = launch->own_registers * TW_GEN_REGISTER_BYTES;
	uint32_t common = launch->common_registers * TW_GEN_REGISTER_BYTES;
	uint32_t mask = (uint32_t)tw_low_bits(launch->lanes), unit = slot / THREADS_PER_UNIT;
	mask &= slot + 1 == launch->threads ? launch->last_mask : UINT32_MAX;
	*thread = (struct tw_gpu_thread){ .group = &running->group,
					  .active = mask,
					  .called = mask,
					  .next = running->group.kernel->ops };
	tw_gpu_set_word(thread, 3 * 4, launch->scratch_order);
	tw_gpu_set_word(thread, 4 * 4, launch->binding_table);
	tw_gpu_set_word(thread, 5 * 4,
			(launch->scratch + (slot << 10 << launch->scratch_order)) | slot);
	tw_gpu_set_word(thread, TW_GEN_CONTROL, launch->float_mode);
	tw_gpu_set_word(thread, TW_GEN_STATE,
			slot % THREADS_PER_UNIT | (unit & 3) << 4 | unit >> 2 << 7);
	tw_gpu_set_word(thread, TW_GEN_STATE + 2 * 4, mask);
	uint8_t *payload = thread->registers + TW_GEN_REGISTER_BYTES;
	TW_TRY(tw_gpu_read(running->group.memory, TW_GPU_PROCESS,
			   launch->payload + common + (uint64_t)slot * own, payload, own));
	return tw_gpu_read(running->group.memory, TW_GPU_PROCESS, launch->payload, payload + own,
			   common);
}

static struct tw_error *blame(const struct running *running, const struct tw_gpu_thread *thread,
			      struct tw_error *error)
{
	char subject[640];
	snprintf(subject, sizeof subject,
		 "group %" PRIu32 ",%" PRIu32 ",%" PRIu32 ", thread %td, offset 0x%" PRIx64
		 ": `%s`",
		 running->id[0], running->id[1], running->id[2], thread - running->threads,
		 thread->next->insn.offset, thread->next->insn.text);
	return tw_error_about(subject, error);
}

static struct tw_error *take_turn(struct running *running, struct tw_gpu_thread *thread)
{
	const struct tw_gpu_limits *limits = &running->group.launch->limits;
	if (++running->turns % TURNS_PER_LOOK == 0 && limits->is_abandoned(limits->context))
		return tw_error_new(TW_ERR_CANCELLED, "the program has ended");
	uint64_t most = limits->max_instructions;
	uint64_t left = most ? most - running->instructions : TURN_INSTRUCTIONS;
	if (!left)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "the launch has not ended after %" PRIu64
				    " instructions; raise --max-instructions if it should go on",
				    most);
	thread->is_blocked = false;
	running->instructions += tw_gpu_thread_run(thread, TW_MIN(left, TURN_INSTRUCTIONS));
	return TW_TAKE(running->group.error);
}

static struct tw_error *run_group(struct running *running)
{
	struct tw_gpu_group *group = &running->group;
	struct tw_gpu_thread *first = running->threads, *end = first + group->launch->threads;
	memcpy(first, end, group->launch->threads * sizeof *first);
	for (struct tw_gpu_thread *thread = first; thread < end; thread++) {
		tw_gpu_set_word(thread, 1 * 4, running->id[0]);
		tw_gpu_set_word(thread, 6 * 4, running->id[1]);
		tw_gpu_set_word(thread, 7 * 4, running->id[2]);
	}
	memset(group->shared, 0, group->launch->shared_bytes);
	group->arrivals = group->barriers = 0;
	for (;;) {
		const struct tw_gpu_thread *alive = NULL;
		uint64_t before = running->instructions;
		for (struct tw_gpu_thread *thread = first; thread < end; thread++) {
			struct tw_error *error = thread->next ? take_turn(running, thread) : NULL;
			if (error)
				return blame(running, thread, error);
			alive = alive || !thread->next ? alive : thread;
		}
		if (!alive)
			return NULL;
		if (running->instructions == before)
			return blame(
				running, alive,
				tw_error_new(TW_ERR_FORMAT,
					     "only %" PRIu32 " of the group's %" PRIu32
					     " threads reach this barrier; every work-item must",
					     group->arrivals, group->launch->threads));
	}
}

static struct tw_error *run_groups(struct running *running)
{
	const struct tw_gpu_launch *launch = running->group.launch;
	uint32_t *id = running->id;
	if (!launch->threads || 1 + launch->own_registers + launch->common_registers >
					TW_GEN_ACCUMULATOR / TW_GEN_REGISTER_BYTES)
		return tw_error_new(TW_ERR_FORMAT,
				    "it has no threads, or more payload than they have registers");
	TW_NEED(running->group.shared = malloc(launch->shared_bytes + 1));
	TW_NEED(running->threads = aligned_alloc(_Alignof(struct tw_gpu_thread),
						 sizeof *running->threads * 2 * launch->threads));
	for (uint32_t slot = 0; slot < launch->threads; slot++)
		TW_TRY(prepare_thread(running, slot));
	memcpy(id, launch->first_group, sizeof running->id);
	for (; id[2] < launch->end_group[2]; id[2]++, id[1] = 0)
		for (; id[1] < launch->end_group[1]; id[1]++, id[0] = 0)
			for (; id[0] < launch->end_group[0]; id[0]++)
				TW_TRY(run_group(running));
	return NULL;
}

struct tw_error *tw_gpu_launch_run(const struct tw_gpu_launch *launch,
				   const struct tw_gpu_kernel *kernel, struct tw_gpu_memory *memory,
				   uint64_t *instructions)
{
	TW_CLEANUP(deinit_running)
	struct running running = { .group = { launch, kernel, .memory = memory } };
	fenv_t callers;
	fegetenv(&callers);
	fesetenv(FE_DFL_ENV);
	struct tw_error *error = run_groups(&running);
	fesetenv(&callers);
	*instructions += running.instructions;
	return error;
}
