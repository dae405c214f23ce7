// Two passes. The first builds threads and address spaces. Only then is it known which mappings
// replace others, so the second turns the steps that the first noted into each buffer's switches.
#include "source/perf.h"

#define NO_THREAD UINT32_MAX

enum step_type {
	// Buffer `subject` runs thread `value`.
	STEP_RUN,
	// Process `subject` has space `value`.
	STEP_EXECUTE,
	// Mapping number `value` was made.
	STEP_MAP,
	// Buffer `subject` has got to `when`.
	STEP_ADVANCE,
};

struct step {
	uint64_t when, tsc;
	enum step_type type;
	uint32_t subject, value;
};

struct process {
	uint32_t first_space, space;
};

struct buffer_state {
	uint32_t thread;
	size_t chunks_seen;
	uint64_t position;
	// When its last thread left, or TW_UNKNOWN if one is running.
	uint64_t idle_since;
	bool has_run;
};

struct tw_perf_tasks {
	struct tw_perf_source *source;
	struct tw_memory *memory;
	TW_VEC(struct process) processes;
	// By thread.
	TW_VEC(uint32_t) process_of;
	struct tw_map process_numbers, thread_numbers;
	TW_VEC(struct step) steps;
	struct buffer_state *buffers;
	// How many mappings the second pass has got past.
	uint32_t order;
	size_t next_step;
	// For threads of no known process.
	uint32_t empty_space;
	bool guessed;
};

void tw_perf_tasks_close(struct tw_perf_tasks *replay)
{
	if (!replay)
		return;
	free(replay->processes.items);
	free(replay->process_of.items);
	free(replay->steps.items);
	free(replay->buffers);
	tw_map_deinit(&replay->process_numbers);
	tw_map_deinit(&replay->thread_numbers);
	free(replay);
}

static struct tw_error *add_process(struct tw_perf_tasks *replay, uint64_t pid,
				    uint32_t parent_space, uint32_t *out)
{
	uint32_t space;
	TW_TRY(tw_memory_add_space(replay->memory, parent_space, &space));
	*out = (uint32_t)replay->processes.count;
	TW_TRY(TW_PUSH(&replay->processes, (struct process){ space, space }));
	return tw_map_set(&replay->process_numbers, pid, 0, *out + 1);
}

static struct tw_error *find_process(struct tw_perf_tasks *replay, uint64_t pid, uint32_t *out)
{
	*out = tw_map_get(&replay->process_numbers, pid, 0) - 1;
	return *out >= replay->processes.count ? add_process(replay, pid, TW_NO_SPACE, out) : NULL;
}

static struct tw_error *add_thread(struct tw_perf_tasks *replay, uint64_t pid, uint64_t tid,
				   uint64_t cpu, uint32_t *out)
{
	struct tw_recording *recording = replay->source->recording;
	uint32_t process;
	TW_TRY(find_process(replay, pid, &process));
	*out = (uint32_t)recording->threads.count;
	TW_TRY(TW_PUSH(&replay->process_of, process));
	TW_TRY(tw_recording_list_thread(recording, (struct tw_recorded_thread){ pid, tid, NULL }));
	return tw_map_set(&replay->thread_numbers, tid, tw_perf_thread_subkey(tid, cpu), *out + 1);
}

static struct tw_error *find_thread(struct tw_perf_tasks *replay, uint64_t pid, uint64_t tid,
				    uint64_t cpu, uint32_t *out)
{
	*out = tw_map_get(&replay->thread_numbers, tid, tw_perf_thread_subkey(tid, cpu)) - 1;
	return *out >= replay->process_of.count ? add_thread(replay, pid, tid, cpu, out) : NULL;
}

