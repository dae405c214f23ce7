#include "trace/gpu/counts.h"

#include "trace/gpu/launches.h"

struct metering {
	struct tw_gpu_onlooker onlooker;
	struct tw_gpu_meter meter;
};

static void deinit_metering(struct metering *metering)
{
	free(metering->meter.usage.items);
}

static void meter_touch(struct tw_gpu_onlooker *onlooker, const struct tw_gpu_touch *touch)
{
	tw_gpu_meter_touch(&((struct metering *)onlooker)->meter, onlooker->step.op, touch);
}

static void meter_step(struct tw_gpu_onlooker *onlooker)
{
	tw_gpu_meter_step(&((struct metering *)onlooker)->meter, &onlooker->step);
}

// Adds to the census's own, which go by address.
static struct tw_error *add_usage(struct tw_census *census, struct tw_map *numbers,
				  const struct tw_gpu_surveyed_kernel *kernel,
				  const struct tw_gpu_usage *usage, size_t count)
{
	for (const struct tw_gpu_usage *more = usage; more < usage + count; more++) {
		uint64_t address = kernel->address + more->offset;
		if (!more->runs || more->offset >= kernel->code.size)
			continue;
		uint32_t number = tw_map_get(numbers, address, 0);
		if (!number) {
			TW_TRY(TW_PUSH(&census->lanes, (struct tw_gpu_usage){ .offset = address }));
			TW_TRY(tw_map_set(numbers, address, 0,
					  number = (uint32_t)census->lanes.count));
		}
		tw_gpu_usage_add(&census->lanes.items[number - 1], more);
	}
	return NULL;
}

static struct tw_error *meter_excerpt(struct tw_census *census, struct tw_map *numbers,
				      struct tw_launches *launches, struct tw_excerpt excerpt)
{
	TW_LEASE lease = tw_lease_take(launches, NULL);
	tw_thread_id thread = excerpt.thread->info.id;
	struct tw_gpu_seat seat = tw_launches_seat(launches, thread);
	TW_CLEANUP(deinit_metering)
	struct metering metering = { .onlooker = { .touch = meter_touch, meter_step, seat.slot } };
	uint64_t clock;
	TW_TRY(tw_lease_enter(lease, thread, excerpt.first, &clock));
	TW_TRY(tw_gpu_meter_init(&metering.meter, lease.rerun->launch.kernel));
	TW_TRY(tw_gpu_rerun_show(
		lease.rerun, clock,
		tw_gpu_rerun_clock_of(lease.rerun, seat.slot, tw_add_clamped(excerpt.last, 1)),
		&metering.onlooker));
	return add_usage(census, numbers, seat.in->kernel, metering.meter.usage.items,
			 metering.meter.usage.count);
}

// Each instruction counts as the start of the block that begins with it.
static struct tw_error *count_blocks(struct tw_census *census, struct tw_launches *launches)
{
	TW_LEASE lease = tw_lease_take(launches, NULL);
	const struct tw_recording *recording = &launches->trace->recording;
	struct tw_counter *counter = &census->counter;
	uint32_t scope = tw_scope(recording->kernel_view, recording->config.first_mode);
	TW_EACH (usage, &census->lanes) {
		uint32_t number =
			tw_finder_find(&lease.launches->expander.finder, scope, usage->offset);
		const struct tw_block *block = tw_graph_block(launches->trace->graph, number);
		if (block->count == 1)
			tw_counter_add(counter, &counter->blocks, number,
				       (struct tw_block_count){ usage->runs,
								block->kind == TW_INSN_CONDITIONAL
									? usage->jumps
									: 0 });
		else if (block->count)
			tw_counter_add_pair(counter, &counter->parts,
					    (struct tw_counted_pair){ number, tw_counter_part(0, 1),
								      usage->runs });
	}
	TW_NEED(!counter->failed);
	return NULL;
}

struct tw_error *tw_launches_count(struct tw_census *census, struct tw_trace *trace,
				   struct tw_excerpt excerpt)
{
	TW_CLEANUP(tw_map_deinit) struct tw_map numbers = { 0 };
	if (excerpt.thread)
		TW_TRY(meter_excerpt(census, &numbers, trace->launches, excerpt));
	else
		TW_EACH (in, &trace->launches->survey->launches)
			TW_TRY(add_usage(census, &numbers, in->kernel, in->usage.items,
					 in->usage.count));
	TW_SORT_BY(&census->lanes, offset);
	return count_blocks(census, trace->launches);
}
