// Follows a trace's call stack through every block.
//
// For rows, no stack is kept. A group inherits all that runs while one of its calls is open, less
// its own instructions in that time, and workers share the trace. To be saved, each distinct stack
// is kept instead, by one worker and up to a limit.
#include "analysis/functions.h"
#include "analysis/trace_places.h"
#include "base/workers.h"
#include "trace/expansion.h"

#define NO_PLACE UINT32_MAX
// A stack is kept for each instruction, and takes about 60 bytes.
#define MAX_KEPT_NODES 2000000

struct frame {
	uint32_t call, place;
	// Of the stack up to and with this call, if stacks are kept.
	uint32_t node;
};

struct standing {
	// It wraps while calls are open, since their start has been taken off.
	uint64_t inherited;
	uint64_t open_calls;
};

struct worker {
	struct following *following;
	struct tw_expander expander;
	struct tw_expansion expansion;
	TW_VEC(struct frame) frames;
	TW_VEC(uint32_t) chain;
	// By group.
	struct standing *standings;
	// The instructions that this worker has followed.
	uint64_t now;
	// Keeps the next worker off this one's cache lines.
	char spacing[64];
};

struct thread {
	const struct tw_history *history;
	// By call, the place that made it.
	uint32_t *sites;
	// The tasks of the threads before it.
	uint64_t first_task;
};

// Some instructions of a block, which ran so often beneath that stack.
struct leaf {
	uint32_t node, block, first, end;
	uint64_t count;
};

struct following {
	struct tw_trace_places *known;
	struct tw_excerpt excerpt;
	bool keeps;
	TW_VEC(struct thread) threads;
	// By block: the one group that all of it is in, or 0.
	uint32_t *lone_groups;
	struct worker *workers;
	unsigned worker_count;
	TW_VEC(struct leaf) leaves;
	struct tw_map leaf_numbers;
	// The nodes that those will take.
	size_t kept_count;
};

static void deinit_following(struct following *following)
{
	for (unsigned i = 0; following->workers && i < following->worker_count; i++) {
		struct worker *worker = &following->workers[i];
		tw_expander_deinit(&worker->expander);
		tw_expansion_deinit(&worker->expansion);
		free(worker->frames.items);
		free(worker->chain.items);
		free(worker->standings);
	}
	TW_EACH (thread, &following->threads)
		free(thread->sites);
	free(following->threads.items);
	free(following->workers);
	free(following->lone_groups);
	free(following->leaves.items);
	tw_map_deinit(&following->leaf_numbers);
}

static inline const uint32_t *groups_of(const struct worker *worker, uint32_t place)
{
	const struct tw_groups *groups = &worker->following->known->profile->groups;
	return groups->members.items + groups->sets.items[place] - 1;
}

static inline uint32_t top_node(const struct worker *worker)
{
	return worker->frames.count ? worker->frames.items[worker->frames.count - 1].node : 0;
}

static inline struct tw_error *enter(struct worker *worker, uint32_t call, uint32_t place)
{
	struct frame frame = { call, place, top_node(worker) };
	if (place != NO_PLACE && worker->following->keeps) {
		TW_TRY(tw_profile_find_node(worker->following->known->profile, place, &frame.node));
	} else if (place != NO_PLACE) {
		for (const uint32_t *group = groups_of(worker, place); *group; group++) {
			struct standing *standing = &worker->standings[*group];
			standing->inherited -= worker->now * !standing->open_calls++;
		}
	}
	return TW_PUSH(&worker->frames, frame);
}

static inline void leave(struct worker *worker)
{
	uint32_t place = worker->frames.items[--worker->frames.count].place;
	if (place == NO_PLACE || worker->following->keeps)
		return;
	for (const uint32_t *group = groups_of(worker, place); *group; group++) {
		struct standing *standing = &worker->standings[*group];
		standing->inherited += worker->now * !--standing->open_calls;
	}
}

