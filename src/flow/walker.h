// The decoder proper: it reads a segment one packet at a time, and moves through the block graph
// as far as each packet proves that the program went.
//
// It defines what a trace means. tally.c takes short cuts through the common packets, and hands
// every other one back here.
#ifndef TW_FLOW_WALKER_H
#define TW_FLOW_WALKER_H

#include "flow/clock.h"
#include "flow/counter.h"
#include "flow/footprint.h"
#include "flow/graph.h"
#include "flow/journal.h"
#include "flow/segment.h"

// Room for young calls, as returns.h has them, and for the old ones that a return may be compressed
// to.
#define TW_STACK_SLOTS 2048
#define TW_STACK_MARGIN 512
#define TW_OLD_CALLS 1024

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
	// The FUP names the instruction that `step` is about.
	TW_EXPECT_STEP_ADDRESS,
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
	// Where its entries begin in the walker's journal.
	size_t first_transfer;
	uint32_t thread, gaps;
	// The reasons of a gap before the first instruction and after the last, or 0.
	uint8_t first_gap, last_gap;
};

typedef TW_VEC(struct tw_item) tw_items;

// The first instructions of a block, or all of them.
struct tw_pass {
	// The low bits of the number of instructions that precede it in its turn.
	uint32_t offset;
	uint32_t block;
	// For the owner to fill in. Until then `stack` is the outcome of struct tw_hop.
	uint32_t stack, depth;
};

typedef TW_VEC(struct tw_pass) tw_passes;

// Instructions of a turn, counted from 0. `end` is not one of them.
struct tw_turn_window {
	uint64_t first, end;
};

struct tw_walker {
	// The owner sets this group. It has at most one of the four kinds of output.
	const struct tw_pt_config *config;
	struct tw_finder *finder;
	tw_items *items;
	tw_passes *passes;
	struct tw_footprint *footprint;
	struct tw_counter *counter;
	// What the counter is told of.
	struct tw_turn_window window;
	uint32_t footprint_mark;
	bool keeps_journal;
	// The value of a run is then the number of its block.
	bool names_blocks;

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
	enum tw_step step;
	// Branch outcomes that wait for a deferred TIP, the oldest highest.
	uint64_t bits;
	unsigned bit_count;
	// The block that runs next. The return stack lies below it.
	uint32_t *top;
	uint32_t view, scope;
	enum tw_mode next_mode;
	bool in_guest, speculative;
	// The journal has yet to be told where the flow goes on.
	bool is_adrift;
	// The flow was taken up in a block that ends with an indirect jump, perhaps in its middle.
	bool resumes_before_jump;
	// The expected target is that of an aborted transaction.
	bool aborts;
	bool finished, failed;
	// The address in the PSB+ being read, or TW_UNKNOWN.
	uint64_t sync_address;
	// Events that wait for a FUP.
	struct tw_waiting_event {
		uint64_t value;
		enum tw_event_kind kind;
	} waiting[4];
	unsigned waiting_count;
	// For the next of our own events: its address, and what its value lacks.
	uint64_t own_address, own_difference;
	// The EVD types since the last CFE, as a set of bits.
	uint64_t event_data;
	// The erratum that excuses tracing being off after all, while `instructions` is
	// `doubted_at`.
	uint32_t doubt;
	uint64_t doubted_at;

	// Counted from the start of the current turn, which is the last of `turns`.
	uint64_t instructions, last_gap_at;
	TW_VEC(struct tw_turn) turns;
	tw_transfers journal;
	uint64_t old_calls[TW_OLD_CALLS];
	unsigned old_count, newest_old;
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

// Starts on `segment`, and passes over the turns before number `turn` with no output.
struct tw_error *tw_walker_start_turn(struct tw_walker *walker, const struct tw_segment *segment,
				      uint32_t turn);

static inline bool tw_walker_is_past_turn(const struct tw_walker *walker, uint32_t turn)
{
	return walker->finished || walker->turns.count > turn + 1;
}

// Whether memory ran out at any point.
struct tw_error *tw_walker_check(const struct tw_walker *walker);

void tw_walker_deinit(struct tw_walker *walker);

#endif
