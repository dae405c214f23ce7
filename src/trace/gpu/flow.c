// Runs a work-group again, and lowers what each of its threads does to packets for the one decoder.
#include "flow/lowering.h"
#include "isa/gpu.h"
#include "trace/gpu/launches.h"

struct track {
	// 0 for a thread that needs no flow.
	uint64_t key;
	struct tw_lowering lowering;
	// Under way, unless its count is 0.
	struct tw_span span;
	TW_VEC(uint64_t) syncs;
};

struct lowerer {
	struct tw_gpu_onlooker onlooker;
	const struct tw_gpu_surveyed_kernel *kernel;
	enum tw_mode mode;
	TW_VEC(struct track) tracks;
	struct tw_error *error;
};

static void deinit_lowerer(struct lowerer *lowerer)
{
	TW_EACH (track, &lowerer->tracks) {
		tw_lowering_deinit(&track->lowering);
		free(track->syncs.items);
	}
	free(lowerer->tracks.items);
}

void tw_launch_flow_close(struct tw_launch_flow *flow)
{
	if (!flow)
		return;
	free(flow->stream.pieces.items);
	free(flow->slices.items);
	free(flow->journal.items);
	tw_buffer_deinit(&flow->packets);
	free(flow);
}

TW_DEFINE_AUTO(tw_launch_flow);

static void end_span(struct lowerer *lowerer, struct track *track)
{
	uint64_t last_sync = track->lowering.last_sync;
	tw_lowering_run(&track->lowering, &track->span, TW_VERDICT_RAN);
	track->span.count = 0;
	if (track->lowering.last_sync != last_sync)
		tw_error_keep_first(&lowerer->error,
				    TW_PUSH(&track->syncs, track->lowering.last_sync));
}

static void lower_step(struct tw_gpu_onlooker *onlooker)
{
	struct lowerer *lowerer = (struct lowerer *)onlooker;
	struct track *track = &lowerer->tracks.items[tw_gpu_slot(onlooker->step.thread)];
	const struct tw_gpu_op *op = onlooker->step.op;
	struct tw_bytes code = lowerer->kernel->code;
	uint64_t offset = op->insn.offset, address = lowerer->kernel->address + offset;
	if (!track->key)
		return;
	struct tw_insn insn = { TW_UNKNOWN, .size_bytes = (uint8_t)(op[1].insn.offset - offset) };
	if (op->kind != TW_GPU_CALCULATES)
		tw_gpu_decode(lowerer->mode,
			      (struct tw_bytes){ code.data + offset, code.size - offset }, address,
			      &insn);
	track->span = (struct tw_span){ track->span.count ? track->span.start : address,
					address + insn.size_bytes,
					insn.target,
					TW_UNKNOWN,
					track->span.count + 1,
					.mode = TW_MODE_AARCH64,
					.kind = (uint8_t)tw_insn_flow_kind(&insn, address),
					insn.size_bytes };
	if (insn.kind != TW_INSN_PLAIN)
		end_span(lowerer, track);
}

static struct tw_error *slice_flow(struct tw_launches *launches, const struct track *track,
				   struct tw_launch_flow *flow)
{
	struct tw_walker *walker = &launches->expander.walker;
	for (size_t i = 0; i < track->syncs.count; i++) {
		struct tw_slice whole = { track->syncs.items[i],
					  i + 1 < track->syncs.count ? track->syncs.items[i + 1]
								     : flow->packets.size,
					  .stream = launches->flow_count, .cell = TW_ANY_CELL };
		struct tw_segment segment;
		TW_TRY(tw_segment_load(&launches->expander.window, &flow->stream, whole.start,
				       whole.end, &segment));
		TW_TRY(tw_walker_start(walker, &segment));
		while (!walker->finished)
			tw_walker_step(walker);
		TW_TRY(tw_walker_check(walker));
		TW_TRY(tw_slices_add_turns(&flow->slices, &flow->journal, walker, whole));
	}
	TW_EACH (slice, &flow->slices)
		slice->tsc = 0;
	return NULL;
}