// Makes the frames those of any stack.
static struct tw_error *rebuild(struct worker *worker, const struct thread *thread, uint32_t stack)
{
	const struct tw_history *history = thread->history;
	worker->chain.count = 0;
	for (const struct tw_call *call;
	     stack &&
	     (call = tw_expansion_call(&worker->expansion, history, stack))->kind != TW_CALL_BOTTOM;
	     stack = call->parent)
		TW_TRY(TW_PUSH(&worker->chain, stack));
	size_t shared = 0, count = worker->chain.count;
	while (shared < count && shared < worker->frames.count &&
	       worker->frames.items[shared].call == worker->chain.items[count - 1 - shared])
		shared++;
	while (worker->frames.count > shared)
		leave(worker);
	for (size_t i = count - shared; i--;) {
		uint32_t call = worker->chain.items[i];
		TW_TRY(enter(worker, call,
			     call < history->calls.count ? thread->sites[call] : NO_PLACE));
	}
	return NULL;
}

static inline const uint32_t *places_of(const struct tw_trace_places *known, uint32_t block)
{
	return known->places.items + known->starts.items[block] - 1;
}

static inline bool has_places(const struct tw_trace_places *known, uint32_t block)
{
	return block < known->starts.count && known->starts.items[block];
}

// `pass` has another stack than the one before it.
static inline struct tw_error *change_stack(struct worker *worker, const struct thread *thread,
					    const struct tw_pass *pass)
{
	struct tw_trace_places *known = worker->following->known;
	size_t count = worker->frames.count;
	if (count > 1 && worker->frames.items[count - 2].call == pass->stack) {
		leave(worker);
		return NULL;
	}
	if (pass->stack < thread->history->calls.count ||
	    tw_expansion_call(&worker->expansion, thread->history, pass->stack)->parent !=
		    pass[-1].stack)
		return rebuild(worker, thread, pass->stack);
	uint32_t block = pass[-1].block;
	return enter(
		worker, pass->stack,
		places_of(known, block)[tw_graph_block(known->trace->graph, block)->count - 1]);
}

static struct tw_error *add_leaf(struct following *following, struct leaf leaf)
{
	uint64_t key = (uint64_t)leaf.block << 16 | leaf.first << 8 | leaf.end;
	uint32_t number = tw_map_get(&following->leaf_numbers, key, leaf.node);
	if (number) {
		following->leaves.items[number - 1].count++;
		return NULL;
	}
	following->kept_count += leaf.end - leaf.first;
	TW_TRY(TW_PUSH(&following->leaves, leaf));
	return tw_map_set(&following->leaf_numbers, key, leaf.node,
			  (uint32_t)following->leaves.count);
}

// Instructions `first` to `end` of the pass ran.
static struct tw_error *run_part(struct worker *worker, const struct tw_pass *pass, unsigned first,
				 unsigned end)
{
	struct following *following = worker->following;
	const uint32_t *places = places_of(following->known, pass->block);
	if (following->keeps)
		return top_node(worker)
			       ? add_leaf(following, (struct leaf){ top_node(worker), pass->block,
								    first, end, 1 })
			       : NULL;
	for (size_t i = first; i < end; i++)
		for (const uint32_t *group = groups_of(worker, places[i]); *group; group++)
			worker->standings[*group].inherited -=
				!!worker->standings[*group].open_calls;
	return NULL;
}

// The pass after those from `pass` on that have its stack, and lie wholly in that group.
static inline const struct tw_pass *skip_alike(const struct following *following,
					       const struct tw_pass *pass,
					       const struct tw_pass *end, uint32_t group)
{
	const uint32_t *groups = following->lone_groups, stack = pass->stack;
	const size_t count = following->known->starts.count;
	while (++pass < end && pass->stack == stack && pass->block < count &&
	       groups[pass->block] == group)
		continue;
	return pass;
}

