#include "flow/tally.h"

#include "flow/follow.h"
#include "flow/lane.h"
#include "flow/returns.h"

#define LANES 8
// Steps of each lane between checks on its stack.
#define ROUND_STEPS 120
// An entry counts its steps in 32 bits.
#define MAX_STEPS ((uint64_t)1 << 31)
#define LIST_ROOM (ROUND_STEPS + 2)
#define ADDRESS_MASK (((uint64_t)1 << TW_TOKEN_SCOPE_SHIFT) - 1)

_Static_assert((ROUND_STEPS + 2) * (TW_MEMO_PUSHES + 1) <= TW_STACK_MARGIN,
	       "a round must stay on the stack");

struct tw_tally {
	struct tw_forms forms;
	struct tw_lane lanes[LANES];
	size_t lane_count;
	struct tw_memo memo;
	// At least as many as were taken since the last sweep.
	uint64_t steps;
	const struct tw_segment *segments;
	size_t segment_count, next_segment;
	enum tw_lane_task task;
	struct tw_gist *gists;
	tw_tally_fn *done;
	void *context;
	struct tw_finder finder;
	struct tw_walker walkers[LANES];
};

struct tw_error *tw_tally_open(struct tw_graph *graph, const struct tw_pt_config *config,
			       size_t memo_limit_bytes, struct tw_counter *counter,
			       struct tw_tally **out)
{
	struct tw_tally *tally = *out = tw_pages_alloc(sizeof *tally);
	TW_NEED(tally);
	tw_forms_init(&tally->forms);
	tally->finder.graph = graph;
	tally->task = counter ? TW_LANE_COUNT : TW_LANE_MARK;
	for (size_t i = 0; i < LANES; i++) {
		tally->walkers[i].config = config;
		tally->walkers[i].finder = &tally->finder;
		tally->walkers[i].footprint = counter ? NULL : &tally->memo.footprint;
		tally->walkers[i].counter = counter;
		tally->walkers[i].window.end = UINT64_MAX;
		tally->walkers[i].keeps_journal = !counter;
	}
	TW_TRY(tw_memo_init(&tally->memo, memo_limit_bytes));
	tally->memo.counter = counter;
	return NULL;
}

void tw_tally_close(struct tw_tally *tally)
{
	if (!tally)
		return;
	for (size_t i = 0; i < LANES; i++)
		tw_walker_deinit(&tally->walkers[i]);
	tw_memo_deinit(&tally->memo);
	tw_pages_free(tally, sizeof *tally);
}

static inline struct tw_memo_table table_of(const struct tw_tally *tally)
{
	return (struct tw_memo_table){ tally->memo.entries, tw_memo_mask(tally->memo.capacity) };
}

// Steps all lanes until the round is over, or one cannot step; that one is returned.
static inline __attribute__((always_inline)) struct tw_lane *step_lanes(struct tw_tally *tally,
									struct tw_lane *lane,
									unsigned *steps_left,
									enum tw_lane_task task)
{
	const struct tw_memo_table table = table_of(tally);
	const struct tw_lane *end = tally->lanes + tally->lane_count;
	for (; *steps_left; --*steps_left, lane = tally->lanes) {
		for (; lane < end; lane++) {
			struct tw_memo_entry *entry = lane->entry;
			if (TW_UNLIKELY(entry->token != lane->token ||
					entry->start != lane->start || lane->at >= lane->limit))
				return lane;
			tw_lane_step(&tally->forms, table, lane, entry, task);
		}
	}
	return NULL;
}

static __attribute__((noinline)) struct tw_lane *
step_round(struct tw_tally *tally, struct tw_lane *lane, unsigned *steps_left)
{
	if (tally->task == TW_LANE_LIST)
		return step_lanes(tally, lane, steps_left, TW_LANE_LIST);
	return tally->task == TW_LANE_COUNT ? step_lanes(tally, lane, steps_left, TW_LANE_COUNT)
					    : step_lanes(tally, lane, steps_left, TW_LANE_MARK);
}

