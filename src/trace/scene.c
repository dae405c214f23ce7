#include "trace/gpu/launches.h"
#include "trace/motion.h"

#include <tracewalk/scene.h>

struct actor {
	// 0 before its start, and one past its last instruction after its end.
	uint64_t position;
	// It has stopped there, so a breakpoint there is not met again.
	bool has_stopped;
	bool takes_part;
	// Where the latest run would have stopped it.
	struct tw_place place;
	struct tw_stop stop;
	uint64_t tsc;
};

struct tw_scene {
	struct tw_cursor *cursor;
	// The threads that it has: all, or those of the cursor's work-group on a GPU.
	tw_thread_id first, end;
	uint32_t flags;
	// By thread. The first is not used.
	struct actor actors[];
};

TW_DEFINE_AUTO(tw_scene);

static uint64_t length_of(const struct tw_scene *scene, tw_thread_id thread)
{
	return tw_trace_thread(scene->cursor->trace, thread)->instructions;
}

static bool has_time(const struct tw_scene *scene)
{
	return scene->cursor->trace->index.timing & TW_TIMING_TSC || scene->cursor->trace->launches;
}

static void note_cursor(struct tw_scene *scene)
{
	struct actor *actor = &scene->actors[scene->cursor->point.thread];
	actor->position = scene->cursor->point.position;
	actor->has_stopped = true;
}

// On a GPU the time is the group's clock.
static struct tw_error *read_clock(struct tw_scene *scene, tw_thread_id thread, uint64_t position,
				   uint64_t *out)
{
	TW_LEASE lease = tw_lease_take(scene->cursor->trace->launches, NULL);
	return tw_lease_enter(lease, thread, position, out);
}

static struct tw_error *find_turn(struct tw_scene *scene, tw_thread_id thread, uint64_t *out)
{
	TW_LEASE lease = tw_lease_take(scene->cursor->trace->launches, NULL);
	uint64_t clock;
	TW_TRY(tw_lease_enter(lease, scene->cursor->point.thread, scene->cursor->point.position,
			      &clock));
	*out = tw_gpu_rerun_count_by(lease.rerun, thread - scene->first, clock) + 1;
	return NULL;
}

static struct tw_error *find_position(struct tw_scene *scene, tw_thread_id thread, uint64_t *out)
{
	struct tw_cursor *cursor = scene->cursor;
	if (cursor->trace->launches)
		return find_turn(scene, thread, out);
	uint64_t tsc = cursor->point.tsc == TW_UNKNOWN ? 0 : cursor->point.tsc;
	TW_TRY(tw_history_get(cursor->trace, thread, &cursor->tape.history));
	bool has_begun = cursor->tape.history->stretches.items->tsc <= tsc;
	*out = 0;
	struct tw_error *error = has_begun ? tw_tape_count_until(&cursor->tape, tsc, out) : NULL;
	*out += has_begun;
	cursor->tape.history = cursor->history;
	return error;
}

static void cast(struct tw_scene *scene)
{
	struct tw_cursor *cursor = scene->cursor;
	tw_thread_id own = cursor->point.thread;
	const struct tw_launch *launch = tw_trace_launch_of(cursor->trace, own);
	if (own >= scene->first && own < scene->end)
		return;
	scene->first = launch ? own - (own - launch->first_thread) % launch->threads : 1;
	scene->end = scene->first + (launch ? launch->threads : cursor->trace->info.thread_count);
	for (tw_thread_id id = scene->first; id < scene->end; id++) {
		const struct tw_thread_info *thread = tw_trace_thread(cursor->trace, id);
		scene->actors[id] =
			(struct actor){ 1, .takes_part =
						   thread->instructions &&
						   (!(scene->flags & TW_SCENE_ONE_PROCESS) ||
						    thread->pid == cursor->history->thread->pid) };
	}
}

struct tw_error *tw_scene_sync(struct tw_scene *scene)
{
	cast(scene);
	for (tw_thread_id id = scene->first; id < scene->end && has_time(scene); id++) {
		struct actor *actor = &scene->actors[id];
		uint64_t before = actor->position;
		if (actor->takes_part && id != scene->cursor->point.thread)
			TW_TRY(find_position(scene, id, &actor->position));
		actor->has_stopped &= actor->position == before;
	}
	note_cursor(scene);
	return NULL;
}

struct tw_error *tw_scene_open(struct tw_cursor *cursor, uint32_t flags, struct tw_scene **out)
{
	size_t count = cursor->trace->index.threads.count + 1;
	TW_AUTO(tw_scene)
	struct tw_scene *scene = calloc(1, sizeof *scene + count * sizeof *scene->actors);
	TW_NEED(scene);
	*scene = (struct tw_scene){ cursor, .flags = flags };
	TW_TRY(tw_scene_sync(scene));
	*out = TW_TAKE(scene);
	return NULL;
}

void tw_scene_close(struct tw_scene *scene)
{
	free(scene);
}

uint64_t tw_scene_position(const struct tw_scene *scene, tw_thread_id thread)
{
	if (thread == scene->cursor->point.thread)
		return scene->cursor->point.position;
	return thread >= scene->first && thread < scene->end && scene->actors[thread].takes_part &&
			       scene->actors[thread].position <= length_of(scene, thread)
		       ? scene->actors[thread].position
		       : 0;
}

