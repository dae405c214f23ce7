#include "gpu/rerun.h"

#include <fenv.h>

#define MOST_CHECKPOINTS 128
#define LEAST_SPACING (16 * 1024)

static void leave_group(struct tw_gpu_rerun *rerun)
{
	while (rerun->checkpoints.count)
		free(rerun->checkpoints.items[--rerun->checkpoints.count].state);
	for (size_t slot = 0; slot < TW_COUNT(rerun->own_turns); slot++)
		rerun->own_turns[slot].count = 0;
	rerun->turns.count = rerun->clock = 0;
	tw_gpu_pages_settle(&rerun->pages);
	rerun->in = NULL;
}

void tw_gpu_rerun_deinit(struct tw_gpu_rerun *rerun)
{
	leave_group(rerun);
	for (size_t slot = 0; slot < TW_COUNT(rerun->own_turns); slot++)
		free(rerun->own_turns[slot].items);
	free(rerun->turns.items);
	free(rerun->checkpoints.items);
	free(rerun->starts);
	tw_gpu_runner_deinit(&rerun->runner);
	tw_gpu_pages_deinit(&rerun->pages);
	tw_gpu_kernels_deinit(&rerun->decoded);
}

static bool is_stopped(void *context)
{
	const struct tw_gpu_rerun *rerun = context;
	return rerun->is_stopped && *rerun->is_stopped;
}

static struct tw_error *save(struct tw_gpu_rerun *rerun)
{
	const struct tw_gpu_group *group = &rerun->runner.group;
	size_t size = rerun->launch.threads * sizeof *group->threads;
	TW_TRY(tw_gpu_pages_save(&rerun->pages, rerun->checkpoints.count));
	TW_NEED(TW_RESERVE(&rerun->checkpoints, 1));
	uint8_t *state = malloc(size + rerun->launch.shared_bytes);
	TW_NEED(state);
	memcpy(mempcpy(state, group->threads, size), group->shared, rerun->launch.shared_bytes);
	rerun->checkpoints.items[rerun->checkpoints.count++] =
		(struct tw_gpu_checkpoint){ rerun->clock, group->arrivals, group->barriers, state };
	return NULL;
}

static void restore(struct tw_gpu_rerun *rerun, size_t number)
{
	const struct tw_gpu_checkpoint *checkpoint = &rerun->checkpoints.items[number];
	struct tw_gpu_group *group = &rerun->runner.group;
	size_t size = rerun->launch.threads * sizeof *group->threads;
	tw_gpu_pages_restore(&rerun->pages, number);
	memcpy(group->threads, checkpoint->state, size);
	memcpy(group->shared, checkpoint->state + size, rerun->launch.shared_bytes);
	group->arrivals = checkpoint->arrivals;
	group->barriers = checkpoint->barriers;
	rerun->clock = checkpoint->clock;
}

static struct tw_error *add_turn(struct tw_gpu_rerun *rerun, uint32_t slot, uint32_t count)
{
	struct tw_gpu_turn turn = { rerun->clock, tw_gpu_rerun_count_by(rerun, slot, rerun->clock),
				    slot, count };
	rerun->clock += count;
	TW_TRY(TW_PUSH(&rerun->turns, turn));
	return TW_PUSH(&rerun->own_turns[slot], turn);
}

static uint64_t record_turn(struct tw_gpu_thread *thread, uint64_t limit)
{
	struct tw_gpu_rerun *rerun = thread->group->observer;
	struct tw_error **error = &thread->group->error;
	if ((!rerun->checkpoints.count ||
	     rerun->clock - rerun->checkpoints.items[rerun->checkpoints.count - 1].clock >=
		     rerun->spacing) &&
	    (*error = save(rerun)))
		return 0;
	uint64_t done = tw_gpu_thread_run(thread, limit);
	uint64_t count = done + tw_gpu_has_failed(thread);
	if (count)
		tw_error_keep_first(error, add_turn(rerun, tw_gpu_slot(thread), (uint32_t)count));
	return done;
}

static struct tw_error *prepare_launch(struct tw_gpu_rerun *rerun, const struct tw_gpu_surveyed *in,
				       size_t cell)
{
	tw_gpu_runner_deinit(&rerun->runner);
	free(TW_TAKE(rerun->starts));
	rerun->launch = in->launch;
	rerun->runner =
		(struct tw_gpu_runner){ .group = { &rerun->launch, &rerun->pages.view },
					{ .is_abandoned = is_stopped, rerun, .observer = rerun } };
	TW_TRY(tw_gpu_kernels_get(&rerun->decoded, in->launch.model->platform, in->kernel->code,
				  &rerun->launch.kernel));
	TW_TRY(tw_gpu_pages_aim(&rerun->pages, in, cell));
	TW_TRY(tw_gpu_launch_prepare(&rerun->launch, &rerun->pages.view, &rerun->starts));
	rerun->runner.starts = rerun->starts;
	return tw_gpu_runner_init(&rerun->runner);
}