static struct tw_error *keep_flow(struct tw_launches *launches, struct track *track,
				  uint64_t instructions)
{
	TW_AUTO(tw_launch_flow) struct tw_launch_flow *flow = calloc(1, sizeof *flow);
	struct tw_thread_info sums = { 0 };
	TW_NEED(flow);
	tw_lowering_halt(&track->lowering);
	flow->packets = track->lowering.encoder.out;
	track->lowering.encoder.out = (struct tw_buffer){ 0 };
	TW_TRY(tw_buffer_check(&flow->packets));
	flow->stream = (struct tw_stream){ { 0, TW_UNKNOWN, TW_UNKNOWN },
					   .switches = &launches->only_switch,
					   .switch_count = 1 };
	TW_TRY(tw_stream_add(&flow->stream,
			     (struct tw_piece){ .size_bytes = flow->packets.size,
						.stored = tw_buffer_bytes(&flow->packets),
						.file_offset = TW_UNKNOWN }));
	launches->expander.window.stream = NULL;
	TW_TRY(slice_flow(launches, track, flow));
	tw_slices_add_up(flow->slices.items, flow->slices.count, &sums);
	if (sums.instructions != instructions || sums.gaps)
		return tw_error_new(TW_ERR_FORMAT,
				    "a thread's path does not fit its kernel's code, so the "
				    "capture is damaged; capture it again");
	TW_TRY(tw_map_set(&launches->flow_numbers, track->key, 0, launches->flow_count + 1));
	launches->flows[launches->flow_count++] = TW_TAKE(flow);
	return NULL;
}

// Gives a track to the first thread of each flow that is not yet known.
static struct tw_error *plan(const struct tw_launches *launches, struct tw_gpu_seat seat,
			     struct lowerer *lowerer)
{
	TW_NEED(TW_EXTEND(&lowerer->tracks, seat.in->launch.threads));
	for (seat.slot = 0; seat.slot < lowerer->tracks.count; seat.slot++) {
		struct track *track = &lowerer->tracks.items[seat.slot];
		uint64_t key = tw_seat_flow_key(seat);
		bool is_new = tw_gpu_seat_stint(seat)->instructions &&
			      !tw_map_get(&launches->flow_numbers, key, 0);
		for (const struct track *other = lowerer->tracks.items; other < track; other++)
			is_new &= other->key != key;
		track->key = is_new ? key : 0;
		tw_lowering_init(&track->lowering);
	}
	return NULL;
}

static struct tw_error *lower_group(struct tw_lease lease, struct tw_gpu_seat seat)
{
	struct tw_launches *launches = lease.launches;
	TW_CLEANUP(deinit_lowerer)
	struct lowerer lowerer = { { .after = lower_step, TW_GPU_ANY_SLOT },
				   seat.in->kernel,
				   .mode = launches->trace->recording.config.first_mode };
	TW_TRY(plan(launches, seat, &lowerer));
	TW_TRY(tw_gpu_rerun_enter(lease.rerun, seat.in, seat.group));
	struct tw_error *error = tw_gpu_rerun_show(lease.rerun, 0, UINT64_MAX, &lowerer.onlooker);
	TW_EACH (track, &lowerer.tracks)
		if (track->span.count)
			end_span(&lowerer, track);
	tw_error_keep_first(&error, TW_TAKE(lowerer.error));
	TW_TRY(error);
	for (seat.slot = 0; seat.slot < lowerer.tracks.count; seat.slot++)
		if (lowerer.tracks.items[seat.slot].key)
			TW_TRY(keep_flow(launches, &lowerer.tracks.items[seat.slot],
					 tw_gpu_seat_stint(seat)->instructions));
	return NULL;
}

struct tw_error *tw_launches_give_flow(struct tw_launches *launches, tw_thread_id id)
{
	TW_LEASE lease = tw_lease_take(launches, NULL);
	struct tw_indexed_thread *thread = &launches->trace->index.threads.items[id - 1];
	if (thread->slices.count || !thread->info.instructions)
		return NULL;
	struct tw_gpu_seat seat = tw_launches_seat(launches, id);
	uint64_t key = tw_seat_flow_key(seat);
	if (!tw_map_get(&launches->flow_numbers, key, 0))
		TW_TRY(lower_group(lease, seat));
	const struct tw_launch_flow *flow =
		launches->flows[tw_map_get(&launches->flow_numbers, key, 0) - 1];
	thread->slices.items = flow->slices.items;
	thread->slices.count = flow->slices.count;
	return NULL;
}
