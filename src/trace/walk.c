// Expands the slices that a range touches, with the same walker whose counts the index holds.
#include "trace/expansion.h"

// Packets are decoded until they have given this many items.
#define BATCH_ITEMS 256

struct tw_walk {
	const struct tw_slice *slice, *slices_end;
	uint64_t first, last, total;
	// The instructions before the next item.
	uint64_t position;
	// Estimates of time can overshoot the next exact one. No item is earlier than the one
	// before.
	uint64_t latest_tsc;
	bool is_started, hides_gap;
	tw_items items;
	size_t next_item;
	struct tw_expander expander;
};

struct tw_error *tw_walk_open(struct tw_trace *trace, tw_thread_id id, uint64_t first,
			      uint64_t last, struct tw_walk **out)
{
	const struct tw_indexed_thread *thread;
	TW_TRY(tw_trace_find_range(trace, id, first, last, &thread));
	uint64_t total = thread->info.instructions;
	struct tw_walk *walk = *out = calloc(1, sizeof *walk);
	TW_NEED(walk);
	// A GPU's thread that never began has none.
	if (thread->slices.count) {
		walk->slice = thread->slices.items +
			      (first == 1 ? 0 : TW_RANK(&thread->slices, position, first - 1) - 1);
		walk->slices_end = thread->slices.items + thread->slices.count;
	}
	walk->first = first;
	walk->last = TW_MIN(last, total);
	walk->total = total;
	tw_expander_init(&walk->expander, trace);
	walk->expander.walker.items = &walk->items;
	return NULL;
}

void tw_walk_name_blocks(struct tw_walk *walk)
{
	walk->expander.walker.names_blocks = true;
}

void tw_walk_close(struct tw_walk *walk)
{
	if (!walk)
		return;
	tw_expander_deinit(&walk->expander);
	free(walk->items.items);
	free(walk);
}

static struct tw_error *start_slice(struct tw_walk *walk)
{
	const struct tw_slice *slice = walk->slice;
	TW_TRY(tw_expander_start(&walk->expander, slice));
	walk->position = slice->position;
	walk->hides_gap = slice->continues_gap;
	walk->is_started = true;
	return NULL;
}

static bool is_slice_over(const struct tw_walk *walk)
{
	return tw_walker_is_past_turn(&walk->expander.walker, walk->slice->turn);
}

static struct tw_error *decode_more(struct tw_walk *walk)
{
	walk->items.count = walk->next_item = 0;
	if (!walk->is_started) {
		TW_TRY(start_slice(walk));
	} else if (is_slice_over(walk)) {
		if (walk->position != walk->slice->position + walk->slice->instructions)
			return tw_trace_error_changed();
		walk->slice++;
		walk->is_started = false;
		return NULL;
	}
	while (walk->items.count < BATCH_ITEMS && !is_slice_over(walk))
		tw_walker_step(&walk->expander.walker);
	return tw_walker_check(&walk->expander.walker);
}

static struct tw_error *trim_front(struct tw_walk *walk, struct tw_item *run)
{
	for (; run->position < walk->first; run->position++, run->count--) {
		uint8_t bytes[TW_ANY_INSN_BYTES];
		struct tw_insn insn;
		TW_TRY(tw_trace_decode(walk->expander.trace, run->space, run->mode, run->address,
				       bytes, &insn));
		run->address += insn.size_bytes;
	}
	return NULL;
}

// Numbers the item, and says whether the range takes any of it.
static bool place(struct tw_walk *walk, struct tw_item *item)
{
	item->stream = walk->slice->stream;
	if (item->tsc != TW_UNKNOWN)
		item->tsc = walk->latest_tsc = TW_MAX(item->tsc, walk->latest_tsc);
	item->position = walk->position + (item->type == TW_ITEM_RUN);
	if (item->type == TW_ITEM_RUN) {
		walk->position += item->count;
		if (walk->position > walk->last) {
			item->count -= (uint32_t)TW_MIN(walk->position - walk->last, item->count);
			item->kind &= ~TW_RUN_ENDS_SKIPPED;
		}
		return walk->position >= walk->first && item->count;
	}
	if (item->type == TW_ITEM_GAP && walk->hides_gap) {
		walk->hides_gap = false;
		return false;
	}
	return walk->position >= walk->first || walk->first == 1;
}

struct tw_error *tw_walk_read(struct tw_walk *walk, struct tw_item *items, size_t capacity,
			      size_t *filled)
{
	size_t count = *filled = 0;
	while (count < capacity && walk->slice < walk->slices_end &&
	       (walk->position < walk->last || walk->last == walk->total)) {
		if (walk->next_item == walk->items.count) {
			TW_TRY(decode_more(walk));
			continue;
		}
		struct tw_item *item = &items[count];
		*item = walk->items.items[walk->next_item++];
		if (!place(walk, item))
			continue;
		if (TW_UNLIKELY(item->position < walk->first) && item->type == TW_ITEM_RUN)
			TW_TRY(trim_front(walk, item));
		count++;
	}
	*filled = count;
	return NULL;
}
