#include "flow/tally.h"

#include "flow/follow.h"
#include "flow/memo.h"

#define LANES 8
// Steps of each lane between checks on its stack.
#define ROUND_STEPS 120
// A step takes up to eight bytes, and then reads ten more, whatever they are.
#define STEP_BYTES 18
#define ADDRESS_MASK (((uint64_t)1 << TW_TOKEN_SCOPE_SHIFT) - 1)
#define FORMS 256
// Above the outcomes of a packet, as against those left over: they take up a byte.
#define ONE_BYTE 256

_Static_assert((ROUND_STEPS + 2) * (TW_MEMO_PUSHES + 1) <= TW_STACK_MARGIN,
	       "a round must stay on the stack");

// What a packet is to a step, by its first byte.
struct forms {
	uint64_t address_mask[FORMS], token_mask[FORMS], token_bits[FORMS];
	uint16_t outcomes[FORMS];
};

// The part of a walker that a step changes. A step takes some outcomes, left over or from a short
// TNT packet, and then one packet. A lane has always read those for its next step, so that the
// entry for them is on its way from memory while the other lanes step.
struct lane {
	const struct tw_memo_entry *entry;
	uint64_t token;
	uint32_t start;
	// `at` is past the outcomes, at the packet.
	const uint8_t *at, *limit;
	// The last address, as its token.
	uint64_t address;
	// The free slot above the return stack.
	uint32_t *top;
	uint64_t instructions;
	struct tw_walker *walker;
	size_t segment;
};

struct tw_tally {
	struct forms forms;
	struct lane lanes[LANES];
	size_t lane_count;
	struct tw_memo memo;
	const struct tw_segment *segments;
	size_t segment_count, next_segment;
	tw_tally_fn *done;
	void *context;
	struct tw_finder finder;
	struct tw_walker walkers[LANES];
};

static void init_forms(struct forms *forms)
{
	for (unsigned first = 0; first < FORMS; first++) {
		bool is_tnt = !(first & 1) && first > TW_OP_EXTENDED;
		forms->token_bits[first] = is_tnt ? TW_TOKEN_TNT | first >> 1 : TW_TOKEN_OTHER;
		forms->outcomes[first] = is_tnt ? (uint16_t)(ONE_BYTE | first >> 1) : 0;
	}
	for (unsigned cycles = 0; cycles < 32; cycles++)
		forms->token_bits[cycles << 3 | TW_OP_SHORT_CYC] = TW_TOKEN_SHORT_CYC;
	forms->token_bits[TW_OP_MTC] = TW_TOKEN_MTC;
	forms->token_bits[TW_OP_PAD] = TW_TOKEN_PAD;
	forms->outcomes[TW_OP_PAD] = ONE_BYTE;
	for (unsigned compression = TW_IP_UPDATE_16; compression <= TW_IP_SIGNED_48;
	     compression++) {
		unsigned first = TW_OP_TIP | compression << 5,
			 size = (unsigned)tw_ip_bytes(compression);
		forms->address_mask[first] = tw_low_bits(8 * size);
		forms->token_mask[first] = UINT64_MAX;
		forms->token_bits[first] = (uint64_t)(1 + size) << TW_TOKEN_SIZE_SHIFT;
	}
}

