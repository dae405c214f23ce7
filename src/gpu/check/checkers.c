#include "base/number.h"
#include "gpu/check/check.h"

static const struct {
	const char *name;
	tw_gpu_check_fn *check;
	const char *knobs;
} rows[TW_GPU_CHECKER_COUNT] = {
	[TW_GPU_BOUNDS] = { "bounds", tw_gpu_check_bounds, "none" },
	[TW_GPU_RACES] = { "races", tw_gpu_check_races,
			   "--lockstep (lanes of a thread race only within one instruction), "
			   "--shadow-mib (the most memory to use)" },
	[TW_GPU_UNINIT] = { "uninit", tw_gpu_check_uninit, "none" },
};

const char *tw_gpu_checker_name(size_t index)
{
	return index < TW_COUNT(rows) ? rows[index].name : NULL;
}

static size_t find_row(const char *name)
{
	size_t index = 0;
	while (index < TW_COUNT(rows) && strcmp(rows[index].name, name) != 0)
		index++;
	return index;
}

bool tw_gpu_is_checker(const char *name)
{
	return find_row(name) < TW_COUNT(rows);
}

static struct tw_error *take_knobs(struct tw_gpu_checkers *checkers, size_t row,
				   const struct tw_gpu_tool *tool)
{
	for (size_t i = 0; i < tool->word_count; i++) {
		const char *word = tool->words[i];
		uint64_t mib;
		if (row == TW_GPU_RACES && !strcmp(word, "--lockstep")) {
			checkers->is_lockstep = true;
		} else if (row == TW_GPU_RACES && !strcmp(word, "--shadow-mib")) {
			if (++i == tool->word_count ||
			    !tw_count_parse(tool->words[i], strlen(tool->words[i]), &mib) || !mib)
				return tw_error_new(TW_ERR_USAGE, "%s takes a number above 0",
						    word);
			checkers->most_shadow_bytes = TW_MIN(mib, UINT32_MAX) * TW_MIB;
		} else {
			return tw_error_new(TW_ERR_USAGE, "there is no knob %s; it has %s", word,
					    rows[row].knobs);
		}
	}
	return NULL;
}

struct tw_error *tw_gpu_checkers_add(struct tw_gpu_checkers *checkers,
				     const struct tw_gpu_tool *tool)
{
	size_t row = find_row(tool->name);
	checkers->chosen |= 1u << row;
	return tw_error_about(tool->name, take_knobs(checkers, row, tool));
}

void tw_gpu_checkers_deinit(struct tw_gpu_checkers *checkers)
{
	tw_map_deinit(&checkers->kernel_numbers);
	tw_map_deinit(&checkers->reported);
	free(checkers->partial_reads.items);
	tw_arena_deinit(&checkers->arena);
}

static bool is_on(const struct tw_gpu_check *check, size_t row)
{
	return check->checkers->chosen >> row & 1;
}

// What a thread does once for all its lanes is put down to the first that is active.
static uint64_t lane_of(const struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
			const struct tw_gpu_touch *touch)
{
	if (touch->lane != TW_GPU_NO_LANE && !op->insn.ignores_mask && op->insn.lanes > 1)
		return touch->lane;
	return TW_GPU_FOR_ALL | (thread->active ? (unsigned)__builtin_ctz(thread->active) : 0);
}

static void observe(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
		    const struct tw_gpu_touch *touch)
{
	struct tw_gpu_check *check = thread->group->observer;
	bool is_prefetch = touch->kind == TW_GPU_READS && touch->reply_place == TW_GPU_NO_PLACE;
	if (touch->region > TW_GPU_IN_SHARED || is_prefetch)
		return;
	size_t index = (size_t)(op - check->launch->kernel->ops);
	struct tw_gpu_checked access = {
		thread,
		op,
		touch,
		{ check->group | tw_gpu_slot(thread) << TW_GPU_SLOT_SHIFT |
			  lane_of(thread, op, touch),
		  check->position << TW_GPU_POSITION_SHIFT | index },
		check->partial_reads[index],
		touch->region == TW_GPU_IN_SHARED,
	};
	check->touches++;
	for (size_t row = 0; row < TW_COUNT(rows) && !check->error; row++)
		if (is_on(check, row))
			check->error = rows[row].check(check, &access);
}

