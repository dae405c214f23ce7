#include "flow/counter.h"

bool tw_counter_grow(struct tw_counter *counter, tw_block_counts *counts, uint32_t block)
{
	counter->failed |= !TW_EXTEND(counts, (size_t)(block | 4095) + 1);
	return block < counts->count;
}

void tw_counter_add_pair(struct tw_counter *counter, struct tw_counted_pairs *pairs,
			 struct tw_counted_pair more)
{
	uint32_t number = tw_map_get(&pairs->numbers, more.block, more.other);
	if (number)
		pairs->all.items[number - 1].count += more.count;
	else if (!tw_succeeded(TW_PUSH(&pairs->all, more)) ||
		 !tw_succeeded(tw_map_set(&pairs->numbers, more.block, more.other,
					  (uint32_t)pairs->all.count)))
		counter->failed = true;
}

struct tw_error *tw_counter_merge(struct tw_counter *counter, const struct tw_counter *other)
{
	for (uint32_t block = 0; block < other->blocks.count; block++)
		tw_counter_add(counter, &counter->blocks, block, other->blocks.items[block]);
	for (uint32_t block = 0; block < other->timed.count; block++)
		tw_counter_add(counter, &counter->timed, block, other->timed.items[block]);
	TW_EACH (part, &other->parts.all)
		tw_counter_add_pair(counter, &counter->parts, *part);
	TW_EACH (target, &other->targets.all)
		tw_counter_add_pair(counter, &counter->targets, *target);
	TW_NEED(!counter->failed && !other->failed);
	return NULL;
}

void tw_counter_deinit(struct tw_counter *counter)
{
	free(counter->blocks.items);
	free(counter->timed.items);
	free(counter->parts.all.items);
	free(counter->targets.all.items);
	tw_map_deinit(&counter->parts.numbers);
	tw_map_deinit(&counter->targets.numbers);
	*counter = (struct tw_counter){ 0 };
}
