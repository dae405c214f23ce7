#include "analysis/functions.h"
#include "analysis/inputs.h"
#include "analysis/trace_places.h"

static struct tw_error *add_runs(struct tw_trace_places *known, uint32_t event,
				 struct tw_counted_pair part)
{
	const uint32_t *places;
	TW_TRY(tw_trace_places_of_block(known, part.block, &places));
	for (unsigned i = 0; i < tw_counter_part_count(part.other); i++)
		TW_TRY(tw_profile_add(known->profile, event,
				      places[tw_counter_part_skipped(part.other) + i],
				      (struct tw_cost){ part.count, part.count }));
	return NULL;
}

// The branch that ends the block `from` went to `address`, in the mapping of the block `to`.
static struct tw_error *add_taken(struct tw_trace_places *known, uint32_t event,
				  struct tw_counted_pair pair, uint64_t address)
{
	const struct tw_graph *graph = known->trace->graph;
	struct tw_link link = { .event = event, .kind = TW_LINK_TAKEN, .cost.count = pair.count };
	const uint32_t *places;
	TW_TRY(tw_trace_places_of_block(known, pair.block, &places));
	link.from = places[tw_graph_block(graph, pair.block)->count - 1];
	TW_TRY(tw_trace_places_find(known,
				    tw_graph_mapping(graph, tw_graph_block(graph, pair.other)),
				    address, &link.to));
	return tw_profile_link(known->profile, link);
}

static struct tw_error *reserve_places(struct tw_trace_places *known,
				       const struct tw_counter *counter)
{
	size_t count = 0;
	for (uint32_t number = 0; number < counter->blocks.count; number++)
		if (counter->blocks.items[number].runs)
			count += tw_graph_block(known->trace->graph, number)->count;
	// Blocks overlap where a branch enters the middle of another.
	return tw_map_reserve(&known->profile->place_numbers, count * 3 / 4);
}

static struct tw_error *add_counts(struct tw_trace_places *known, const struct tw_counter *counter,
				   uint32_t event)
{
	const struct tw_graph *graph = known->trace->graph;
	TW_TRY(reserve_places(known, counter));
	for (uint32_t number = 0; number < counter->blocks.count; number++) {
		struct tw_block_count counted = counter->blocks.items[number];
		if (!counted.runs && !counted.amount)
			continue;
		const struct tw_block *block = tw_graph_block(graph, number);
		TW_TRY(add_runs(known, event,
				(struct tw_counted_pair){ number, tw_counter_part(0, block->count),
							  counted.runs }));
		if (counted.amount)
			TW_TRY(add_taken(known, event,
					 (struct tw_counted_pair){ number, number, counted.amount },
					 block->target));
	}
	TW_EACH (part, &counter->parts.all)
		TW_TRY(add_runs(known, event, *part));
	TW_EACH (target, &counter->targets.all)
		if (target->other)
			TW_TRY(add_taken(known, event, *target,
					 tw_graph_block(graph, target->other)->address));
	return NULL;
}

static struct tw_error *add_cycles(struct tw_trace_places *known, uint32_t event, uint32_t block,
				   struct tw_block_count timed)
{
	unsigned count = tw_graph_block(known->trace->graph, block)->count;
	uint64_t cycles =
		(timed.amount + (1u << (TW_CYCLE_FRACTION_BITS - 1))) >> TW_CYCLE_FRACTION_BITS;
	const uint32_t *places;
	TW_TRY(tw_trace_places_of_block(known, block, &places));
	for (unsigned i = 0; i < count; i++) {
		uint64_t share = cycles / count + (i < cycles % count);
		TW_TRY(tw_profile_add(known->profile, event, places[i],
				      (struct tw_cost){ share, share }));
	}
	return tw_profile_link(known->profile, (struct tw_link){ places[0],
								 places[count - 1],
								 event,
								 TW_LINK_TIMED_SPAN,
								 { timed.runs, cycles } });
}

static struct tw_error *add_lanes(struct tw_trace_places *known, const struct tw_census *census)
{
	static const char *const names[] = { TW_EVENT_ACTIVE_LANES, TW_EVENT_LANE_SLOTS,
					     TW_EVENT_BYTES, TW_EVENT_CACHE_LINES };
	struct tw_recording *recording = &known->trace->recording;
	uint32_t events[TW_COUNT(names)], place;
	for (size_t i = 0; i < TW_COUNT(names); i++)
		TW_TRY(tw_profile_find_event(known->profile, names[i], TW_UNIT_COUNT, false,
					     &events[i]));
	TW_EACH (usage, &census->lanes) {
		const uint64_t counts[] = { usage->lanes, usage->width, usage->bytes,
					    usage->lines };
		TW_TRY(tw_trace_places_find(
			known,
			tw_trace_mapping(known->trace, recording->kernel_view, usage->offset),
			usage->offset, &place));
		for (size_t i = 0; i < TW_COUNT(names); i++)
			if (counts[i])
				TW_TRY(tw_profile_add(known->profile, events[i], place,
						      (struct tw_cost){ counts[i], counts[i] }));
	}
	return NULL;
}

struct tw_error *tw_add_trace(struct tw_profile *profile, struct tw_trace *trace,
			      struct tw_excerpt excerpt, bool *has_gaps)
{
	TW_CLEANUP(tw_census_deinit) struct tw_census census = { 0 };
	TW_CLEANUP(tw_trace_places_deinit)
	struct tw_trace_places known = { .profile = profile, .trace = trace };
	const tw_block_counts *timed = &census.counter.timed;
	uint32_t executed, cycles;
	TW_TRY(tw_census_take(&census, trace, excerpt, &profile->reading));
	TW_TRY(tw_trace_check(trace));
	*has_gaps = census.has_gaps;
	TW_TRY(tw_profile_find_event(profile, TW_EVENT_EXECUTED, TW_UNIT_COUNT, false, &executed));
	TW_TRY(add_counts(&known, &census.counter, executed));
	if (trace->launches)
		TW_TRY(add_lanes(&known, &census));
	if (timed->count)
		TW_TRY(tw_profile_find_event(profile, TW_EVENT_TRACED_CYCLES, TW_UNIT_CYCLES, false,
					     &cycles));
	for (uint32_t block = 0; block < timed->count; block++)
		if (timed->items[block].runs)
			TW_TRY(add_cycles(&known, cycles, block, timed->items[block]));
	return tw_profile_wants_stacks(profile) ? tw_add_trace_stacks(&known, excerpt, executed)
						: NULL;
}
