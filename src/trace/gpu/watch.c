// Watchpoints in a capture, and the breakpoint on results that are no finite number. They see the
// whole work-group, since its threads take turns.
#include "trace/gpu/values.h"

// The part of the group's run that a move passes over.
struct passage {
	struct tw_gpu_rerun *rerun;
	uint32_t slot;
	enum tw_direction direction;
	uint64_t from, to;
};

static struct tw_error *probe_of(const struct tw_watch *watch, uint32_t slot,
				 struct tw_gpu_probe *out)
{
	static const enum tw_gpu_sought sought[] = { [TW_WATCH_NOT_FINITE] = TW_GPU_NOT_FINITE,
						     [TW_WATCH_CHANGE] = TW_GPU_CHANGE,
						     [TW_WATCH_READ] = TW_GPU_ANY_READ,
						     [TW_WATCH_ACCESS] = TW_GPU_ANY_ACCESS };
	*out = (struct tw_gpu_probe){ sought[watch->kind], .span.slot = slot };
	return watch->kind == TW_WATCH_NOT_FINITE
		       ? NULL
		       : tw_gpu_span_of(&watch->target, slot, &out->span);
}

// Gives the position where the watch would stop the move, or 0.
static struct tw_error *find_stop(const struct passage *passage, const struct tw_watch *watch,
				  uint64_t *out)
{
	bool is_forward = passage->direction == TW_FORWARD;
	bool stops_on = watch->kind == TW_WATCH_NOT_FINITE;
	struct tw_gpu_rerun *rerun = passage->rerun;
	struct tw_gpu_probe probe;
	struct tw_gpu_hit hit;
	TW_TRY(probe_of(watch, passage->slot, &probe));
	TW_TRY(tw_gpu_find_in_group(rerun, &probe,
				    tw_gpu_rerun_clock_of(rerun, passage->slot, passage->from) +
					    (stops_on && is_forward),
				    tw_gpu_rerun_clock_of(rerun, passage->slot, passage->to) +
					    (stops_on && is_forward),
				    passage->direction, &hit));
	*out = hit.seat.in ? tw_gpu_rerun_count_by(rerun, passage->slot, hit.clock + 1) +
				     (is_forward && !stops_on)
			   : 0;
	return NULL;
}

// The passage then ends with it.
static struct tw_error *find_nearest(struct tw_cursor *cursor, struct passage *passage,
				     const struct tw_watch **out)
{
	*out = NULL;
	TW_EACH (watch, &cursor->watches.list) {
		uint64_t position = 0;
		if (tw_breakpoints_find(&cursor->breakpoints, watch->number)->enabled)
			TW_TRY(find_stop(passage, watch, &position));
		if (position && (!*out || position != passage->to)) {
			*out = watch;
			passage->to = position;
		}
	}
	return NULL;
}

static struct tw_error *read_around(struct tw_cursor *cursor, const struct passage *passage,
				    const struct tw_watch *watch)
{
	struct tw_value *values[] = { &cursor->watches.before, &cursor->watches.after };
	uint64_t position = passage->to - (passage->direction == TW_FORWARD);
	struct tw_gpu_span span;
	TW_TRY(tw_gpu_span_of(&watch->target, passage->slot, &span));
	span.size_bytes = TW_MIN(span.size_bytes, TW_VALUE_MAX_BYTES);
	for (unsigned i = 0; i < TW_COUNT(values); i++) {
		*values[i] = (struct tw_value){ .size_bytes = (uint32_t)span.size_bytes };
		TW_TRY(tw_gpu_rerun_seek(
			passage->rerun,
			tw_gpu_rerun_clock_of(passage->rerun, passage->slot, position + i)));
		TW_TRY(tw_gpu_rerun_read(passage->rerun, span, values[i]->bytes,
					 values[i]->is_known));
	}
	return NULL;
}

struct tw_error *tw_launches_meet_watches(struct tw_cursor *cursor, uint64_t from, uint64_t *to,
					  uint32_t *number)
{
	TW_LEASE lease = tw_lease_take(cursor->trace->launches, &cursor->lookout.is_stopped);
	struct tw_gpu_seat seat =
		tw_launches_seat(lease.launches, cursor->tape.history->thread->id);
	struct passage whole = { lease.rerun, seat.slot, *to > from ? TW_FORWARD : TW_BACKWARD,
				 from, *to };
	TW_TRY(tw_gpu_rerun_enter(lease.rerun, seat.in, seat.group));
	for (;;) {
		struct passage passage = whole;
		const struct tw_watch *watch;
		TW_TRY(find_nearest(cursor, &passage, &watch));
		if (!watch)
			return NULL;
		if (!tw_watches_count_hit(cursor, watch)) {
			whole.from = passage.to;
			continue;
		}
		*number = watch->number;
		*to = passage.to;
		return watch->kind == TW_WATCH_NOT_FINITE ? NULL
							  : read_around(cursor, &passage, watch);
	}
}

struct tw_error *tw_breakpoint_add_not_finite(struct tw_cursor *cursor, uint32_t *number)
{
	TW_TRY(tw_launches_require(cursor->trace));
	return tw_watches_add(cursor, "nan", (struct tw_watch){ .kind = TW_WATCH_NOT_FINITE },
			      number);
}

struct tw_error *tw_cursor_gives_not_finite(struct tw_cursor *cursor, bool *does,
					    struct tw_lane_result *out)
{
	TW_TRY(tw_launches_require(cursor->trace));
	TW_LEASE lease = tw_lease_take(cursor->trace->launches, NULL);
	struct tw_gpu_probe probe = { TW_GPU_NOT_FINITE, .span.slot = TW_GPU_ANY_SLOT };
	struct tw_gpu_hit hit;
	uint64_t clock;
	TW_TRY(tw_lease_enter(lease, cursor->point.thread, cursor->point.position, &clock));
	TW_TRY(tw_gpu_find_in_group(lease.rerun, &probe, clock, clock + 1, TW_FORWARD, &hit));
	*does = hit.seat.in;
	return *does ? tw_launches_read_result(lease.rerun, &probe, &hit, (struct tw_element){ 0 },
					       out)
		     : NULL;
}