static struct tw_error *note_name(struct tw_perf_tasks *replay,
				  const struct tw_perf_happening *happening, uint64_t tsc)
{
	uint32_t thread;
	TW_TRY(find_thread(replay, happening->pid, happening->tid, happening->cpu, &thread));
	replay->source->recording->threads.items[thread].name = happening->name;
	// Without time an exec cannot be placed in the trace, and both programs' code is best kept.
	if (happening->type != TW_PERF_EXECUTED || !replay->source->timed)
		return NULL;
	uint32_t process = replay->process_of.items[thread],
		 *space = &replay->processes.items[process].space;
	// Nothing is known of the program before, as with the exec that starts a recording. Keeping
	// the space spares us from placing that exec in the trace.
	const struct tw_space *old = &replay->memory->spaces.items[*space];
	if (!old->entries.count && old->parent == TW_NO_SPACE)
		return NULL;
	TW_TRY(tw_memory_add_space(replay->memory, TW_NO_SPACE, space));
	return TW_PUSH(&replay->steps, (struct step){ tsc, tsc, STEP_EXECUTE, process, *space });
}

static struct tw_error *note_creation(struct tw_perf_tasks *replay,
				      const struct tw_perf_happening *happening)
{
	struct tw_recording *recording = replay->source->recording;
	uint32_t process, thread;
	// Without time, a child's own records may come before its parent's record of making it.
	if (!replay->source->timed && tw_map_get(&replay->thread_numbers, happening->tid, 0))
		return NULL;
	if (happening->other != TW_UNKNOWN) {
		TW_TRY(find_process(replay, happening->other, &process));
		TW_TRY(add_process(replay, happening->pid, replay->processes.items[process].space,
				   &process));
	}
	TW_TRY(add_thread(replay, happening->pid, happening->tid, happening->cpu, &thread));
	// It keeps the name of the process that made it, until it is given its own.
	uint32_t maker =
		tw_map_get(&replay->thread_numbers,
			   happening->other != TW_UNKNOWN ? happening->other : happening->pid, 0);
	if (maker)
		recording->threads.items[thread].name = recording->threads.items[maker - 1].name;
	return NULL;
}

static struct tw_error *note_mapping(struct tw_perf_tasks *replay,
				     const struct tw_perf_happening *happening, uint64_t tsc)
{
	struct tw_perf_mapped *mapped = happening->mapped;
	TW_TRY(tw_perf_find_image(replay->source, happening->pid, mapped));
	if (!mapped->mapping.image)
		return NULL;
	uint32_t space = TW_SPACE_KERNEL, process, thread;
	if (!mapped->is_kernel) {
		TW_TRY(find_thread(replay, happening->pid, happening->tid, happening->cpu,
				   &thread));
		TW_TRY(find_process(replay, happening->pid, &process));
		space = replay->processes.items[process].space;
	}
	TW_TRY(tw_memory_map(replay->memory, space, mapped->mapping));
	return TW_PUSH(&replay->steps, (struct step){ tsc, tsc, STEP_MAP, 0,
						      (uint32_t)replay->memory->mappings.count });
}

// The kernel starts a thread's trace before it reports the thread as running. So the switch is put
// as early as it can have been: where the thread before left.
static struct tw_error *note_switch(struct tw_perf_tasks *replay,
				    const struct tw_perf_happening *happening, uint64_t tsc)
{
	uint32_t thread;
	TW_TRY(find_thread(replay, happening->pid, happening->tid, happening->cpu, &thread));
	const struct tw_perf_buffer *buffer =
		tw_perf_find_buffer(replay->source, happening->cpu, TW_UNKNOWN);
	if (!buffer || buffer->cpu == TW_UNKNOWN)
		return NULL;
	uint32_t number = (uint32_t)(buffer - replay->source->buffers.items);
	struct buffer_state *state = &replay->buffers[number];
	bool is_out = happening->type == TW_PERF_SWITCHED_OUT;
	if (!is_out || !state->has_run)
		TW_TRY(TW_PUSH(&replay->steps,
			       (struct step){ state->has_run ? TW_MIN(tsc, state->idle_since) : 0,
					      is_out ? 0 : tsc, STEP_RUN, number, thread }));
	state->has_run = true;
	state->idle_since = is_out ? tsc : TW_UNKNOWN;
	return NULL;
}

