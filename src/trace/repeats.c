// A round runs from one jump back to the next that goes to the same place at the same depth.
#include "trace/jumps.h"
#include <tracewalk/repeats.h>

#define MAX_PERIOD ((uint64_t)1 << 16)
#define RING (4 * MAX_PERIOD)
#define RECENT_BITS 14

struct tw_repeats {
	struct tw_tape tape;
	struct tw_jumps jumps;
	uint64_t last;
	// Jumps are numbered from 1. `read` have been put in the ring, and `next` is to be looked
	// at.
	uint64_t read, next;
	bool has_ended;
	// By a hash of where it went, the last jump back.
	uint64_t recent[1 << RECENT_BITS];
	struct tw_jump ring[RING];
};

TW_DEFINE_AUTO(tw_repeats);

void tw_repeats_close(struct tw_repeats *repeats)
{
	if (repeats)
		tw_tape_deinit(&repeats->tape);
	free(repeats);
}

struct tw_error *tw_repeats_open(struct tw_trace *trace, tw_thread_id thread, uint64_t first,
				 uint64_t last, struct tw_repeats **out)
{
	TW_AUTO(tw_repeats) struct tw_repeats *repeats = calloc(1, sizeof *repeats);
	const struct tw_indexed_thread *found;
	TW_NEED(repeats);
	tw_tape_init(&repeats->tape, trace);
	TW_TRY(tw_trace_find_range(trace, thread, first, last, &found));
	repeats->last = last;
	repeats->next = 1;
	if (!(repeats->has_ended = !found->info.instructions)) {
		TW_TRY(tw_history_get(trace, thread, &repeats->tape.history));
		TW_TRY(tw_jumps_start(&repeats->jumps, &repeats->tape, first));
	}
	*out = TW_TAKE(repeats);
	return NULL;
}

// NULL past the last.
static inline struct tw_error *get(struct tw_repeats *repeats, uint64_t number,
				   const struct tw_jump **out)
{
	while (number > repeats->read && !repeats->has_ended) {
		struct tw_jump *jump = &repeats->ring[(repeats->read + 1) % RING];
		TW_TRY(tw_jumps_next(&repeats->jumps, jump));
		repeats->has_ended = !jump->position || jump->position - 1 > repeats->last;
		repeats->read += !repeats->has_ended;
	}
	*out = number > repeats->read ? NULL : &repeats->ring[number % RING];
	return NULL;
}

// How many whole rounds from jump number `start` on are like the one that ends there.
static struct tw_error *count_rounds(struct tw_repeats *repeats, uint64_t start, uint64_t period,
				     uint64_t length, uint64_t *out)
{
	uint64_t number = start;
	for (const struct tw_jump *jump;; number++) {
		TW_TRY(get(repeats, number, &jump));
		const struct tw_jump *model = &repeats->ring[(number - period) % RING];
		if (!jump || jump->address != model->address || jump->depth != model->depth ||
		    jump->position - model->position != length || jump->follows_gap ||
		    model->follows_gap)
			break;
	}
	*out = number > start ? (number - start - 1) / period : 0;
	return NULL;
}

struct tw_error *tw_repeats_next(struct tw_repeats *repeats, struct tw_repeat *out)
{
	for (uint64_t end = repeats->next + MAX_PERIOD;; repeats->next++) {
		const struct tw_jump *jump;
		TW_TRY(get(repeats, repeats->next, &jump));
		*out = (struct tw_repeat){ jump ? jump->position : TW_UNKNOWN, 0, 0 };
		if (!jump || repeats->next == end)
			return NULL;
		if (!jump->is_back)
			continue;
		uint64_t *recent =
			&repeats->recent[(jump->address + ((uint64_t)jump->depth << 40)) *
						 0x9e3779b97f4a7c15 >>
					 (64 - RECENT_BITS)];
		uint64_t period = *recent ? repeats->next - *recent : 0;
		*recent = repeats->next;
		if (!period || period > MAX_PERIOD)
			continue;
		out->length =
			jump->position - repeats->ring[(repeats->next - period) % RING].position;
		TW_TRY(count_rounds(repeats, repeats->next, period, out->length, &out->count));
		if (out->count) {
			*recent = repeats->next += out->count * period;
			return NULL;
		}
	}
}