// A lane's `out` is set only while it steps, and the gist's count is right only while it does not.
static void close_list(struct tw_tally *tally, struct tw_lane *lane)
{
	if (lane->out) {
		tw_words *numbers = &tally->gists[lane->segment].numbers;
		numbers->count = (size_t)(TW_TAKE(lane->out) - numbers->items);
	}
}

// Without memory, it makes room by dropping the list, and the run will fail.
static void open_list(struct tw_tally *tally, struct tw_lane *lane)
{
	tw_words *numbers = &tally->gists[lane->segment].numbers;
	close_list(tally, lane);
	if (!TW_RESERVE(numbers, LIST_ROOM)) {
		tally->memo.digester->failed = true;
		numbers->count = 0;
	}
	lane->out = numbers->items + numbers->count;
}

// Takes over from the walker, if it is in the state that steps assume.
static bool leave_walker(struct tw_tally *tally, struct tw_lane *lane)
{
	struct tw_walker *walker = lane->walker;
	if (walker->state != TW_FLOW_RUNNING || walker->expecting || walker->bit_count ||
	    walker->in.item_bytes || walker->resumes_before_jump)
		return false;
	const uint8_t *limit = walker->next_anchor < walker->anchors.count
				       ? walker->anchors.items[walker->next_anchor].at
				       : walker->in.end;
	bool is_settled = walker->scope == tw_walker_scope_for(walker, walker->next_mode);
	if (limit - walker->in.at <= TW_STEP_BYTES || !is_settled ||
	    tw_sign_extend_48(walker->in.last_ip) != walker->in.last_ip)
		return false;
	uint64_t scope_bits = tw_memo_scope_bits(&tally->memo, walker->scope);
	lane->limit = limit - TW_STEP_BYTES;
	lane->address = scope_bits | (walker->in.last_ip & ADDRESS_MASK);
	lane->top = walker->top;
	lane->instructions = walker->instructions;
	tw_lane_read(&tally->forms, table_of(tally), lane, walker->in.at, *walker->top, 0);
	return scope_bits;
}

static void make_room(struct tw_tally *tally, struct tw_lane *lane)
{
	if (tally->gists)
		open_list(tally, lane);
	lane->walker->top = lane->top;
	tw_returns_make_room(lane->walker);
	lane->top = lane->walker->top;
}

// The walker reads the lane's packet again, and a TIP gives the same address a second time.
static void enter_walker(struct tw_lane *lane, uint64_t outcomes)
{
	struct tw_walker *walker = lane->walker;
	uint32_t block = lane->start >> TW_OUTCOME_BITS;
	walker->in.at = lane->at;
	walker->in.last_ip = tw_sign_extend_48(lane->address);
	walker->packet = walker->in.at - 1;
	// A step that finds no young call to return to takes the zero beneath them.
	walker->top = lane->top + !block;
	*walker->top = block;
	walker->bits = outcomes;
	walker->bit_count = tw_outcome_count(outcomes);
	walker->instructions = lane->instructions;
	if (!block)
		tw_follow_old_return(walker, &(struct tw_block){ .kind = TW_INSN_RETURN });
	if (walker->bit_count)
		tw_walker_take_bits(walker);
	else if (block)
		tw_walker_step(walker);
}

static struct tw_error *start_segment(struct tw_tally *tally, struct tw_lane *lane)
{
	lane->segment = tally->next_segment++;
	const struct tw_segment *segment = &tally->segments[lane->segment];
	lane->mark = lane->walker->footprint_mark = tw_footprint_mark(segment->cell);
	if (!tally->gists)
		return tw_walker_start(lane->walker, segment);
	struct tw_gist *gist = &tally->gists[lane->segment];
	gist->numbers.count = gist->landmarks.count = gist->passes.count = gist->instructions = 0;
	TW_NEED(TW_RESERVE(&gist->numbers, LIST_ROOM));
	lane->walker->passes = &gist->passes;
	return tw_walker_start_turn(lane->walker, segment, gist->turn);
}