struct tw_error *tw_scene_select(struct tw_scene *scene, tw_thread_id thread)
{
	uint64_t position = tw_scene_position(scene, thread);
	if (!position)
		return tw_error_new(TW_ERR_NOT_FOUND,
				    "thread %" PRIu32 " is not running at this time", thread);
	note_cursor(scene);
	return thread == scene->cursor->point.thread
		       ? NULL
		       : tw_cursor_seek(scene->cursor, thread, position);
}

// Finds where the thread would stop by itself. Its place has no position if it cannot move.
static struct tw_error *scout(struct tw_scene *scene, tw_thread_id thread,
			      enum tw_direction direction)
{
	struct tw_cursor *cursor = scene->cursor;
	struct actor *actor = &scene->actors[thread];
	uint64_t length = length_of(scene, thread);
	bool is_forward = direction == TW_FORWARD, has_ended = actor->position > length;
	struct tw_move move = { .motion = TW_MOTION_RUN, .direction = direction };
	struct tw_spot spot;
	if (!actor->takes_part || (is_forward ? has_ended : !actor->position))
		return NULL;
	if (is_forward ? !actor->has_stopped : has_ended)
		move.flags = TW_MOVE_FROM_HERE;
	actor->place =
		(struct tw_place){ TW_MAX(TW_MIN(actor->position, length), 1), TW_ALL_LEVELS };
	TW_TRY(tw_history_get(cursor->trace, thread, &cursor->tape.history));
	TW_TRY(tw_journey_make(cursor, &move, &actor->place, &actor->stop));
	TW_TRY(tw_tape_read(&cursor->tape, actor->place.position, &spot));
	actor->tsc = spot.circumstance->tsc == TW_UNKNOWN ? 0 : spot.circumstance->tsc;
	return cursor->trace->launches
		       ? read_clock(scene, thread, actor->place.position, &actor->tsc)
		       : NULL;
}

static bool is_better(const struct actor *actor, const struct actor *best,
		      enum tw_direction direction)
{
	bool hits = actor->stop.reason == TW_STOP_BREAKPOINT;
	if (hits != (best->stop.reason == TW_STOP_BREAKPOINT))
		return hits;
	return hits == (direction == TW_FORWARD) ? actor->tsc < best->tsc : actor->tsc > best->tsc;
}

// After an interruption, the cursor's thread alone may have moved.
static struct tw_error *choose(struct tw_scene *scene, enum tw_direction direction,
			       tw_thread_id *best)
{
	tw_thread_id own = *best;
	struct actor *actors = scene->actors;
	struct tw_place start = { scene->cursor->point.position, scene->cursor->levels };
	for (tw_thread_id id = scene->first; id < scene->end; id++)
		actors[id].place.position = 0;
	TW_TRY(scout(scene, own, direction));
	for (tw_thread_id id = scene->first;
	     id < scene->end && actors[own].stop.reason != TW_STOP_REQUESTED; id++) {
		if (id != own)
			TW_TRY(scout(scene, id, direction));
		if (actors[id].place.position && actors[id].stop.reason == TW_STOP_REQUESTED) {
			actors[ *best = own].place = start;
			actors[own].stop = actors[id].stop;
		} else if (actors[id].place.position &&
			   is_better(&actors[id], &actors[*best], direction)) {
			*best = id;
		}
	}
	return tw_history_get(scene->cursor->trace, *best, &scene->cursor->tape.history);
}

// To the cursor's time, but neither against the direction nor over a breakpoint.
static struct tw_error *catch_up(struct tw_scene *scene, tw_thread_id thread,
				 enum tw_direction direction, bool is_end)
{
	struct actor *actor = &scene->actors[thread];
	uint64_t position = is_end ? actor->place.position : actor->position;
	bool hits = actor->stop.reason == TW_STOP_BREAKPOINT;
	if (has_time(scene))
		TW_TRY(find_position(scene, thread, &position));
	if (direction == TW_FORWARD)
		position = TW_MAX(hits ? TW_MIN(position, actor->place.position) : position,
				  actor->position);
	else
		position = TW_MIN(hits ? TW_MAX(position, actor->place.position + 1) : position,
				  actor->position);
	actor->has_stopped &= position == actor->position;
	actor->position = position;
	return NULL;
}

struct tw_error *tw_scene_run(struct tw_scene *scene, enum tw_direction direction,
			      struct tw_stop *out)
{
	struct tw_cursor *cursor = scene->cursor;
	tw_thread_id best = cursor->point.thread;
	if ((unsigned)direction > TW_BACKWARD)
		return tw_error_new(TW_ERR_USAGE, "there is no such direction");
	if (best < scene->first || best >= scene->end)
		TW_TRY(tw_scene_sync(scene));
	note_cursor(scene);
	scene->actors[best].takes_part = true;
	TW_TRY(tw_cursor_begin(cursor, best));
	struct tw_error *error = choose(scene, direction, &best);
	TW_TRY(tw_cursor_end(cursor, error, scene->actors[best].place));
	*out = scene->actors[best].stop;
	for (tw_thread_id id = scene->first; id < scene->end && out->reason != TW_STOP_REQUESTED;
	     id++)
		if (id != best && scene->actors[id].place.position)
			TW_TRY(catch_up(scene, id, direction, out->reason == TW_STOP_END));
	note_cursor(scene);
	return NULL;
}
