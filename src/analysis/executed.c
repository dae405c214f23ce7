#include "analysis/executed.h"

#include "image/names.h"

void tw_executions_deinit(struct tw_executions *executions)
{
	tw_census_deinit(&executions->census);
	free(executions->list.items);
}

// Moves on to the block's instruction number `index`. `at` is the one before, if there is one.
static void step(const struct tw_graph *graph, const struct tw_block *block, unsigned index,
		 struct tw_executed *at)
{
	bool is_last = index + 1 == block->count;
	at->address = index ? at->address + at->size_bytes : block->address;
	at->mapping = tw_graph_mapping(graph, block);
	at->image_address =
		at->mapping->symbol ? at->address : tw_names_address(at->mapping, at->address);
	at->size_bytes = (uint8_t)((is_last ? tw_block_end(block)
					    : tw_graph_step_over(graph, block, at->address)) -
				   at->address);
	at->kind = is_last ? block->kind : TW_INSN_PLAIN;
	at->target = is_last ? tw_graph_address(graph, block->target) : TW_UNKNOWN;
}

struct tw_executed tw_executed_last(const struct tw_trace *trace, uint32_t number)
{
	const struct tw_block *block = tw_graph_block(trace->graph, number);
	struct tw_executed at = { 0 };
	for (unsigned i = 0; i < block->count; i++)
		step(trace->graph, block, i, &at);
	return at;
}

static struct tw_error *add(tw_executed_list *list, const struct tw_graph *graph,
			    struct tw_counted_pair part, uint64_t taken_count)
{
	const struct tw_block *block = tw_graph_block(graph, part.block);
	unsigned first = tw_counter_part_skipped(part.other),
		 end = first + tw_counter_part_count(part.other);
	struct tw_executed at = { .count = part.count };
	for (unsigned i = 0; i < end; i++) {
		step(graph, block, i, &at);
		at.taken_count = i + 1 == block->count ? taken_count : 0;
		if (i >= first)
			TW_TRY(TW_PUSH(list, at));
	}
	return NULL;
}

static int compare(const void *first, const void *second)
{
	const struct tw_executed *a = first, *b = second;
	if (a->mapping->image != b->mapping->image)
		return TW_COMPARE(a->mapping->image->index, b->mapping->image->index);
	if (a->mapping != b->mapping && (a->mapping->symbol || b->mapping->symbol))
		return TW_COMPARE(a->mapping->symbol ? a->mapping->order + 1 : 0,
				  b->mapping->symbol ? b->mapping->order + 1 : 0);
	return TW_COMPARE(a->image_address, b->image_address);
}

static void merge(tw_executed_list *list)
{
	size_t kept = 0;
	TW_SORT(list, compare);
	TW_EACH (next, list) {
		if (!kept || compare(&list->items[kept - 1], next)) {
			list->items[kept++] = *next;
			continue;
		}
		// A block that was cut short, or whose branch was skipped, knows of no branch.
		struct tw_executed *last = &list->items[kept - 1], other = *next;
		if (other.kind > last->kind) {
			other = *last;
			*last = *next;
		}
		last->count += other.count;
		last->taken_count += other.taken_count;
	}
	list->count = kept;
}

struct tw_error *tw_executions_init(struct tw_executions *executions, const struct tw_job *job)
{
	const struct tw_graph *graph = job->trace->graph;
	const struct tw_counter *counter = &executions->census.counter;
	TW_TRY(tw_job_count(job, &executions->census));
	for (uint32_t number = 0; number < counter->blocks.count; number++) {
		struct tw_block_count counted = counter->blocks.items[number];
		if (!counted.runs && !counted.amount)
			continue;
		uint32_t part = tw_counter_part(0, tw_graph_block(graph, number)->count);
		TW_TRY(add(&executions->list, graph,
			   (struct tw_counted_pair){ number, part, counted.runs }, counted.amount));
	}
	TW_EACH (part, &counter->parts.all)
		TW_TRY(add(&executions->list, graph, *part, 0));
	merge(&executions->list);
	size_t kept = 0;
	TW_EACH (each, &executions->list)
		if (each->count)
			executions->list.items[kept++] = *each;
	executions->list.count = kept;
	return NULL;
}

tw_executed_list tw_executed_of(const tw_executed_list *list, const struct tw_image *image)
{
	tw_executed_list part = { 0 };
	TW_EACH (at, list)
		if (at->mapping->image == image && !at->mapping->symbol && !part.count++)
			part.items = at;
	return part;
}

const struct tw_executed *tw_executed_at(const tw_executed_list *list, uint64_t image_address)
{
	size_t rank = TW_RANK(list, image_address, image_address);
	return rank && list->items[rank - 1].image_address == image_address ? &list->items[rank - 1]
									    : NULL;
}