static struct tw_error *run_groups(struct tw_gpu_rerun *rerun, uint64_t first, uint64_t end,
				   uint64_t most, bool records)
{
	rerun->runner.instructions = 0;
	rerun->runner.settings.max_instructions = TW_MAX(most, 1);
	rerun->runner.settings.run_turn = records ? record_turn : NULL;
	return tw_gpu_runner_run(&rerun->runner, first, end);
}

// The last group of a launch that went wrong goes wrong again.
static struct tw_error *record_group(struct tw_gpu_rerun *rerun, struct tw_gpu_seat seat)
{
	uint64_t total = 0;
	for (seat.slot = 0; seat.slot < rerun->launch.threads; seat.slot++)
		total += tw_gpu_seat_stint(seat)->instructions;
	rerun->spacing = TW_MAX(total / MOST_CHECKPOINTS, LEAST_SPACING);
	// A launch that was stopped between two groups has run nothing of the second.
	struct tw_error *error =
		total ? run_groups(rerun, seat.group, seat.group + 1, total, true) : NULL;
	if (error &&
	    (tw_error_code(error) == TW_ERR_CANCELLED || tw_error_code(error) == TW_ERR_NO_MEMORY))
		return error;
	tw_error_free(error);
	rerun->end_clock = rerun->clock;
	for (seat.slot = 0; seat.slot < rerun->launch.threads; seat.slot++)
		if (tw_gpu_rerun_count_by(rerun, seat.slot, rerun->clock) !=
		    tw_gpu_seat_stint(seat)->instructions)
			return tw_error_new(TW_ERR_FORMAT, "the launch no longer runs as it did "
							   "when it was indexed; pass --no-cache");
	return save(rerun);
}

struct tw_error *tw_gpu_rerun_enter(struct tw_gpu_rerun *rerun, const struct tw_gpu_surveyed *in,
				    uint64_t group)
{
	if (rerun->in == in && rerun->group == group)
		return NULL;
	size_t cell = tw_gpu_cell_of(in, group);
	uint64_t next = in->cells.items[cell].first_group;
	bool goes_on = rerun->in == in && rerun->group < group && rerun->group + 1 >= next;
	leave_group(rerun);
	if (goes_on)
		next = rerun->group + 1;
	else
		TW_TRY(prepare_launch(rerun, in, cell));
	TW_TRY(run_groups(rerun, next, group, in->instructions, false));
	TW_TRY(record_group(rerun, (struct tw_gpu_seat){ in, group, 0 }));
	rerun->in = in;
	rerun->group = group;
	return NULL;
}

uint64_t tw_gpu_rerun_clock_of(const struct tw_gpu_rerun *rerun, uint32_t slot, uint64_t position)
{
	size_t rank = TW_RANK(&rerun->own_turns[slot], position, position - 1);
	const struct tw_gpu_turn *turn = rank ? &rerun->own_turns[slot].items[rank - 1] : NULL;
	return turn ? turn->clock + TW_MIN(position - 1 - turn->position, turn->count) : 0;
}

uint64_t tw_gpu_rerun_count_by(const struct tw_gpu_rerun *rerun, uint32_t slot, uint64_t clock)
{
	size_t rank = TW_RANK(&rerun->own_turns[slot], clock, clock);
	const struct tw_gpu_turn *turn = rank ? &rerun->own_turns[slot].items[rank - 1] : NULL;
	return turn ? turn->position + TW_MIN(clock - turn->clock, turn->count) : 0;
}

uint64_t tw_gpu_rerun_checkpoint_by(const struct tw_gpu_rerun *rerun, uint64_t clock)
{
	return rerun->checkpoints.items[TW_RANK(&rerun->checkpoints, clock, clock) - 1].clock;
}

static void show_touch(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
		       const struct tw_gpu_touch *touch)
{
	struct tw_gpu_onlooker *onlooker =
		((struct tw_gpu_rerun *)thread->group->observer)->onlooker;
	(void)op;
	onlooker->touch(onlooker, touch);
}

static void show_before(void *context, const struct tw_gpu_step *step)
{
	struct tw_gpu_onlooker *onlooker = context;
	(void)step;
	if (onlooker->before)
		onlooker->before(onlooker);
}

static void show_after(void *context, const struct tw_gpu_step *step)
{
	struct tw_gpu_onlooker *onlooker = context;
	(void)step;
	if (onlooker->after)
		onlooker->after(onlooker);
	onlooker->clock++;
}

