// Masks are not stored. A stretch of them is made by running that part of the group again.
#include "trace/gpu/launches.h"

struct reader {
	struct tw_gpu_onlooker onlooker;
	struct tw_launches *launches;
	uint32_t enabled;
};

static void note_enabled(struct tw_gpu_onlooker *onlooker)
{
	((struct reader *)onlooker)->enabled = onlooker->step.thread->active;
}

static void note_beat(struct tw_gpu_onlooker *onlooker)
{
	struct tw_launches *launches = ((struct reader *)onlooker)->launches;
	const struct tw_gen_insn *insn = &onlooker->step.op->insn;
	if (launches->kept_count < TW_MASKS_KEPT)
		launches->kept[launches->kept_count++] = (struct tw_beat){
			(uint32_t)insn->offset, onlooker->step.lanes << insn->first_lane,
			((struct reader *)onlooker)->enabled, insn->ignores_mask
		};
}

static struct tw_error *keep(struct tw_lease lease, tw_thread_id thread, uint64_t position)
{
	struct tw_launches *launches = lease.launches;
	struct tw_gpu_seat seat = tw_launches_seat(launches, thread);
	struct reader reader = { { note_enabled, .after = note_beat, seat.slot },
				 .launches = launches };
	uint64_t key = tw_seat_flow_key(seat), clock;
	if (key == launches->kept_key && position == launches->kept_position)
		return NULL;
	launches->kept_key = launches->kept_count = 0;
	TW_TRY(tw_lease_enter(lease, thread, position + 1, &clock));
	TW_TRY(tw_gpu_rerun_show(
		lease.rerun, clock,
		tw_gpu_rerun_clock_of(lease.rerun, seat.slot, position + 1 + TW_MASKS_KEPT),
		&reader.onlooker));
	launches->kept_key = key;
	launches->kept_position = position;
	return NULL;
}

struct tw_error *tw_launches_read_beats(struct tw_launches *launches, tw_thread_id thread,
					uint64_t first, size_t count, struct tw_beat *out)
{
	TW_LEASE lease = tw_lease_take(launches, NULL);
	for (size_t part; count; count -= part, first += part, out += part) {
		size_t skipped = (first - 1) % TW_MASKS_KEPT;
		TW_TRY(keep(lease, thread, first - 1 - skipped));
		if (skipped >= launches->kept_count)
			return tw_trace_error_changed();
		part = TW_MIN(count, launches->kept_count - skipped);
		memcpy(out, launches->kept + skipped, part * sizeof *out);
	}
	return NULL;
}

struct tw_error *tw_trace_masks(struct tw_trace *trace, tw_thread_id thread, uint64_t first,
				size_t count, uint64_t *masks)
{
	const struct tw_thread_info *info = tw_trace_thread(trace, thread);
	struct tw_beat beats[256] = { 0 };
	TW_TRY(tw_launches_require(trace));
	if (!info || !first || tw_add_clamped(first - 1, count) > info->instructions)
		return tw_error_new(TW_ERR_USAGE,
				    "thread %" PRIu32 " has no %zu instructions from %" PRIu64
				    " on",
				    thread, count, first);
	for (size_t done = 0, part; done < count; done += part) {
		part = TW_MIN(count - done, TW_COUNT(beats));
		TW_TRY(tw_launches_read_beats(trace->launches, thread, first + done, part, beats));
		for (size_t i = 0; i < part; i++)
			masks[done + i] = beats[i].ignores_mask ? TW_UNKNOWN : beats[i].mask;
	}
	return NULL;
}