static inline void before_step(void *context, const struct tw_gpu_step *step)
{
	((struct tw_gpu_check *)context)->position = step->position;
}

static inline void after_step(void *context, const struct tw_gpu_step *step)
{
	struct tw_gpu_check *check = context;
	if (step->op->kind == TW_GPU_SENDS && is_on(check, TW_GPU_RACES) && !check->error)
		check->error =
			tw_gpu_order_note(&check->order, step->thread, step->op, step->position);
}

static void enter_group(struct tw_gpu_check *check, uint64_t number)
{
	const struct tw_gpu_launch *launch = check->launch;
	uint64_t group = (number + 1) << TW_GPU_GROUP_SHIFT;
	if (check->group == group)
		return;
	check->group = group;
	memset(check->positions, 0, launch->threads * sizeof *check->positions);
	memset(check->written, 0, is_on(check, TW_GPU_UNINIT) ? launch->shared_bytes : 0);
	tw_gpu_order_begin_group(&check->order, launch);
}

static uint64_t run_turn(struct tw_gpu_thread *thread, uint64_t limit)
{
	struct tw_gpu_check *check = thread->group->observer;
	if (check->error) {
		thread->group->error = tw_error_new(TW_ERR_CANCELLED, "a checker has failed");
		return 0;
	}
	enter_group(check, thread->group->number);
	uint64_t *position = &check->positions[tw_gpu_slot(thread)];
	struct tw_gpu_step step = { .thread = thread, .position = *position + 1 };
	uint64_t done = tw_gpu_step_through(&step, limit, before_step, after_step, check);
	*position += done;
	return done;
}

static void deinit_check(struct tw_gpu_check *check)
{
	tw_map_deinit(&check->order.released);
	tw_gpu_shadow_deinit(&check->shadow);
	free(check->written);
	free(check->faults.items);
	tw_map_deinit(&check->fault_numbers);
}

static struct tw_error *init_check(struct tw_gpu_check *check)
{
	struct tw_gpu_checkers *checkers = check->checkers;
	const struct tw_gpu_launch *launch = check->launch;
	uint64_t first_group, end_group;
	TW_TRY(tw_gpu_launch_check(launch, &first_group, &end_group));
	TW_NEED(check->written = calloc(launch->shared_bytes + 1, 1));
	tw_gpu_order_init(&check->order, launch, checkers->is_lockstep);
	// The system would kill the process before it refused memory.
	check->shadow.most_bytes =
		checkers->most_shadow_bytes
			? checkers->most_shadow_bytes
			: (uint64_t)sysconf(_SC_PHYS_PAGES) / 2 * (uint64_t)sysconf(_SC_PAGESIZE);
	uint32_t number = tw_map_get(&checkers->kernel_numbers, (uintptr_t)launch->kernel, 0);
	if (number) {
		check->partial_reads = checkers->partial_reads.items[number - 1];
		return NULL;
	}
	TW_TRY(tw_gpu_find_partial_reads(launch->kernel, &checkers->arena, &check->partial_reads));
	TW_TRY(TW_PUSH(&checkers->partial_reads, check->partial_reads));
	return tw_map_set(&checkers->kernel_numbers, (uintptr_t)launch->kernel, 0,
			  (uint32_t)checkers->partial_reads.count);
}

struct tw_error *tw_gpu_checkers_run(struct tw_gpu_checkers *checkers, const struct tw_tools *tools,
				     const struct tw_gpu_launch *launch,
				     const struct tw_gpu_settings *settings,
				     struct tw_gpu_memory *memory, uint64_t threads_before,
				     uint64_t *instructions)
{
	TW_CLEANUP(deinit_check) struct tw_gpu_check check = { checkers, .launch = launch };
	struct tw_gpu_settings own = *settings;
	own.jobs = 1;
	own.run_turn = run_turn;
	own.observe = observe;
	own.observer = &check;
	TW_TRY(init_check(&check));
	struct tw_error *error = tools->loaded.count
					 ? tw_tools_run(tools, launch, &own, memory, instructions)
					 : tw_gpu_launch_run(launch, &own, memory, instructions);
	tw_error_keep_first(&check.error, error);
	tw_error_keep_first(&check.error, tw_gpu_report_faults(&check, memory, threads_before));
	return check.error;
}