static struct tw_error *follow(struct worker *worker, const struct thread *thread,
			       struct tw_turn_window window)
{
	const struct following *following = worker->following;
	const struct tw_pass *pass = worker->expansion.passes.items,
			     *last = pass + worker->expansion.passes.count;
	TW_TRY(rebuild(worker, thread, pass->stack));
	while (pass < last) {
		if (TW_UNLIKELY(!has_places(following->known, pass->block)))
			return tw_trace_error_changed();
		uint32_t group = following->lone_groups[pass->block];
		const struct tw_pass *next =
			group ? skip_alike(following, pass, last, group) : pass + 1;
		uint64_t end = TW_MIN(next->offset, window.end),
			 first = TW_MIN(TW_MAX(pass->offset, window.first), end);
		if (group)
			worker->standings[group].inherited -=
				(end - first) * !!worker->standings[group].open_calls;
		else if (first < end)
			TW_TRY(run_part(worker, pass, (unsigned)(first - pass->offset),
					(unsigned)(end - pass->offset)));
		worker->now += end - first;
		if (next < last && next->stack != pass->stack)
			TW_TRY(change_stack(worker, thread, next));
		pass = next;
	}
	while (worker->frames.count)
		leave(worker);
	return NULL;
}

// Calls that were made before the excerpt have places too.
static struct tw_error *add_early_places(struct worker *worker, struct tw_turn_window window)
{
	const uint32_t *places;
	TW_EACH (pass, &worker->expansion.passes)
		if (pass->offset < window.first)
			TW_TRY(tw_trace_places_of_block(worker->following->known, pass->block,
							&places));
	return NULL;
}

static struct tw_error *run_task(void *context, unsigned number, size_t task)
{
	struct following *following = context;
	struct worker *worker = &following->workers[number];
	const struct thread *thread =
		&following->threads.items[TW_RANK(&following->threads, first_task, task) - 1];
	const struct tw_stretch *stretch =
		&thread->history->stretches.items[task - thread->first_task];
	struct tw_turn_window window = tw_excerpt_window(following->excerpt, stretch->slice);
	if (window.first >= window.end || following->kept_count > MAX_KEPT_NODES)
		return NULL;
	TW_TRY(tw_expand(&worker->expander, thread->history, stretch, &worker->expansion));
	while (worker->expansion.passes.items[worker->expansion.passes.count - 1].offset >=
	       window.end)
		worker->expansion.passes.count--;
	return follow(worker, thread, window);
}

static struct tw_error *add_thread(struct following *following, tw_thread_id id, size_t *task_count)
{
	struct tw_trace *trace = following->known->trace;
	struct thread made = { .first_task = *task_count };
	TW_TRY(tw_history_get(trace, id, &made.history));
	TW_TRY(TW_PUSH(&following->threads, made));
	uint32_t *sites = following->threads.items[following->threads.count - 1].sites =
		calloc(made.history->calls.count + 1, sizeof *sites);
	TW_CLEANUP(tw_map_deinit) struct tw_map seen = { 0 };
	TW_NEED(sites);
	*task_count += made.history->stretches.count;
	TW_EACH (call, &made.history->calls) {
		uint64_t address = tw_call_site(call);
		uint32_t *site = sites++;
		*site = tw_map_get(&seen, address, call->view) - 1;
		if (*site != NO_PLACE || call->address == TW_UNKNOWN ||
		    call->kind == TW_CALL_BOTTOM)
			continue;
		TW_TRY(tw_trace_places_find(following->known,
					    tw_trace_mapping(trace, call->view, address), address,
					    site));
		TW_TRY(tw_map_set(&seen, address, call->view, *site + 1));
	}
	return NULL;
}

// Workers cannot look up names, so every place gets its groups first.
static struct tw_error *find_groups(struct following *following)
{
	struct tw_trace_places *known = following->known;
	const struct tw_groups *groups = &known->profile->groups;
	uint32_t set;
	TW_NEED(following->lone_groups = calloc(known->starts.count + 1, sizeof(uint32_t)));
	if (following->keeps)
		return NULL;
	for (uint32_t place = 0; place < known->profile->places.count; place++)
		TW_TRY(tw_groups_find_set(known->profile, place, &set));
	for (uint32_t block = 0; block < known->starts.count; block++) {
		if (!has_places(known, block))
			continue;
		const uint32_t *places = places_of(known, block);
		unsigned count = tw_graph_block(known->trace->graph, block)->count;
		while (count &&
		       groups->sets.items[places[count - 1]] == groups->sets.items[*places])
			count--;
		const uint32_t *members = groups->members.items + groups->sets.items[*places] - 1;
		following->lone_groups[block] = count || members[1] ? 0 : *members;
	}
	return NULL;
}