static struct tw_error *note_progress(struct tw_perf_tasks *replay,
				      const struct tw_perf_happening *happening)
{
	struct tw_perf_buffer *buffer =
		tw_perf_find_buffer(replay->source, happening->cpu, happening->tid);
	bool is_delivery = happening->type == TW_PERF_DELIVERED;
	// The offsets of snapshots say nothing of what was kept.
	if (!buffer || (!is_delivery && replay->source->info[TW_PERF_PT_SNAPSHOT]))
		return NULL;
	uint32_t number = (uint32_t)(buffer - replay->source->buffers.items);
	size_t *seen = &replay->buffers[number].chunks_seen;
	uint64_t first = buffer->chunks.items[0].offset;
	uint64_t position =
		is_delivery ? buffer->chunks.items[TW_MIN(*seen, buffer->chunks.count - 1)].kept_end
			    : TW_MAX(happening->other, first) - first;
	*seen += is_delivery;
	if (happening->type == TW_PERF_OVERRAN)
		TW_TRY(TW_PUSH(&buffer->losses, position));
	return replay->source->timed
		       ? NULL
		       : TW_PUSH(&replay->steps,
				 (struct step){ position, 0, STEP_ADVANCE, number, 0 });
}

static struct tw_error *note(struct tw_perf_tasks *replay,
			     const struct tw_perf_happening *happening)
{
	uint64_t tsc = happening->time_ns ? tw_time_to_tsc(&replay->source->recording->scale,
							   happening->time_ns)
					  : 0;
	switch (happening->type) {
	case TW_PERF_NAMED:
	case TW_PERF_EXECUTED:
		return note_name(replay, happening, tsc);
	case TW_PERF_CREATED:
		return note_creation(replay, happening);
	case TW_PERF_MAPPED:
		return note_mapping(replay, happening, tsc);
	case TW_PERF_SWITCHED_IN:
	case TW_PERF_SWITCHED_OUT:
		return note_switch(replay, happening, tsc);
	default:
		return note_progress(replay, happening);
	}
}

static struct tw_error *add_switch(struct tw_perf_tasks *replay, size_t number, uint64_t when,
				   uint64_t tsc)
{
	struct tw_perf_buffer *buffer = &replay->source->buffers.items[number];
	const struct buffer_state *state = &replay->buffers[number];
	struct tw_switch next = { replay->source->timed ? when : state->position, tsc,
				  state->thread, 0 };
	TW_TRY(tw_memory_view(
		replay->memory,
		replay->processes.items[replay->process_of.items[state->thread]].space,
		replay->order, &next.view));
	if (buffer->switches.count) {
		struct tw_switch last = buffer->switches.items[buffer->switches.count - 1];
		bool is_same = last.thread == next.thread && last.view == next.view;
		if (is_same && buffer->cpu == TW_UNKNOWN)
			return NULL;
		replay->guessed |= !is_same && !replay->source->timed;
		next.when = TW_MAX(next.when, last.when);
		next.tsc = TW_MAX(next.tsc, last.tsc);
	}
	return TW_PUSH(&buffer->switches, next);
}

static struct tw_error *change_views(struct tw_perf_tasks *replay, uint32_t space,
				     const struct step *step)
{
	for (size_t i = 0; i < replay->source->buffers.count; i++) {
		uint32_t thread = replay->buffers[i].thread;
		if (thread != NO_THREAD &&
		    (space == TW_SPACE_KERNEL ||
		     space == replay->processes.items[replay->process_of.items[thread]].space))
			TW_TRY(add_switch(replay, i, step->when, 0));
	}
	return NULL;
}

static struct tw_error *take_step(struct tw_perf_tasks *replay, const struct step *step)
{
	switch (step->type) {
	case STEP_RUN:
		replay->buffers[step->subject].thread = step->value;
		return add_switch(replay, step->subject, step->when, step->tsc);
	case STEP_EXECUTE:
		replay->processes.items[step->subject].space = step->value;
		return change_views(replay, step->value, step);
	case STEP_MAP:
		replay->order = step->value;
		const struct tw_mapping *mapping = replay->memory->mappings.items[step->value - 1];
		return mapping->replaces ? change_views(replay, mapping->space, step) : NULL;
	default:
		replay->buffers[step->subject].position =
			TW_MAX(replay->buffers[step->subject].position, step->when);
		return NULL;
	}
}