static struct tw_error *take_turn(struct tw_gpu_rerun *rerun, const struct tw_gpu_turn *turn,
				  uint64_t to, struct tw_gpu_onlooker *onlooker)
{
	struct tw_gpu_group *group = &rerun->runner.group;
	struct tw_gpu_thread *thread = &group->threads[turn->slot];
	uint64_t count = TW_MIN(turn->clock + turn->count, to) - rerun->clock;
	thread->is_blocked = false;
	if (onlooker && (onlooker->slot == turn->slot || onlooker->slot == TW_GPU_ANY_SLOT)) {
		onlooker->step =
			(struct tw_gpu_step){ thread, .position = turn->position + rerun->clock -
								  turn->clock + 1 };
		onlooker->clock = rerun->clock;
		rerun->onlooker = onlooker;
		group->observe = onlooker->touch ? show_touch : NULL;
		tw_gpu_step_through(&onlooker->step, count, show_before, show_after, onlooker);
		group->observe = NULL;
	} else if (thread->next) {
		tw_gpu_thread_run(thread, count);
	}
	rerun->clock += count;
	if (group->error && rerun->clock == rerun->end_clock)
		tw_error_free(TW_TAKE(group->error));
	return TW_TAKE(group->error);
}

static struct tw_error *advance(struct tw_gpu_rerun *rerun, uint64_t to,
				struct tw_gpu_onlooker *onlooker)
{
	struct tw_error *error = NULL;
	fenv_t callers;
	fegetenv(&callers);
	fesetenv(FE_DFL_ENV);
	for (size_t next = TW_RANK(&rerun->turns, clock, rerun->clock) - 1;
	     !error && rerun->clock < to && !(onlooker && onlooker->is_done); next++)
		error = is_stopped(rerun)
				? tw_error_new(TW_ERR_CANCELLED, "stopped")
				: take_turn(rerun, &rerun->turns.items[next], to, onlooker);
	fesetenv(&callers);
	if (error)
		restore(rerun, 0);
	return error;
}

struct tw_error *tw_gpu_rerun_seek(struct tw_gpu_rerun *rerun, uint64_t clock)
{
	clock = TW_MIN(clock, rerun->end_clock);
	size_t number = TW_RANK(&rerun->checkpoints, clock, clock) - 1;
	if (rerun->clock > clock || rerun->clock < rerun->checkpoints.items[number].clock)
		restore(rerun, number);
	return advance(rerun, clock, NULL);
}

struct tw_error *tw_gpu_rerun_show(struct tw_gpu_rerun *rerun, uint64_t from, uint64_t to,
				   struct tw_gpu_onlooker *onlooker)
{
	TW_TRY(tw_gpu_rerun_seek(rerun, from));
	return advance(rerun, TW_MIN(to, rerun->end_clock), onlooker);
}

// Channels that wait for the next instruction are as good as enabled.
static void read_registers(const struct tw_gpu_thread *given, struct tw_gpu_span span,
			   uint8_t *bytes)
{
	if (span.address + span.size_bytes <= TW_GEN_ENABLES) {
		memcpy(bytes, given->registers + span.address, span.size_bytes);
		return;
	}
	struct tw_gpu_thread thread = *given;
	if (thread.next)
		tw_gpu_wake_here(&thread, thread.next);
	tw_gpu_set_word(&thread, TW_GEN_ENABLES, thread.active);
	memcpy(bytes, thread.registers + span.address, span.size_bytes);
}

struct tw_error *tw_gpu_rerun_read(struct tw_gpu_rerun *rerun, struct tw_gpu_span span,
				   uint8_t *bytes, bool *is_known)
{
	const struct tw_gpu_group *group = &rerun->runner.group;
	uint64_t extent =
		span.space == TW_GPU_OF_SHARED ? rerun->launch.shared_bytes : TW_GEN_ALL_BYTES;
	for (struct tw_gpu_span part = span;
	     (part.size_bytes = span.address + span.size_bytes - part.address);
	     part.address += part.size_bytes) {
		uint8_t *to = bytes + (part.address - span.address);
		bool has_bytes = part.address < extent;
		if (span.space == TW_GPU_OF_MEMORY) {
			part.size_bytes = TW_MIN(part.size_bytes,
						 TW_PAGE_BYTES - part.address % TW_PAGE_BYTES);
			struct tw_error *error = tw_gpu_read(group->memory, TW_GPU_PROCESS,
							     part.address, to, part.size_bytes);
			if (error && tw_error_code(error) != TW_ERR_NOT_FOUND)
				return error;
			has_bytes = tw_succeeded(error);
		} else if (has_bytes) {
			part.size_bytes = TW_MIN(part.size_bytes, extent - part.address);
			if (span.space == TW_GPU_OF_SHARED)
				memcpy(to, group->shared + part.address, part.size_bytes);
			else
				read_registers(&group->threads[span.slot], part, to);
		}
		if (!has_bytes)
			memset(to, 0, part.size_bytes);
		if (is_known)
			memset(is_known + (to - bytes), has_bytes, part.size_bytes);
	}
	return NULL;
}

struct tw_error *tw_gpu_rerun_go(struct tw_gpu_rerun *rerun, struct tw_gpu_seat seat,
				 uint64_t clock)
{
	TW_TRY(tw_gpu_rerun_enter(rerun, seat.in, seat.group));
	return tw_gpu_rerun_seek(rerun, clock);
}
