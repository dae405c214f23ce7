#include "trace/parked.h"

#define MAX_RETURNS 32
#define MAX_LOOKAHEAD_ENTRIES 1024

struct returns {
	uint64_t addresses[MAX_RETURNS];
	size_t count;
};

struct tw_error *tw_parked_add(struct tw_call_tracker *tracker)
{
	const struct tw_call *top = &tracker->calls->items[tracker->stack];
	if (top->kind != TW_CALL_PLAIN)
		return NULL;
	uint32_t number = tw_map_get(&tracker->parked_numbers, top->address, 0);
	if (!number) {
		TW_TRY(TW_PUSH(&tracker->parked, (tw_stacks){ 0 }));
		number = (uint32_t)tracker->parked.count;
		TW_TRY(tw_map_set(&tracker->parked_numbers, top->address, 0, number));
	}
	return TW_PUSH(&tracker->parked.items[number - 1], tracker->stack);
}

static const struct tw_transfer *next_entry(const struct tw_trace *trace,
					    struct tw_journal_place *place)
{
	for (place->index++; place->index >= place->slice->transfer_count; place->index = 0)
		if (++place->slice == place->slices_end)
			return NULL;
	return tw_trace_journal_of(trace, place->slice) + place->index;
}

// The returns to calls that are open now, up to the next thing that is neither call nor return.
static struct returns look_ahead(const struct tw_call_tracker *tracker)
{
	struct returns found = { .count = 0 };
	struct tw_journal_place place = tracker->place;
	size_t newer_calls = 0;
	for (size_t i = 0; i < MAX_LOOKAHEAD_ENTRIES && found.count < MAX_RETURNS; i++) {
		const struct tw_transfer *entry = next_entry(tracker->trace, &place);
		if (!entry || tw_stack_is_loaded(entry->use) || entry->kind == TW_TRANSFER_LOSS)
			break;
		newer_calls -= entry->kind == TW_TRANSFER_RETURN && entry->use == TW_STACK_SKIPS &&
			       newer_calls;
		if (entry->kind == TW_TRANSFER_CALL)
			newer_calls++;
		else if (entry->kind == TW_TRANSFER_RETURN && newer_calls)
			newer_calls--;
		else if (entry->kind == TW_TRANSFER_RETURN)
			found.addresses[found.count++] = entry->address;
	}
	return found;
}

// A stack that runs out of known calls fits whatever follows.
static size_t count_fitting(const tw_calls *calls, uint32_t stack, const struct returns *returns)
{
	for (size_t count = 0; count < returns->count; count++) {
		stack = calls->items[stack].parent;
		if (calls->items[stack].kind != TW_CALL_PLAIN)
			return count ? returns->count : 0;
		if (calls->items[stack].address != returns->addresses[count])
			return count;
	}
	return returns->count;
}

uint64_t tw_parked_find(const struct tw_call_tracker *tracker, uint64_t start, uint64_t end)
{
	TW_EACH (stacks, &tracker->parked) {
		const struct tw_call *top =
			stacks->count ? &tracker->calls->items[*stacks->items] : NULL;
		if (top && tw_call_site(top) >= start && tw_call_site(top) < end)
			return top->address;
	}
	return TW_UNKNOWN;
}

uint32_t tw_parked_take(struct tw_call_tracker *tracker, uint64_t address)
{
	uint32_t number = tw_map_get(&tracker->parked_numbers, address, 0);
	tw_stacks *stacks = number ? &tracker->parked.items[number - 1] : NULL;
	if (!stacks || !stacks->count)
		return 0;
	size_t best = 0;
	if (stacks->count > 1) {
		struct returns returns = look_ahead(tracker);
		for (size_t i = 0, most = 0; i < stacks->count && most < returns.count; i++) {
			size_t count = count_fitting(tracker->calls, stacks->items[i], &returns);
			best = count > most ? i : best;
			most = TW_MAX(most, count);
		}
	}
	uint32_t stack = stacks->items[best];
	memmove(&stacks->items[best], &stacks->items[best + 1],
		(--stacks->count - best) * sizeof stack);
	return stack;
}