// A buffer that no switch is reported for is its own thread's. If nothing names that thread's
// process, and there is only one, it is that one.
static struct tw_error *find_owners(struct tw_perf_tasks *replay)
{
	const struct tw_recording *recording = replay->source->recording;
	for (size_t i = 0; i < replay->source->buffers.count; i++) {
		const struct tw_perf_buffer *buffer = &replay->source->buffers.items[i];
		uint64_t pid = replay->processes.count == 1 && recording->threads.count
				       ? recording->threads.items[0].pid
				       : buffer->tid;
		replay->buffers[i].thread = NO_THREAD;
		if (!replay->buffers[i].has_run)
			TW_TRY(find_thread(replay, pid, buffer->tid, buffer->cpu,
					   &replay->buffers[i].thread));
	}
	return NULL;
}

struct tw_error *tw_perf_tasks_open(struct tw_perf_source *source, struct tw_perf_tasks **out)
{
	struct tw_perf_tasks *replay = *out = malloc(sizeof *replay);
	TW_NEED(replay);
	*replay = (struct tw_perf_tasks){ .source = source, .memory = &source->recording->memory };
	TW_NEED(replay->buffers = calloc(source->buffers.count + 1, sizeof *replay->buffers));
	tw_perf_sort_happenings(source, source->timed);
	TW_EACH (happening, &source->happenings)
		TW_TRY(note(replay, happening));
	TW_EACH (fragment, &source->fragments) {
		uint32_t thread;
		TW_TRY(find_thread(replay, fragment->pid, fragment->tid, fragment->cpu, &thread));
	}
	TW_TRY(find_owners(replay));
	TW_TRY(tw_memory_add_space(replay->memory, TW_NO_SPACE, &replay->empty_space));
	TW_TRY(tw_recording_seal(source->recording));
	TW_EACH (process, &replay->processes)
		process->space = process->first_space;
	return NULL;
}

struct tw_error *tw_perf_tasks_advance(struct tw_perf_tasks *replay, uint64_t time_ns)
{
	for (; replay->next_step < replay->steps.count; replay->next_step++) {
		const struct step *step = &replay->steps.items[replay->next_step];
		if (step->type != STEP_EXECUTE && step->type != STEP_MAP)
			continue;
		if (step->when > time_ns)
			break;
		TW_TRY(take_step(replay, step));
	}
	return NULL;
}

struct tw_error *tw_perf_tasks_find(struct tw_perf_tasks *replay, uint64_t tid, uint64_t cpu,
				    uint32_t *thread, uint32_t *view)
{
	*thread = tw_map_get(&replay->thread_numbers, tid, tw_perf_thread_subkey(tid, cpu)) - 1;
	uint32_t space = *thread == NO_THREAD
				 ? replay->empty_space
				 : replay->processes.items[replay->process_of.items[*thread]].space;
	return tw_memory_view(replay->memory, space, replay->order, view);
}

struct tw_error *tw_perf_replay(struct tw_perf_source *source)
{
	TW_AUTO(tw_perf_tasks) struct tw_perf_tasks *replay = NULL;
	TW_TRY(tw_perf_tasks_open(source, &replay));
	for (size_t i = 0; i < source->buffers.count; i++)
		if (replay->buffers[i].thread != NO_THREAD)
			TW_TRY(add_switch(replay, i, 0, 0));
	TW_EACH (step, &replay->steps)
		TW_TRY(take_step(replay, step));
	if (!replay->guessed)
		return NULL;
	return tw_recording_warn(
		source->recording,
		"code or threads changed while tracing, and with no timestamps the place of each "
		"change is only approximate; record with `perf record -T` and without tsc=0");
}