// Runs the walker until steps can take over, or the gist is whole.
static struct tw_error *walk_gist(struct tw_tally *tally, struct tw_lane *lane, bool *can_step)
{
	struct tw_walker *walker = lane->walker;
	struct tw_gist *gist = &tally->gists[lane->segment];
	close_list(tally, lane);
	for (; walker->turns.count > gist->turn; tw_walker_step(walker)) {
		TW_TRY(tw_gist_take(gist, tally->memo.digester, walker));
		if (tw_walker_is_past_turn(walker, gist->turn))
			break;
		if ((*can_step = !gist->is_exact && leave_walker(tally, lane))) {
			open_list(tally, lane);
			break;
		}
	}
	return NULL;
}

// Runs the walker, and then others on further segments, until steps can take over. If no segment is
// left, the lane is given up and the last one takes its place.
static struct tw_error *walk(struct tw_tally *tally, struct tw_lane *lane)
{
	for (;;) {
		struct tw_walker *walker = lane->walker;
		bool can_step = false;
		if (tally->gists)
			TW_TRY(walk_gist(tally, lane, &can_step));
		else
			while (!walker->finished && !(can_step = leave_walker(tally, lane)))
				tw_walker_step(walker);
		if (can_step)
			return NULL;
		TW_TRY(tw_walker_check(walker));
		if (tally->done)
			TW_TRY(tally->done(tally->context, lane->segment, walker));
		if (tally->next_segment == tally->segment_count) {
			*lane = tally->lanes[--tally->lane_count];
			return NULL;
		}
		TW_TRY(start_segment(tally, lane));
	}
}

// Takes one step, with the entry for `token`. False if only the walker can.
static bool step_alone(struct tw_tally *tally, struct tw_lane *lane, uint64_t token)
{
	struct tw_memo_entry *entry =
		tw_memo_find(&tally->memo, &tally->finder, lane->walker->scope, lane->start, token);
	if (!entry || ((entry->token & TW_TOKEN_CHECKED) && lane->top[-1] != entry->next))
		return false;
	tally->steps++;
	tw_lane_step(&tally->forms, table_of(tally), lane, entry, tally->task);
	make_room(tally, lane);
	return true;
}

static bool step_wide_target(struct tw_tally *tally, struct tw_lane *lane,
			     const struct tw_packet *packet)
{
	if (!packet->has_ip || tw_sign_extend_48(packet->payload) != packet->payload)
		return false;
	uint64_t before = lane->address;
	lane->address = (before & ~ADDRESS_MASK) | (packet->payload & ADDRESS_MASK);
	if (step_alone(tally, lane,
		       lane->address | (uint64_t)packet->size_bytes << TW_TOKEN_SIZE_SHIFT))
		return true;
	lane->address = before;
	return false;
}

// Takes a long TNT six outcomes at a time. Returns those that only the walker can take, or 0.
static uint64_t take_long_outcomes(struct tw_tally *tally, struct tw_lane *lane,
				   const struct tw_packet *packet)
{
	unsigned left = (unsigned)packet->detail;
	while (left && lane->start) {
		unsigned count = TW_MIN(left, TW_OUTCOME_BITS - 1);
		uint32_t start = lane->start | 1u << count |
				 (uint32_t)(packet->payload >> (left - count) & tw_low_bits(count));
		struct tw_memo_entry *entry = tw_memo_find(
			&tally->memo, &tally->finder, lane->walker->scope, start, TW_TOKEN_OTHER);
		if (!entry)
			break;
		tally->steps++;
		left -= count - tw_outcome_count(entry->rest);
		lane->start = tw_lane_apply(lane, entry, tally->task) << TW_OUTCOME_BITS;
		make_room(tally, lane);
	}
	return left ? (uint64_t)1 << left | (packet->payload & tw_low_bits(left)) : 0;
}

// Packets that some processors write often, and that are too varied for a form. On failure,
// `outcomes` are those that the walker must take first.
static bool step_aside(struct tw_tally *tally, struct tw_lane *lane, uint64_t *outcomes)
{
	struct tw_packet_reader in = { lane->at, lane->limit, tw_sign_extend_48(lane->address),
				       lane->walker->in.errata, 0 };
	struct tw_packet packet;
	tw_packet_read(&in, &packet);
	if (packet.type == TW_PACKET_TIP)
		return step_wide_target(tally, lane, &packet);
	if (packet.type == TW_PACKET_TNT)
		*outcomes = take_long_outcomes(tally, lane, &packet);
	else if (packet.type == TW_PACKET_CYC)
		lane->walker->timing |= TW_TIMING_CYC;
	else
		return false;
	lane->at = in.at;
	if (!*outcomes)
		tw_lane_read(&tally->forms, table_of(tally), lane, in.at,
			     lane->start >> TW_OUTCOME_BITS, 0);
	return !*outcomes;
}

