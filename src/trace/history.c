#include "trace/history.h"

// A stack that a stretch may have had. Its depth is not known until the journal's end.
struct low {
	size_t stretch;
	uint32_t stack;
};

struct settling {
	struct tw_history *history;
	struct tw_call_tracker tracker;
	TW_VEC(struct low) lows;
};

static void deinit_settling(struct settling *settling)
{
	tw_call_tracker_deinit(&settling->tracker);
	free(settling->lows.items);
}

static void tw_history_close(struct tw_history *history)
{
	if (!history)
		return;
	free(history->stretches.items);
	free(history->turnabouts.items);
	free(history->calls.items);
	free(history->least_depths);
	free(history);
}

TW_DEFINE_AUTO(tw_history);

static void note_stray(struct tw_history *history, struct tw_stray stray)
{
	if (history->stray_count == TW_MAX_STRAYS)
		memmove(history->strays, history->strays + 1,
			--history->stray_count * sizeof stray);
	history->strays[history->stray_count++] = stray;
}

// `stretch` is NULL for a slice without instructions.
static struct tw_error *apply_journal(struct settling *settling, struct tw_stretch *stretch)
{
	struct tw_history *history = settling->history;
	struct tw_call_tracker *tracker = &settling->tracker;
	const struct tw_slice *slice = tracker->place.slice;
	struct low low = { history->stretches.count - 1, tracker->stack };
	if (stretch)
		TW_TRY(TW_PUSH(&settling->lows, low));
	for (uint64_t i = 0; i < slice->transfer_count; i++) {
		const struct tw_transfer *entry = tw_trace_journal_of(tracker->trace, slice) + i;
		bool is_regular;
		tracker->place.index = i;
		TW_TRY(tw_call_tracker_apply(tracker, &is_regular));
		if (tracker->has_strayed && slice->position + entry->after)
			note_stray(history, (struct tw_stray){ slice->position + entry->after,
							       entry->address });
		if (!stretch || entry->after >= slice->instructions)
			continue;
		low.stack = tracker->stack;
		if (!is_regular || entry->kind == TW_TRANSFER_RETURN)
			TW_TRY(TW_PUSH(&settling->lows, low));
		if (!is_regular)
			TW_TRY(TW_PUSH(&history->turnabouts,
				       (struct tw_turnabout){ entry->after, tracker->stack }));
		stretch->turnabout_count += !is_regular;
	}
	return NULL;
}

static struct tw_error *add_stretches(struct settling *settling,
				      const struct tw_indexed_thread *thread)
{
	struct tw_history *history = settling->history;
	struct tw_journal_place *place = &settling->tracker.place;
	uint64_t gaps = 0;
	uint8_t open_gap = 0;
	place->slices_end = thread->slices.items + thread->slices.count;
	TW_NEED(TW_RESERVE(&history->stretches, thread->slices.count));
	TW_EACH (slice, &thread->slices) {
		struct tw_stretch *stretch = NULL;
		if (slice->instructions) {
			stretch = &history->stretches.items[history->stretches.count++];
			*stretch =
				(struct tw_stretch){ .position = slice->position,
						     .tsc = slice->tsc,
						     .slice = slice,
						     .gaps = gaps - slice->continues_gap,
						     .first_turnabout = history->turnabouts.count,
						     .stack = settling->tracker.stack,
						     .cell = slice->cell,
						     .open_gap = open_gap };
		}
		place->slice = slice;
		TW_TRY(apply_journal(settling, stretch));
		gaps += slice->gaps - slice->continues_gap;
		if (slice->instructions || slice->gaps)
			open_gap = slice->last_gap;
	}
	return NULL;
}

static struct tw_error *plant_tree(const struct settling *settling)
{
	struct tw_history *history = settling->history;
	size_t leaves = 1;
	while (leaves < history->stretches.count)
		leaves *= 2;
	uint32_t *tree = history->least_depths = reallocarray(NULL, 2 * leaves, sizeof *tree);
	TW_NEED(tree);
	history->leaf_count = leaves;
	memset(tree, 0xff, 2 * leaves * sizeof *tree);
	TW_EACH (low, &settling->lows)
		tree[leaves + low->stretch] =
			TW_MIN(tree[leaves + low->stretch], history->calls.items[low->stack].depth);
	for (size_t node = leaves - 1; node; node--)
		tree[node] = TW_MIN(tree[2 * node], tree[2 * node + 1]);
	return NULL;
}

static struct tw_error *settle(struct tw_trace *trace, const struct tw_indexed_thread *thread,
			       struct tw_history **out)
{
	TW_AUTO(tw_history) struct tw_history *history = calloc(1, sizeof *history);
	TW_NEED(history);
	history->thread = &thread->info;
	TW_CLEANUP(deinit_settling)
	struct settling settling = { history, { .trace = trace, .calls = &history->calls }, { 0 } };
	TW_TRY(tw_call_tracker_init(&settling.tracker));
	TW_TRY(tw_call_tracker_seed(&settling.tracker, thread->slices.items));
	TW_TRY(add_stretches(&settling, thread));
	tw_calls_set_depths(&history->calls);
	TW_TRY(plant_tree(&settling));
	*out = TW_TAKE(history);
	return NULL;
}

static struct tw_error *find_or_settle(struct tw_trace *trace,
				       const struct tw_indexed_thread *thread,
				       const struct tw_history **out)
{
	if (!trace->histories)
		TW_NEED(trace->histories = calloc(trace->index.threads.count, sizeof(void *)));
	struct tw_history **slot = &trace->histories[thread->info.id - 1];
	if (!*slot)
		TW_TRY(settle(trace, thread, slot));
	*out = *slot;
	return NULL;
}

struct tw_error *tw_history_get(struct tw_trace *trace, tw_thread_id id,
				const struct tw_history **out)
{
	const struct tw_indexed_thread *thread;
	TW_TRY(tw_trace_find_thread(trace, id, &thread));
	if (!thread->info.instructions)
		return tw_error_new(TW_ERR_NOT_FOUND, "thread %" PRIu32 " %s", id,
				    trace->launches ? "never began: its launch ends early"
						    : "has only gaps and no instructions; "
						      "`tracewalk list` says why");
	pthread_mutex_lock(&trace->histories_lock);
	struct tw_error *error = find_or_settle(trace, thread, out);
	pthread_mutex_unlock(&trace->histories_lock);
	return error;
}

void tw_history_forget_all(struct tw_trace *trace)
{
	for (size_t i = 0; trace->histories && i < trace->index.threads.count; i++)
		tw_history_close(trace->histories[i]);
	free(TW_TAKE(trace->histories));
}

struct tw_error *tw_stretch_check(const struct tw_stretch *stretch)
{
	if (stretch->slice->instructions <= INT32_MAX)
		return NULL;
	return tw_error_new(TW_ERR_UNSUPPORTED,
			    "%" PRIu64 " instructions lie between two sync points, which is "
			    "too many to replay; record with a shorter PSB period",
			    stretch->slice->instructions);
}

size_t tw_history_find_below(const struct tw_history *history, size_t stretch,
			     enum tw_direction direction, uint32_t depth)
{
	const uint32_t *tree = history->least_depths;
	// Of two children, the one that the search meets first.
	size_t near = direction == TW_BACKWARD, node = history->leaf_count + stretch;
	while (node > 1 && (node % 2 != near || tree[node ^ 1] >= depth))
		node /= 2;
	if (node == 1)
		return SIZE_MAX;
	for (node ^= 1; node < history->leaf_count;) {
		node = 2 * node + near;
		node ^= tree[node] >= depth;
	}
	return node - history->leaf_count;
}
