#include "flow/tally.h"

#include "flow/follow.h"
#include "flow/memo.h"

#define LANES 16
// Steps of each lane between checks on its stack.
#define ROUND_STEPS 128
// A step reads this far, whatever the packet.
#define STEP_BYTES 9
#define ADDRESS_MASK (((uint64_t)1 << TW_TOKEN_SCOPE_SHIFT) - 1)
// No entry has this token.
#define TOKEN_OTHER UINT64_MAX
// Added to left-over outcomes, to give the form of a packet that takes up no bytes.
#define LEFT_OVER 256

_Static_assert(ROUND_STEPS *(TW_MEMO_PUSHES + 1) <= TW_STACK_MARGIN, "a round must stay on the stack");

// How a packet's first byte turns it into a token.
struct form {
	uint64_t address_mask, token_mask, token_bits, size_bytes;
};

// The part of a walker that a step changes.
struct lane {
	const uint8_t *at, *limit;
	// The last address, as its token.
	uint64_t address;
	uint32_t *top;
	uint64_t instructions, rest;
	const struct tw_memo_entry *entry;
	const uint8_t *next_at;
	uint64_t token, next_address;
	struct tw_walker *walker;
	size_t segment;
};

struct tw_tally {
	struct form forms[2 * LEFT_OVER];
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

static void init_forms(struct form *forms)
{
	for (unsigned first = 0; first < LEFT_OVER; first++) {
		bool is_tnt = !(first & 1) && first > TW_OP_EXTENDED;
		forms[first] = (struct form){ .token_bits = is_tnt ? TW_TOKEN_TNT | first : TOKEN_OTHER, .size_bytes = 1 };
		forms[first + LEFT_OVER] = (struct form){ .token_bits = forms[first].token_bits };
	}
	for (unsigned compression = TW_IP_UPDATE_16; compression <= TW_IP_SIGNED_48; compression++) {
		unsigned size = (unsigned)tw_ip_bytes(compression);
		forms[TW_OP_TIP | compression << 5] = (struct form){ tw_low_bits(8 * size), UINT64_MAX, 0, 1 + size };
	}
}

struct tw_error *tw_tally_open(struct tw_graph *graph, const struct tw_pt_config *config, size_t memo_limit_bytes, struct tw_tally **out)
{
	struct tw_tally *tally = *out = tw_pages_alloc(sizeof *tally);
	TW_NEED(tally);
	init_forms(tally->forms);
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

// Takes over from the walker, if it is in the state that steps assume.
static bool leave_walker(struct tw_tally *tally, struct lane *lane)
{
	struct tw_walker *walker = lane->walker;
	if (walker->state != TW_FLOW_RUNNING || walker->expecting || walker->bit_count || walker->in.item_bytes)
		return false;
	const uint8_t *limit = walker->next_anchor < walker->anchors.count ? walker->anchors.items[walker->next_anchor].at : walker->in.end;
	bool is_settled = walker->scope == tw_scope(walker->in_guest ? TW_VIEW_BARE : walker->view, walker->next_mode);
	if (limit - walker->in.at <= STEP_BYTES || !is_settled || tw_sign_extend_48(walker->in.last_ip) != walker->in.last_ip)
		return false;
	uint64_t scope_bits = tw_memo_scope_bits(&tally->memo, walker->scope);
	lane->at = walker->in.at;
	lane->limit = limit - STEP_BYTES;
	lane->address = scope_bits | (walker->in.last_ip & ADDRESS_MASK);
	lane->top = walker->top;
	lane->instructions = walker->instructions;
	lane->rest = 0;
	return scope_bits;
}

static void centre_stack(struct lane *lane)
{
	const uint32_t *stack = lane->walker->stack;
	if (lane->top >= stack + TW_STACK_MARGIN && lane->top <= stack + TW_STACK_SLOTS - TW_STACK_MARGIN)
		return;
	lane->walker->top = lane->top;
	tw_follow_centre_stack(lane->walker);
	lane->top = lane->walker->top;
}

static void enter_walker(struct lane *lane)
{
	struct tw_walker *walker = lane->walker;
	centre_stack(lane);
	walker->in.at = lane->at;
	walker->in.last_ip = tw_sign_extend_48(lane->address);
	walker->top = lane->top;
	walker->instructions = lane->instructions;
	// A step has taken a return whose call is unknown.
	if (!*lane->top) {
		walker->packet = lane->at - 1;
		tw_follow_stray(walker, TW_GAP_UNKNOWN_RETURN, TW_UNKNOWN);
	} else if (lane->rest) {
		walker->packet = lane->at - 1;
		walker->bits = lane->rest >> 1;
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

static inline const struct form *form_at(const struct tw_tally *tally, const struct lane *lane)
{
	uint64_t first = *lane->at, left_over = lane->rest + LEFT_OVER;
	// Keeps the compiler from making this a branch, which could not be predicted.
	__asm__("" : "+r"(first), "+r"(left_over));
	return &tally->forms[lane->rest ? left_over : first];
}

static inline uint64_t address_at(const struct lane *lane, const struct form *form)
{
	return lane->address ^ ((lane->address ^ tw_load(lane->at + 1, 8)) & form->address_mask);
}

static inline void apply(struct lane *lane, const struct tw_memo_entry *entry)
{
	uint32_t *top = lane->top;
	lane->top = top + entry->move;
	lane->instructions += entry->instructions;
	lane->rest = entry->rest;
	uint32_t below = top[-1], first = entry->slots[0];
	__asm__("" : "+r"(below), "+r"(first));
	top[-1] = entry->store_at ? first : below;
	memcpy(top, entry->slots, sizeof entry->slots);
}

static inline void prepare(const struct tw_tally *tally, struct lane *lane, const struct tw_memo_entry *entries, unsigned shift)
{
	const struct form *form = form_at(tally, lane);
	uint64_t address = address_at(lane, form), token = (address & form->token_mask) | form->token_bits;
	const struct tw_memo_entry *entry = &entries[tw_memo_place(token, *lane->top, shift)];
	__builtin_prefetch(entry);
	lane->entry = entry;
	lane->token = token;
	lane->next_address = address;
	lane->next_at = lane->at + form->size_bytes;
}

// Steps all lanes until the round is over, or one cannot step; that one is returned.
static __attribute__((noinline)) struct lane *step_lanes(struct tw_tally *tally, struct lane *lane, unsigned *steps_left)
{
	const struct tw_memo_entry *entries = tally->memo.entries;
	const struct lane *end = tally->lanes + tally->lane_count;
	unsigned shift = tally->memo.shift;
	for (unsigned steps = *steps_left; steps; steps--, lane = tally->lanes) {
		for (struct lane *each = lane; each < end; each++)
			prepare(tally, each, entries, shift);
		for (; lane < end; lane++) {
			const struct tw_memo_entry *entry = lane->entry;
			if (TW_UNLIKELY(entry->token != lane->token || entry->block != *lane->top || lane->at >= lane->limit)) {
				*steps_left = steps;
				return lane;
			}
			lane->at = lane->next_at;
			lane->address = lane->next_address;
			apply(lane, entry);
		}
	}
	return NULL;
}

// Packets that are common in traces from hardware, and too rare or varied for a form of their own.
static bool step_aside(struct tw_tally *tally, struct lane *lane)
{
	struct tw_walker *walker = lane->walker;
	struct tw_packet_reader in = { lane->at, lane->limit, tw_sign_extend_48(lane->address), walker->in.errata, 0 };
	struct tw_packet packet;
	tw_packet_read(&in, &packet);
	if (packet.type == TW_PACKET_TIP && packet.has_ip && tw_sign_extend_48(packet.payload) == packet.payload) {
		uint64_t token = (lane->address & ~ADDRESS_MASK) | (packet.payload & ADDRESS_MASK);
		const struct tw_memo_entry *entry = &tally->memo.entries[tw_memo_place(token, *lane->top, tally->memo.shift)];
		if (entry->token != token || entry->block != *lane->top) {
			if (!tw_memo_fill(&tally->memo, &tally->finder, walker->scope, *lane->top, token))
				return false;
			entry = &tally->memo.entries[tw_memo_place(token, *lane->top, tally->memo.shift)];
		}
		lane->address = token;
		apply(lane, entry);
		centre_stack(lane);
	} else if (packet.type == TW_PACKET_MTC || packet.type == TW_PACKET_CYC) {
		walker->timing |= packet.type == TW_PACKET_MTC ? TW_TIMING_MTC : TW_TIMING_CYC;
	} else if (packet.type != TW_PACKET_PAD) {
		return false;
	}
	while (in.at < in.end && *in.at == TW_OP_PAD)
		in.at++;
	lane->at = in.at;
	return true;
}

// Gets a lane that could not step going again.
static struct tw_error *assist(struct tw_tally *tally, struct lane *lane)
{
	if (lane->at < lane->limit && *lane->top) {
		const struct form *form = form_at(tally, lane);
		uint64_t token = (address_at(lane, form) & form->token_mask) | form->token_bits;
		if (token == TOKEN_OTHER ? step_aside(tally, lane) : tw_memo_fill(&tally->memo, &tally->finder, lane->walker->scope, *lane->top, token))
			return NULL;
	}
	enter_walker(lane);
	return walk(tally, lane);
}

struct tw_error *tw_tally_run(struct tw_tally *tally, const struct tw_segment *segments, size_t count, tw_tally_fn *done, void *context)
{
	tally->segments = segments;
	tally->segment_count = count;
	tally->next_segment = tally->lane_count = 0;
	tally->done = done;
	tally->context = context;
	tw_memo_refresh(&tally->memo);
	for (size_t i = 0; i < LANES && tally->next_segment < count; i++) {
		struct lane *lane = &tally->lanes[tally->lane_count++];
		*lane = (struct lane){ .walker = &tally->walkers[i], .segment = tally->next_segment++ };
		TW_TRY(tw_walker_start(lane->walker, &segments[lane->segment]));
		TW_TRY(walk(tally, lane));
	}
	while (tally->lane_count) {
		unsigned steps_left = ROUND_STEPS;
		for (struct lane *lane = tally->lanes; (lane = step_lanes(tally, lane, &steps_left));)
			TW_TRY(assist(tally, lane));
		for (size_t i = 0; i < tally->lane_count; i++)
			centre_stack(&tally->lanes[i]);
	}
	return NULL;
}
