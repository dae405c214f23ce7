#include "trace/iteration.h"

#include "trace/jumps.h"

#define JUMPS_PER_LOOK 4096

// Its rounds begin at `head`, in a frame at that depth.
struct loop {
	struct tw_journey *journey;
	struct tw_tape *tape;
	uint64_t head;
	uint32_t depth;
	struct tw_net net;
};

struct round {
	uint64_t hash;
	// Where the next one starts, or 0; and the last jump that was read.
	uint64_t next, reach;
};

static void deinit_loop(struct loop *loop)
{
	tw_net_deinit(&loop->net);
}

static bool must_stop(struct loop *loop, uint64_t position)
{
	struct tw_journey *journey = loop->journey;
	if (!(++journey->advances % JUMPS_PER_LOOK) &&
	    tw_lookout_stops(&journey->cursor->lookout, loop->tape, position))
		journey->stop.reason = TW_STOP_REQUESTED;
	return journey->stop.reason;
}

static struct tw_error *aim(struct loop *loop, uint64_t head, uint32_t depth)
{
	tw_net_deinit(&loop->net);
	loop->net = (struct tw_net){ 0 };
	loop->head = head;
	loop->depth = depth;
	TW_TRY(tw_net_add(&loop->net, head, head + 1));
	return tw_net_cast(&loop->net, &loop->journey->cursor->trace->index.filter);
}

// The frame's last run of the head before `position`, which becomes 0 if there is none.
static struct tw_error *find_earlier(struct loop *loop, uint64_t *position)
{
	struct tw_scan scan = { TW_BACKWARD, loop->depth, .nets = { &loop->net } };
	struct tw_spot spot;
	enum tw_stop_reason reason;
	do {
		TW_TRY(tw_scan(loop->tape, &scan, position, &reason));
		TW_TRY(tw_tape_read(loop->tape, *position, &spot));
	} while (!reason && spot.depth > loop->depth && !must_stop(loop, *position));
	*position = !reason && spot.depth == loop->depth ? *position : 0;
	return NULL;
}

// The first jump back over the instruction at `position`, or over a call that holds it, shows the
// loop. `position` becomes where that lands, or 0.
static struct tw_error *find_loop(struct loop *loop, uint64_t *position)
{
	struct tw_jumps jumps;
	struct tw_jump jump;
	struct tw_spot here;
	TW_TRY(tw_tape_read(loop->tape, *position, &here));
	TW_TRY(tw_jumps_start(&jumps, loop->tape, *position));
	do {
		struct tw_function_facts function;
		TW_TRY(tw_jumps_next_within(&jumps, here.depth, &jump));
		*position = jump.position;
		if (jump.depth < here.depth) {
			here.depth = jump.depth;
			here.address = jump.address;
		}
		if (!jump.is_back || jump.address > here.address)
			continue;
		TW_TRY(tw_trace_function_facts(loop->journey->cursor->trace, here.view,
					       here.address, &function));
		if (function.start == TW_UNKNOWN || jump.address >= function.start)
			return aim(loop, jump.address, jump.depth);
	} while (jump.position && !must_stop(loop, jump.position));
	*position = 0;
	return NULL;
}

// It gives up on a round of more than `limit` instructions, whose hash is then of no use.
static struct tw_error *read_round(struct loop *loop, uint64_t start, uint64_t limit,
				   struct round *out)
{
	struct tw_jumps jumps;
	struct tw_jump jump;
	*out = (struct round){ 0 };
	TW_TRY(tw_jumps_start(&jumps, loop->tape, start));
	do {
		TW_TRY(tw_jumps_next(&jumps, &jump));
		out->reach = jump.position;
		out->hash = (out->hash ^ jump.address) * 0x9e3779b97f4a7c15 + jump.position - start;
		out->hash ^= out->hash >> 32;
		if (jump.depth == loop->depth && jump.address == loop->head)
			out->next = jump.position;
	} while (jump.position && jump.position - start <= limit && jump.depth >= loop->depth &&
		 !(jump.depth == loop->depth && jump.is_back && jump.address < loop->head) &&
		 !out->next && !must_stop(loop, jump.position));
	return NULL;
}

// The round that holds `position`, or 0.
static struct tw_error *find_own_round(struct loop *loop, uint64_t *position)
{
	struct tw_spot here;
	uint64_t inside = *position;
	TW_TRY(tw_tape_read(loop->tape, *position, &here));
	// No jump back follows a loop's last round, so the search starts in the one before.
	if (loop->journey->move.direction == TW_BACKWARD) {
		TW_TRY(aim(loop, here.address, here.depth));
		TW_TRY(find_earlier(loop, &inside));
		inside = inside ? inside : *position;
	}
	TW_TRY(find_loop(loop, &inside));
	if (!inside)
		*position = 0;
	else if (here.address != loop->head || here.depth != loop->depth)
		TW_TRY(find_earlier(loop, position));
	*position = *position ? *position : inside;
	return NULL;
}

struct tw_error *tw_iteration_step(struct tw_journey *journey)
{
	TW_CLEANUP(deinit_loop) struct loop loop = { journey, .tape = &journey->cursor->tape };
	enum tw_direction direction = journey->move.direction;
	uint64_t *place = &journey->place.position, start = *place;
	struct round model = { 0 };
	journey->place.levels = TW_ALL_LEVELS;
	TW_TRY(find_own_round(&loop, &start));
	if (start)
		TW_TRY(read_round(&loop, start, UINT64_MAX, &model));
	uint64_t length = model.reach ? model.reach - start : UINT64_MAX;
	for (struct round round = model; start && !journey->stop.reason;) {
		if (direction == TW_FORWARD)
			start = round.next;
		else
			TW_TRY(find_earlier(&loop, &start));
		if (!start || must_stop(&loop, start))
			break;
		TW_TRY(read_round(&loop, *place = start, length, &round));
		if (round.hash != model.hash)
			return NULL;
	}
	if (!journey->stop.reason) {
		journey->stop.reason = TW_STOP_END;
		*place =
			tw_step_from(*place, direction, tw_room_from(loop.tape, *place, direction));
	}
	return NULL;
}