struct tw_error *tw_tally_open(struct tw_graph *graph, const struct tw_pt_config *config,
			       size_t memo_limit_bytes, struct tw_tally **out)
{
	struct tw_tally *tally = *out = tw_pages_alloc(sizeof *tally);
	TW_NEED(tally);
	init_forms(&tally->forms);
	tally->finder.graph = graph;
	for (size_t i = 0; i < LANES; i++) {
		tally->walkers[i].config = config;
		tally->walkers[i].finder = &tally->finder;
	}
	return tw_memo_init(&tally->memo, memo_limit_bytes);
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

// Written so that the compiler makes no branch of it, which could not be predicted.
static inline uint64_t first_nonzero(uint64_t first, uint64_t second)
{
	__asm__("" : "+r"(first), "+r"(second));
	return first ? first : second;
}

// The memo's table, in registers.
struct table {
	struct tw_memo_entry *entries;
	size_t mask;
};

static inline struct table table_of(const struct tw_tally *tally)
{
	return (struct table){ tally->memo.entries, tw_memo_mask(tally->memo.capacity) };
}

static inline void read_packet(const struct forms *forms, struct table table, struct lane *lane,
			       const uint8_t *at, uint32_t block, unsigned rest)
{
	uint64_t outcomes = first_nonzero(rest, forms->outcomes[*at]);
	at += outcomes / ONE_BYTE;
	size_t form = *at;
	uint32_t start = block << TW_OUTCOME_BITS | (uint8_t)outcomes;
	uint64_t address =
		lane->address ^ ((lane->address ^ tw_load(at + 1, 8)) & forms->address_mask[form]);
	uint64_t token = (address & forms->token_mask[form]) | forms->token_bits[form];
	const struct tw_memo_entry *entry = tw_memo_place(table.entries, table.mask, token, start);
	__builtin_prefetch(entry);
	lane->entry = entry;
	lane->token = token;
	lane->start = start;
	lane->at = at;
	lane->address = address;
}

// No store has an address that depends on the entry. A processor that is told not to guess such
// addresses, as in many virtual machines, would hold up the next lane's loads for it.
static inline void step(const struct forms *forms, struct table table, struct lane *lane,
			const struct tw_memo_entry *entry)
{
	const uint8_t *at = lane->at + entry->advance;
	uint32_t *top = lane->top, *moved = top + entry->move;
	uint32_t block = (uint32_t)first_nonzero(entry->next, top[-1]);
	unsigned rest = entry->rest;
	lane->instructions += entry->instructions;
	lane->top = moved;
	memcpy(top, (const char *)entry + offsetof(struct tw_memo_entry, pushes),
	       (TW_MEMO_PUSHES + 1) * sizeof *top);
	read_packet(forms, table, lane, at, block, rest);
}

// Steps all lanes until the round is over, or one cannot step; that one is returned.
static __attribute__((noinline)) struct lane *step_lanes(struct tw_tally *tally, struct lane *lane,
							 unsigned *steps_left)
{
	const struct table table = table_of(tally);
	const struct lane *end = tally->lanes + tally->lane_count;
	for (; *steps_left; --*steps_left, lane = tally->lanes) {
		for (; lane < end; lane++) {
			const struct tw_memo_entry *entry = lane->entry;
			if (TW_UNLIKELY(entry->token != lane->token ||
					entry->start != lane->start || lane->at >= lane->limit))
				return lane;
			step(&tally->forms, table, lane, entry);
		}
	}
	return NULL;
}

// Takes over from the walker, if it is in the state that steps assume.
static bool leave_walker(struct tw_tally *tally, struct lane *lane)
{
	struct tw_walker *walker = lane->walker;
	if (walker->state != TW_FLOW_RUNNING || walker->expecting || walker->bit_count ||
	    walker->in.item_bytes)
		return false;
	const uint8_t *limit = walker->next_anchor < walker->anchors.count
				       ? walker->anchors.items[walker->next_anchor].at
				       : walker->in.end;
	bool is_settled = walker->scope == tw_scope(walker->in_guest ? TW_VIEW_BARE : walker->view,
						    walker->next_mode);
	if (limit - walker->in.at <= STEP_BYTES || !is_settled ||
	    tw_sign_extend_48(walker->in.last_ip) != walker->in.last_ip)
		return false;
	uint64_t scope_bits = tw_memo_scope_bits(&tally->memo, walker->scope);
	lane->limit = limit - STEP_BYTES;
	lane->address = scope_bits | (walker->in.last_ip & ADDRESS_MASK);
	lane->top = walker->top;
	lane->instructions = walker->instructions;
	read_packet(&tally->forms, table_of(tally), lane, walker->in.at, *walker->top, 0);
	return scope_bits;
}

static void centre_stack(struct lane *lane)
{
	const uint32_t *stack = lane->walker->stack;
	if (lane->top >= stack + TW_STACK_MARGIN &&
	    lane->top <= stack + TW_STACK_SLOTS - TW_STACK_MARGIN)
		return;
	lane->walker->top = lane->top;
	tw_follow_centre_stack(lane->walker);
	lane->top = lane->walker->top;
}

// The walker reads the lane's packet again, and a TIP gives the same address a second time.
static void enter_walker(struct lane *lane)
{
	struct tw_walker *walker = lane->walker;
	centre_stack(lane);
	walker->in.at = lane->at;
	walker->in.last_ip = tw_sign_extend_48(lane->address);
	walker->packet = walker->in.at - 1;
	walker->top = lane->top;
	*walker->top = lane->start >> TW_OUTCOME_BITS;
	walker->bits = lane->start & tw_low_bits(TW_OUTCOME_BITS);
	walker->instructions = lane->instructions;
	if (!*walker->top) {
		tw_follow_stray(walker, TW_GAP_UNKNOWN_RETURN, TW_UNKNOWN);
	} else if (walker->bits) {
		walker->bit_count = 63 - (unsigned)__builtin_clzll(walker->bits);
		tw_walker_take_bits(walker);
	} else {
		tw_walker_step(walker);
	}
}

// Runs the walker, and then others on further segments, until steps can take over. If no segment is
// left, the lane is given up and the last one takes its place.
static struct tw_error *walk(struct tw_tally *tally, struct lane *lane)
{
	for (;;) {
		struct tw_walker *walker = lane->walker;
		while (!walker->finished) {
			if (leave_walker(tally, lane))
				return NULL;
			tw_walker_step(walker);
		}
		TW_TRY(tw_walker_check(walker));
		TW_TRY(tally->done(tally->context, lane->segment, walker));
		if (tally->next_segment == tally->segment_count) {
			*lane = tally->lanes[--tally->lane_count];
			return NULL;
		}
		lane->segment = tally->next_segment++;
		TW_TRY(tw_walker_start(walker, &tally->segments[lane->segment]));
	}
}

static const struct tw_memo_entry *find_entry(struct tw_tally *tally, const struct lane *lane,
					      uint64_t token)
{
	return tw_memo_find(&tally->memo, &tally->finder, lane->walker->scope, lane->start, token);
}

// TIPs with the top of their address, and longer CYCs, which are too varied for a form.
static bool step_aside(struct tw_tally *tally, struct lane *lane)
{
	struct tw_walker *walker = lane->walker;
	struct tw_packet_reader in = { lane->at, lane->limit, tw_sign_extend_48(lane->address),
				       walker->in.errata, 0 };
	struct tw_packet packet;
	tw_packet_read(&in, &packet);
	if (packet.type == TW_PACKET_TIP && packet.has_ip &&
	    tw_sign_extend_48(packet.payload) == packet.payload) {
		uint64_t address =
			(lane->address & ~ADDRESS_MASK) | (packet.payload & ADDRESS_MASK);
		const struct tw_memo_entry *entry = find_entry(
			tally, lane, address | (uint64_t)packet.size_bytes << TW_TOKEN_SIZE_SHIFT);
		if (!entry)
			return false;
		lane->address = address;
		step(&tally->forms, table_of(tally), lane, entry);
		centre_stack(lane);
		return true;
	}
	if (packet.type != TW_PACKET_CYC)
		return false;
	walker->timing |= TW_TIMING_CYC;
	read_packet(&tally->forms, table_of(tally), lane, in.at, lane->start >> TW_OUTCOME_BITS, 0);
	return true;
}

// Gets a lane that could not step going again.
static struct tw_error *assist(struct tw_tally *tally, struct lane *lane)
{
	// The first packet of a kind always misses the memo, so this sees every kind that there is.
	if (lane->token == TW_TOKEN_MTC || lane->token == TW_TOKEN_SHORT_CYC)
		lane->walker->timing |= lane->token == TW_TOKEN_MTC ? TW_TIMING_MTC : TW_TIMING_CYC;
	bool is_other =
		lane->token == TW_TOKEN_OTHER && !(lane->start & tw_low_bits(TW_OUTCOME_BITS));
	if (lane->at < lane->limit && lane->start >> TW_OUTCOME_BITS &&
	    (is_other ? step_aside(tally, lane) : !!find_entry(tally, lane, lane->token)))
		return NULL;
	enter_walker(lane);
	return walk(tally, lane);
}

static void end_round(struct tw_tally *tally)
{
	bool has_moved = tw_memo_adapt(&tally->memo);
	struct table table = table_of(tally);
	for (struct lane *lane = tally->lanes; lane < tally->lanes + tally->lane_count; lane++) {
		centre_stack(lane);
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
	tw_memo_refresh(&tally->memo);
	for (size_t i = 0; i < LANES && tally->next_segment < count; i++) {
		struct lane *lane = &tally->lanes[tally->lane_count++];
		*lane = (struct lane){ .walker = &tally->walkers[i],
				       .segment = tally->next_segment++ };
		TW_TRY(tw_walker_start(lane->walker, &segments[lane->segment]));
		TW_TRY(walk(tally, lane));
	}
	while (tally->lane_count) {
		unsigned steps_left = ROUND_STEPS;
		for (struct lane *lane = tally->lanes;
		     (lane = step_lanes(tally, lane, &steps_left));)
			TW_TRY(assist(tally, lane));
		end_round(tally);
	}
	return NULL;
}