// Gets a lane that could not step going again.
static struct tw_error *assist(struct tw_tally *tally, struct tw_lane *lane)
{
	// The first packet of a kind always misses the memo, so this sees every kind that there is.
	if (lane->token == TW_TOKEN_MTC || lane->token == TW_TOKEN_SHORT_CYC)
		lane->walker->timing |= lane->token == TW_TOKEN_MTC ? TW_TIMING_MTC : TW_TIMING_CYC;
	uint64_t outcomes = lane->start & tw_low_bits(TW_OUTCOME_BITS);
	bool is_other = lane->token == TW_TOKEN_OTHER && !outcomes;
	if (lane->at < lane->limit && lane->start >> TW_OUTCOME_BITS &&
	    (is_other ? step_aside(tally, lane, &outcomes) : step_alone(tally, lane, lane->token)))
		return NULL;
	enter_walker(lane, outcomes);
	return walk(tally, lane);
}

static void end_round(struct tw_tally *tally)
{
	if (tally->memo.counter && tally->steps > MAX_STEPS)
		tw_tally_sweep(tally);
	tally->steps += ROUND_STEPS * LANES;
	bool has_moved = tw_memo_adapt(&tally->memo);
	struct tw_memo_table table = table_of(tally);
	for (struct tw_lane *lane = tally->lanes; lane < tally->lanes + tally->lane_count; lane++) {
		make_room(tally, lane);
		if (has_moved)
			lane->entry =
				tw_memo_place(table.entries, table.mask, lane->token, lane->start);
	}
}

struct tw_error *tw_tally_run(struct tw_tally *tally, const struct tw_segment *segments,
			      size_t count, tw_tally_fn *done, void *context)
{
	tally->segments = segments;
	tally->segment_count = count;
	tally->next_segment = tally->lane_count = 0;
	tally->done = done;
	tally->context = context;
	tw_memo_refresh(&tally->memo, tally->finder.graph);
	for (size_t i = 0; i < LANES && tally->next_segment < count; i++) {
		struct tw_lane *lane = &tally->lanes[tally->lane_count++];
		*lane = (struct tw_lane){ .walker = &tally->walkers[i] };
		TW_TRY(start_segment(tally, lane));
		TW_TRY(walk(tally, lane));
	}
	while (tally->lane_count) {
		unsigned steps_left = ROUND_STEPS;
		for (struct tw_lane *lane = tally->lanes;
		     (lane = step_round(tally, lane, &steps_left));)
			TW_TRY(assist(tally, lane));
		end_round(tally);
	}
	return NULL;
}

struct tw_error *tw_tally_list(struct tw_tally *tally, struct tw_digester *digester,
			       const struct tw_segment *segments, struct tw_gist *gists,
			       size_t count)
{
	tally->task = TW_LANE_LIST;
	tally->gists = gists;
	tally->memo.digester = digester;
	for (size_t i = 0; i < LANES; i++) {
		tally->walkers[i].footprint = NULL;
		tally->walkers[i].keeps_journal = false;
	}
	TW_TRY(tw_tally_run(tally, segments, count, NULL, NULL));
	TW_NEED(!digester->failed);
	return NULL;
}

void tw_tally_forget(struct tw_tally *tally)
{
	tw_memo_forget(&tally->memo);
	if (tally->memo.digester)
		tw_map_clear(&tally->memo.digester->numbers);
}

void tw_tally_sweep(struct tw_tally *tally)
{
	tw_memo_sweep(&tally->memo, tally->finder.graph);
	tally->steps = 0;
}

struct tw_footprint *tw_tally_footprint(struct tw_tally *tally)
{
	return &tally->memo.footprint;
}