static struct tw_error *prepare(struct following *following, size_t *task_count)
{
	struct tw_trace *trace = following->known->trace;
	struct tw_excerpt excerpt = following->excerpt;
	TW_EACH_THREAD (thread, trace)
		if (thread->info.instructions && (!excerpt.thread || thread == excerpt.thread))
			TW_TRY(add_thread(following, thread->info.id, task_count));
	following->worker_count = tw_worker_count(
		following->keeps ? 1 : following->known->profile->reading.jobs, *task_count);
	TW_NEED(following->workers =
			calloc(following->worker_count + 1, sizeof *following->workers));
	for (unsigned i = 0; i < following->worker_count; i++) {
		following->workers[i].following = following;
		tw_expander_init(&following->workers[i].expander, trace);
	}
	if (excerpt.thread && *task_count) {
		const struct tw_history *history = following->threads.items->history;
		const struct tw_stretch *first =
			&history->stretches
				 .items[TW_RANK(&history->stretches, position, excerpt.first - 1) -
					1];
		TW_TRY(tw_expand(&following->workers->expander, history, first,
				 &following->workers->expansion));
		TW_TRY(add_early_places(following->workers,
					tw_excerpt_window(excerpt, first->slice)));
	}
	TW_TRY(find_groups(following));
	for (unsigned i = 0; i < following->worker_count; i++)
		TW_NEED(following->workers[i].standings =
				calloc(following->known->profile->groups.all.count + 1,
				       sizeof(struct standing)));
	return NULL;
}

static struct tw_error *hand_in(const struct following *following, struct tw_profile_event *event)
{
	struct tw_profile *profile = following->known->profile;
	if (following->kept_count > MAX_KEPT_NODES)
		return tw_profile_warn(
			profile, false,
			"%s has too many distinct stacks to keep, so only its self costs are "
			"saved; --from and --to choose a part of it",
			profile->input);
	event->info.has_stacks = true;
	TW_EACH (leaf, &following->leaves) {
		for (uint32_t i = leaf->first; i < leaf->end; i++) {
			uint32_t node = leaf->node;
			TW_TRY(tw_profile_find_node(
				profile, places_of(following->known, leaf->block)[i], &node));
			TW_TRY(tw_costs_add(&event->by_node, node,
					    (struct tw_cost){ leaf->count, leaf->count }));
		}
	}
	for (unsigned i = 0; i < following->worker_count; i++) {
		for (size_t group = 1; group <= profile->groups.all.count; group++) {
			uint64_t inherited = following->workers[i].standings[group].inherited;
			TW_TRY(tw_costs_add(&event->inherited, group,
					    (struct tw_cost){ inherited, inherited }));
		}
	}
	return NULL;
}

struct tw_error *tw_add_trace_stacks(struct tw_trace_places *known, struct tw_excerpt excerpt,
				     uint32_t event)
{
	struct tw_profile *profile = known->profile;
	TW_CLEANUP(deinit_following)
	struct following following = { known, excerpt,
				       .keeps = profile->flags & TW_PROFILE_KEEP_STACKS };
	size_t task_count = 0;
	TW_TRY(prepare(&following, &task_count));
	if (!task_count)
		return NULL;
	TW_TRY(tw_work_run(
		&(struct tw_work){ .task_count = task_count,
				   .worker_count = following.worker_count,
				   .run = run_task,
				   .context = &following,
				   .progress = profile->reading.progress,
				   .progress_context = profile->reading.progress_context }));
	return hand_in(&following, &profile->events.items[event]);
}
