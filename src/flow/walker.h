// The decoder proper: it reads a segment one packet at a time, and moves through the block graph
// as far as each packet proves that the program went.
//
// It defines what a trace means. tally.c takes short cuts through the common packets, and hands
// every other one back here.
#ifndef TW_FLOW_WALKER_H
#define TW_FLOW_WALKER_H

#include "flow/clock.h"
#include "flow/graph.h"
#include "flow/segment.h"

// The return stack sits in the middle of its array, with zeros below it. It is moved back there
// before it can get within TW_STACK_MARGIN of either end, and then keeps its youngest entries.
#define TW_STACK_SLOTS 5120
#define TW_STACK_MARGIN 512
#define TW_STACK_KEPT 1024

enum tw_flow_state {
	TW_FLOW_DISABLED,
	TW_FLOW_RUNNING,
	// In a gap, until a packet gives an address in known code.
	TW_FLOW_LOST,
	// In the gap of an overflow, where a FUP says where tracing resumed.
	TW_FLOW_OVERFLOWED,
};

// What the next FUP, or the TIP after one, is for.
enum tw_expectation {
	TW_EXPECT_NOTHING,
	// The FUP only gives the address of events.
	TW_EXPECT_EVENT_ADDRESS,
	// The same, but tracing is certainly on.
	TW_EXPECT_STATE_ADDRESS,
	TW_EXPECT_PTWRITE_ADDRESS,
	TW_EXPECT_ABORT_SOURCE,
	// The FUP was the source of an asynchronous branch.
	TW_EXPECT_TARGET,
	// The packets are those of a PSB+.
	TW_EXPECT_STATUS,
};

// One thread's turn within a segment.
struct tw_turn {
	uint64_t instructions;
	// When it began, or TW_UNKNOWN.
	uint64_t tsc;
	uint32_t thread, gaps;
	// The reasons of a gap before the first instruction and after the last, or 0.
	uint8_t first_gap, last_gap;
};

typedef TW_VEC(struct tw_item) tw_items;

struct tw_walker {
	// The owner sets these three. Without `items`, the walker only counts.
	const struct tw_pt_config *config;
	struct tw_finder *finder;
	tw_items *items;

	struct tw_segment segment;
	struct tw_packet_reader in;
	// The packet being handled.
	const uint8_t *packet;
	// The packets up to here are known to be well formed.
	const uint8_t *sound_until;
	tw_anchors anchors;
	size_t next_anchor;
	struct tw_clock clock;
	// The kinds of timing packet seen: any of enum tw_timing.
	uint32_t timing;

	enum tw_flow_state state;
	enum tw_expectation expecting;
	// Branch outcomes that wait for a deferred TIP, the oldest highest.
	uint64_t bits;
	unsigned bit_count;
	// The block that runs next. The return stack lies below it.
	uint32_t *top;
	uint32_t view, scope;
	enum tw_mode next_mode;
	bool in_guest, speculative;
	// The address in the PSB+ being read, or TW_UNKNOWN.
	uint64_t sync_address;
	// Events that wait for a FUP.
	struct tw_waiting_event {
		uint64_t value;
		enum tw_event_kind kind;
	} waiting[4];
	unsigned waiting_count;
	// The EVD types since the last CFE, as a set of bits.
	uint64_t event_data;
	// The erratum that excuses tracing being off after all, while `instructions` is
	// `doubted_at`.
	uint32_t doubt;
	uint64_t doubted_at;

	// Counted from the start of the current turn, which is the last of `turns`.
	uint64_t instructions, last_gap_at;
	TW_VEC(struct tw_turn) turns;
	bool finished, failed;
	uint32_t stack[TW_STACK_SLOTS];
};

static inline bool tw_walker_is_surely_running(const struct tw_walker *walker)
{
	return walker->state == TW_FLOW_RUNNING &&
	       !(walker->doubt && walker->doubted_at == walker->instructions);
}

// The scope of code in that mode, given the view and whether a guest runs.
static inline uint32_t tw_walker_scope_for(const struct tw_walker *walker, enum tw_mode mode)
{
	return tw_scope(walker->in_guest ? TW_VIEW_BARE : walker->view, mode);
}

// A zeroed walker may be started, and started again for another segment.
struct tw_error *tw_walker_start(struct tw_walker *walker, const struct tw_segment *segment);

// Handles one packet, or sets `finished`. The items that it adds belong to the last turn, and have
// neither position nor stream.
void tw_walker_step(struct tw_walker *walker);

// Follows the outcomes in `bits` as far as they go without another packet.
void tw_walker_take_bits(struct tw_walker *walker);

// Whether memory ran out at any point.
struct tw_error *tw_walker_check(const struct tw_walker *walker);

void tw_walker_deinit(struct tw_walker *walker);

#endif
