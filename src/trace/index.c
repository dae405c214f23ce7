#include "trace/index.h"

// A slice without a time takes that of the one before it in its stream, and none is earlier than
// that one. Then sorting by time keeps each stream's order.
static void settle_times(struct tw_index *index)
{
	uint64_t latest = 0;
	TW_EACH (slice, &index->slices) {
		if (slice > index->slices.items && slice[-1].stream != slice->stream)
			latest = 0;
		slice->tsc = latest =
			slice->tsc == TW_UNKNOWN ? latest : TW_MAX(slice->tsc, latest);
	}
}

// `position` still holds the slice's place in the order of streams.
static int compare_slices(const void *left, const void *right, void *context)
{
	const struct tw_slice *a = left, *b = right;
	const struct tw_stream *streams = context;
	if (a->thread != b->thread)
		return TW_COMPARE(a->thread, b->thread);
	// Only a thread that moves between processors needs time to put its slices in order.
	if (a->tsc != b->tsc && streams[a->stream].info.cpu != TW_UNKNOWN)
		return TW_COMPARE(a->tsc, b->tsc);
	return TW_COMPARE(a->position, b->position);
}

static void sort_slices(struct tw_index *index, const struct tw_recording *recording)
{
	struct tw_slice *slices = index->slices.items;
	bool is_sorted = true;
	for (size_t i = 0; i < index->slices.count; i++) {
		slices[i].position = i;
		is_sorted &= !i || compare_slices(&slices[i - 1], &slices[i],
						  recording->streams.items) < 0;
	}
	if (!is_sorted)
		qsort_r(slices, index->slices.count, sizeof *slices, compare_slices,
			recording->streams.items);
}

void tw_slices_add_up(struct tw_slice *slices, size_t count, struct tw_thread_info *info)
{
	uint8_t open_gap = 0;
	for (struct tw_slice *slice = slices; slice < slices + count; slice++) {
		slice->position = info->instructions;
		slice->continues_gap = open_gap && slice->first_gap == open_gap;
		info->instructions += slice->instructions;
		info->gaps += slice->gaps - slice->continues_gap;
		if (slice->instructions || slice->gaps)
			open_gap = slice->last_gap;
	}
}

static uint64_t first_time(const struct tw_indexed_thread *thread)
{
	const struct tw_slice *slice = thread->slices.items;
	while (!slice->instructions && !slice->gaps)
		slice++;
	return slice->tsc;
}

static int compare_threads(const void *left, const void *right)
{
	const struct tw_indexed_thread *a = left, *b = right;
	int order = TW_COMPARE(first_time(a), first_time(b));
	return order ? order : TW_COMPARE(a->slices.items->thread, b->slices.items->thread);
}

struct tw_error *tw_index_arrange(struct tw_index *index, const struct tw_recording *recording)
{
	settle_times(index);
	sort_slices(index, recording);
	for (size_t first = 0, count; first < index->slices.count; first += count) {
		struct tw_slice *slices = &index->slices.items[first];
		for (count = 1;
		     first + count < index->slices.count && slices[count].thread == slices->thread;)
			count++;
		const struct tw_recorded_thread *recorded =
			&recording->threads.items[slices->thread];
		struct tw_indexed_thread thread = {
			{ .pid = recorded->pid, .tid = recorded->tid, .name = recorded->name },
			{ slices, count }
		};
		tw_slices_add_up(slices, count, &thread.info);
		if (thread.info.instructions || thread.info.gaps)
			TW_TRY(TW_PUSH(&index->threads, thread));
	}
	TW_SORT(&index->threads, compare_threads);
	TW_EACH (thread, &index->threads)
		thread->info.id = (tw_thread_id)(thread - index->threads.items) + 1;
	return NULL;
}

void tw_index_deinit(struct tw_index *index)
{
	free(index->slices.items);
	free(index->journal.items);
	tw_code_filter_deinit(&index->filter);
	free(index->threads.items);
	*index = (struct tw_index){ 0 };
}
