// A launch under tools. Only an operation that has callbacks gets another handler.
#include "gpu/gtreplay/handles.h"

#include <fenv.h>

struct turn {
	struct tw_gpu_thread *thread;
	uint64_t limit, done;
};

// What runs a turn within the guard. A turn is given nothing that leads to the tools.
static _Thread_local uint64_t (*run_unguarded)(struct tw_gpu_thread *thread, uint64_t limit);

static void deinit_launch(struct tw_tool_launch *launch)
{
	for (struct tw_tool_insn *insn = launch->insns; insn && insn->op; insn++) {
		insn->op->run = insn->run;
		insn->op->watched = NULL;
		free(insn->before.items);
		free(insn->after.items);
	}
	free(launch->insns);
	free(launch->blocks);
	free(launch->data);
}

// A tool's own arithmetic rounds to nearest, whatever the kernel has chosen.
static inline void call_all(const tw_tool_callbacks *callbacks, struct tw_tool_state *state)
{
	struct tw_gpu_thread *thread = state->thread;
	bool rounds = thread->registers[TW_GEN_CONTROL] >> TW_GPU_ROUNDING_SHIFT & 3;
	if (TW_UNLIKELY(rounds))
		fesetround(FE_TONEAREST);
	TW_EACH (callback, callbacks) {
		state->tool = callback->tool;
		callback->call(0, tw_gpu_slot(thread), state->insn, state, callback->argument);
	}
	if (TW_UNLIKELY(rounds))
		tw_gpu_adopt_rounding(thread);
}

static const struct tw_gpu_op *run_watched(struct tw_gpu_thread *thread, const struct tw_gpu_op *op)
{
	struct tw_tool_insn *insn = op->watched;
	struct tw_tool_state *state = &insn->launch->state;
	// A wait is tried again in each turn until it is over.
	if (insn->is_wait && !insn->run(thread, op))
		return NULL;
	thread->next = op;
	tw_tool_state_begin(state, thread, insn);
	if (insn->before.count)
		call_all(&insn->before, state);
	const struct tw_gpu_op *next = insn->run(thread, op);
	if (insn->after.count && !thread->group->error)
		call_all(&insn->after, state);
	return next;
}

static void add_callback(struct tw_tool_launch *launch, struct tw_tool_insn *insn, bool is_after,
			 struct tw_tool_callback callback)
{
	if (!insn || insn->launch != launch || !callback.call || launch->has_run)
		return;
	callback.tool = launch->state.tool;
	tw_tools_raise(TW_PUSH(is_after ? &insn->after : &insn->before, callback));
	insn->op->watched = insn;
	insn->op->run = run_watched;
}

void GTReplay_RegisterCallbackBeforeIns(GTReplayKernel kernel, GTReplayIns ins,
					GTReplayInsCallback *cb, void *arg)
{
	add_callback(kernel, ins, false, (struct tw_tool_callback){ cb, .argument = arg });
}

void GTReplay_RegisterCallbackAfterIns(GTReplayKernel kernel, GTReplayIns ins,
				       GTReplayInsCallback *cb, void *arg)
{
	add_callback(kernel, ins, true, (struct tw_tool_callback){ cb, .argument = arg });
}

static void take_turn(void *context)
{
	struct turn *turn = context;
	turn->done = run_unguarded(turn->thread, turn->limit);
}

static uint64_t run_turn(struct tw_gpu_thread *thread, uint64_t limit)
{
	struct turn turn = { thread, limit, 0 };
	tw_error_keep_first(&thread->group->error, tw_tools_guard(take_turn, &turn));
	return turn.done;
}

void GTReplay_Run(GTReplayKernel kernel)
{
	while (kernel && kernel->builds_begun < kernel->tools->builds.count) {
		struct tw_tool_hook build = kernel->tools->builds.items[kernel->builds_begun++];
		kernel->state.tool = build.tool;
		build.call(kernel);
	}
	if (!kernel || kernel->has_run)
		return;
	kernel->has_run = true;
	kernel->error = tw_gpu_launch_run(kernel->launch, &kernel->settings, kernel->memory,
					  &kernel->instructions);
	kernel->state.thread = NULL;
}

static void live(void *context)
{
	struct tw_tool_launch *launch = context;
	GTReplay_Run(launch);
	// A tool that has failed is in no state to be called.
	if (!launch->error || tw_error_code(launch->error) != TW_ERR_USAGE)
		TW_EACH (completion, &launch->tools->completions)
			completion->call(launch);
}

struct tw_error *tw_tools_run(const struct tw_tools *tools, const struct tw_gpu_launch *launch,
			      const struct tw_gpu_settings *settings, struct tw_gpu_memory *memory,
			      uint64_t *instructions)
{
	TW_CLEANUP(deinit_launch)
	struct tw_tool_launch shown = { tools, launch, .settings = *settings, .memory = memory };
	uint64_t first_group, end_group;
	shown.settings.jobs = 1;
	run_unguarded = settings->run_turn ? settings->run_turn : tw_gpu_thread_run;
	shown.settings.run_turn = run_turn;
	TW_TRY(tw_gpu_launch_check(launch, &first_group, &end_group));
	TW_TRY(tw_tool_launch_survey(&shown));
	TW_NEED(shown.data = calloc(tools->loaded.count * launch->threads, sizeof *shown.data));
	struct tw_error *error = tw_tools_guard(live, &shown);
	// What the tools have printed comes before what the program prints next.
	fflush(stdout);
	*instructions = shown.instructions;
	tw_error_keep_first(&shown.error, error);
	return shown.error;
}
