#include "flow/walker.h"

#include "base/limits.h"
#include "flow/events.h"
#include "flow/follow.h"
#include "flow/returns.h"

static uint64_t address_in(const struct tw_packet *packet)
{
	return packet->has_ip ? packet->payload : TW_UNKNOWN;
}

static void close_turn(struct tw_walker *walker)
{
	struct tw_turn *turn = &walker->turns.items[walker->turns.count - 1];
	tw_returns_age(walker);
	turn->instructions = walker->instructions;
	if (walker->last_gap_at != walker->instructions)
		turn->last_gap = 0;
}

// Room for every turn was made at the start.
static void open_turn(struct tw_walker *walker, const struct tw_switch *to, uint64_t earliest_tsc)
{
	bool is_later = walker->segment.stream->switches_have_times &&
			(earliest_tsc == TW_UNKNOWN || to->tsc > earliest_tsc);
	walker->turns.items[walker->turns.count++] =
		(struct tw_turn){ .thread = to->thread,
				  .tsc = is_later ? to->tsc : earliest_tsc,
				  .first_transfer = walker->journal.count };
	walker->instructions = walker->last_gap_at = 0;
	walker->is_adrift = true;
}

static void take_switch(struct tw_walker *walker, const struct tw_switch *to)
{
	const struct tw_turn *turn = &walker->turns.items[walker->turns.count - 1];
	// A thread that comes back to a processor may have run on another meanwhile.
	if (to->thread != turn->thread ||
	    (walker->segment.stream->switches_have_times && to->tsc > turn->tsc)) {
		close_turn(walker);
		open_turn(walker, to, turn->tsc);
	}
	walker->view = to->view;
	tw_follow_rescope(walker, tw_scope_mode(walker->scope));
	if (walker->state == TW_FLOW_RUNNING)
		tw_follow_arrive(walker, tw_follow_address(walker));
}

// What precedes a stream's first PSB cannot be decoded.
static void skip_to_first_sync(struct tw_walker *walker)
{
	const struct tw_segment *segment = &walker->segment;
	walker->in.at = tw_segment_next_sync(segment, segment->start);
	while (walker->packet < walker->in.at && *walker->packet == TW_OP_PAD)
		walker->packet++;
	if (segment->stream->follows_loss)
		tw_follow_gap(walker, TW_GAP_LOST, TW_UNKNOWN);
	else if (walker->packet < walker->in.at && !segment->stream->starts_anywhere)
		tw_follow_gap(walker, TW_GAP_DAMAGED, TW_UNKNOWN);
}

struct tw_error *tw_walker_start(struct tw_walker *walker, const struct tw_segment *segment)
{
	const struct tw_pt_config *config = walker->config;
	uint64_t tsc;
	TW_TRY(tw_segment_anchor(segment, config, &walker->anchors, &tsc));
	walker->turns.count = walker->journal.count = 0;
	TW_NEED(TW_RESERVE(&walker->turns, walker->anchors.count));
	walker->segment = *segment;
	walker->in = (struct tw_packet_reader){ .at = segment->start,
						.end = segment->end,
						.errata = config->errata };
	walker->packet = walker->sound_until = segment->start;
	walker->next_anchor = 1;
	tw_clock_init(&walker->clock, &config->clock);
	walker->state = TW_FLOW_DISABLED;
	walker->expecting = TW_EXPECT_NOTHING;
	walker->bit_count = walker->waiting_count = walker->doubt = 0;
	walker->in_guest = walker->speculative = walker->finished = false;
	walker->resumes_before_jump = false;
	walker->own_address = TW_UNKNOWN;
	walker->own_difference = 0;
	walker->view = walker->anchors.items[0].to->view;
	walker->next_mode = config->first_mode;
	walker->scope = tw_scope(walker->view, walker->next_mode);
	tw_returns_reset(walker);
	open_turn(walker, walker->anchors.items[0].to, tsc);
	if (!segment->offset)
		skip_to_first_sync(walker);
	return NULL;
}

struct tw_error *tw_walker_start_turn(struct tw_walker *walker, const struct tw_segment *segment,
				      uint32_t turn)
{
	tw_items *items = turn ? TW_TAKE(walker->items) : walker->items;
	tw_passes *passes = TW_TAKE(walker->passes);
	struct tw_error *error = tw_walker_start(walker, segment);
	while (!error && !walker->finished && walker->turns.count <= turn)
		tw_walker_step(walker);
	walker->items = items;
	walker->passes = passes;
	return error;
}

// BDM70 and APL12: a FUP in a PSB+, or after an overflow, may claim that tracing is on when it is
// not.
static void doubt(struct tw_walker *walker, enum tw_erratum erratum)
{
	walker->doubt = walker->config->errata & erratum;
	walker->doubted_at = walker->instructions;
}

// Returns what was expected.
static enum tw_expectation end_expectation(struct tw_walker *walker)
{
	enum tw_expectation expected = walker->expecting;
	walker->expecting = TW_EXPECT_NOTHING;
	return expected;
}

// Outcomes that still wait were not followed by the TIP that they need.
static void reject_waiting_bits(struct tw_walker *walker)
{
	if (walker->bit_count)
		tw_follow_stray(walker, TW_GAP_MISMATCH, tw_follow_address(walker));
}

// After a gap for damage, the packet in hand must not be acted on.
static bool was_skipped(const struct tw_walker *walker, const struct tw_packet *packet)
{
	return walker->in.at != walker->packet + packet->size_bytes;
}

// Runs up to the PSB at hand, with the code and the thread that came before it.
static void arrive_at_sync(struct tw_walker *walker)
{
	bool is_at_source = walker->expecting == TW_EXPECT_TARGET;
	walker->expecting = TW_EXPECT_STATUS;
	reject_waiting_bits(walker);
	tw_events_release(walker, TW_UNKNOWN);
	if (walker->state != TW_FLOW_RUNNING || is_at_source)
		return;
	struct tw_sync_status status =
		tw_segment_peek_sync(&walker->segment, walker->packet, walker->config->errata);
	if (status.address != TW_UNKNOWN && status.mode_bits != TW_UNKNOWN &&
	    tw_events_mode(walker, status.mode_bits) != walker->next_mode)
		tw_follow_gap(walker, TW_GAP_MISMATCH, tw_follow_address(walker));
	else if (status.address != TW_UNKNOWN)
		tw_follow_to(walker, status.address);
	else if (status.whole && tw_walker_is_surely_running(walker))
		tw_follow_gap(walker, TW_GAP_LOST, tw_follow_address(walker));
}

static void begin_status(struct tw_walker *walker)
{
	walker->state = TW_FLOW_DISABLED;
	walker->sync_address = TW_UNKNOWN;
	walker->in_guest = false;
	walker->event_data = 0;
	tw_returns_forget(walker);
}

static void end_status(struct tw_walker *walker)
{
	if (end_expectation(walker) != TW_EXPECT_STATUS) {
		tw_follow_damage(walker, TW_GAP_DAMAGED);
	} else if (walker->sync_address != TW_UNKNOWN) {
		tw_follow_resume(walker, walker->sync_address);
		doubt(walker, TW_ERRATUM_BDM70);
	}
}

static void handle_bits(struct tw_walker *walker, const struct tw_packet *packet)
{
	if (TW_UNLIKELY(walker->expecting || walker->bit_count ||
			walker->state != TW_FLOW_RUNNING)) {
		tw_events_release(walker, TW_UNKNOWN);
		bool is_misplaced =
			end_expectation(walker) == TW_EXPECT_TARGET || walker->bit_count;
		if (walker->state == TW_FLOW_DISABLED ||
		    (walker->state == TW_FLOW_RUNNING && is_misplaced))
			tw_follow_stray(walker, TW_GAP_MISMATCH, tw_follow_address(walker));
		if (walker->state != TW_FLOW_RUNNING)
			return;
	}
	walker->bits = packet->payload;
	walker->bit_count = (unsigned)packet->detail;
	tw_walker_take_bits(walker);
}

// SKD010 loses the FUP after an overflow, so a TIP ends that gap like any other.
static void handle_target(struct tw_walker *walker, const struct tw_packet *packet)
{
	bool is_asynchronous = end_expectation(walker) == TW_EXPECT_TARGET;
	if (walker->state == TW_FLOW_DISABLED || (is_asynchronous && !packet->has_ip))
		tw_follow_stray(walker, TW_GAP_MISMATCH, TW_UNKNOWN);
	else if (is_asynchronous)
		tw_follow_interrupt(walker, TW_TRANSFER_TRAP, packet->payload);
	else if (walker->state == TW_FLOW_RUNNING)
		tw_follow_indirect(walker, address_in(packet));
	if (!packet->has_ip || was_skipped(walker, packet))
		return;
	if (walker->waiting_count)
		tw_events_release(walker, packet->payload);
	tw_follow_jump(walker, packet->payload);
	if (walker->bit_count)
		tw_walker_take_bits(walker);
}

static void handle_enable(struct tw_walker *walker, const struct tw_packet *packet)
{
	if (tw_walker_is_surely_running(walker) || !packet->has_ip)
		tw_follow_stray(walker, TW_GAP_MISMATCH, tw_follow_address(walker));
	if (!packet->has_ip || was_skipped(walker, packet))
		return;
	end_expectation(walker);
	tw_events_release(walker, packet->payload);
	walker->doubt = 0;
	tw_follow_resume(walker, packet->payload);
	tw_follow_event(walker, TW_EVENT_ENABLE, packet->payload, TW_UNKNOWN);
}

// APL11 adds a TIP.PGD to an overflow that ends with tracing off, which is what it then says.
static void handle_disable(struct tw_walker *walker, const struct tw_packet *packet)
{
	bool is_asynchronous = end_expectation(walker) == TW_EXPECT_TARGET;
	reject_waiting_bits(walker);
	// SKD022: a VM entry that turns tracing off has a FUP too, although it did run.
	if (is_asynchronous && walker->state == TW_FLOW_RUNNING &&
	    (walker->config->errata & TW_ERRATUM_SKD022))
		is_asynchronous = !tw_follow_is_at(walker, TW_INSN_VM_ENTRY);
	if (is_asynchronous)
		tw_follow_interrupt(walker, TW_TRANSFER_HIDDEN_TRAP, address_in(packet));
	else if (walker->state == TW_FLOW_RUNNING)
		tw_follow_to_disable(walker, address_in(packet));
	tw_events_release(walker, TW_UNKNOWN);
	tw_follow_event(walker, TW_EVENT_DISABLE, address_in(packet), TW_UNKNOWN);
	walker->state = TW_FLOW_DISABLED;
}

static void reach_source(struct tw_walker *walker, const struct tw_packet *packet,
			 enum tw_expectation expected)
{
	reject_waiting_bits(walker);
	// BDM64: an abort just after a branch may be reported with the branch going elsewhere.
	bool may_leap =
		expected == TW_EXPECT_ABORT_SOURCE && (walker->config->errata & TW_ERRATUM_BDM64);
	if (walker->state == TW_FLOW_RUNNING &&
	    !(may_leap && !tw_follow_reaches(walker, packet->payload)))
		tw_follow_to(walker, packet->payload);
	if (!was_skipped(walker, packet))
		tw_follow_resume(walker, packet->payload);
}

static void handle_source(struct tw_walker *walker, const struct tw_packet *packet)
{
	if (walker->expecting == TW_EXPECT_STATUS) {
		walker->sync_address = address_in(packet);
		return;
	}
	enum tw_expectation expected = end_expectation(walker);
	if (expected == TW_EXPECT_STEP_ADDRESS) {
		reject_waiting_bits(walker);
		if (walker->state == TW_FLOW_RUNNING)
			tw_follow_step(walker, walker->step, address_in(packet));
		return;
	}
	walker->aborts = expected == TW_EXPECT_ABORT_SOURCE;
	bool resumes = walker->state == TW_FLOW_OVERFLOWED;
	bool is_off = walker->state == TW_FLOW_DISABLED ||
		      (resumes && expected == TW_EXPECT_EVENT_ADDRESS);
	if (packet->has_ip && !is_off)
		reach_source(walker, packet, expected);
	if (was_skipped(walker, packet))
		return;
	if (expected == TW_EXPECT_PTWRITE_ADDRESS && walker->state == TW_FLOW_RUNNING)
		tw_follow_through(walker, TW_INSN_PTWRITE);
	tw_events_release(walker, address_in(packet));
	if (resumes && expected != TW_EXPECT_ABORT_SOURCE)
		doubt(walker, TW_ERRATUM_APL12);
	else if (!is_off && (expected == TW_EXPECT_NOTHING || expected >= TW_EXPECT_ABORT_SOURCE))
		walker->expecting = TW_EXPECT_TARGET;
}

static void handle_overflow(struct tw_walker *walker)
{
	end_expectation(walker);
	tw_events_release(walker, TW_UNKNOWN);
	tw_follow_gap(walker, TW_GAP_OVERFLOW, TW_UNKNOWN);
	walker->state = TW_FLOW_OVERFLOWED;
	walker->speculative = false;
	walker->event_data = 0;
}

static bool is_last(const struct tw_segment *segment)
{
	return segment->end == segment->lookahead_end;
}

static void handle(struct tw_walker *walker, const struct tw_packet *packet)
{
	switch (packet->type) {
	case TW_PACKET_INVALID:
	case TW_PACKET_CUT:
		tw_follow_damage(walker, packet->type == TW_PACKET_CUT && is_last(&walker->segment)
						 ? TW_GAP_TRUNCATED
						 : TW_GAP_DAMAGED);
		break;
	case TW_PACKET_TNT:
		handle_bits(walker, packet);
		break;
	case TW_PACKET_TIP:
		handle_target(walker, packet);
		break;
	case TW_PACKET_TIP_PGE:
		handle_enable(walker, packet);
		break;
	case TW_PACKET_TIP_PGD:
		handle_disable(walker, packet);
		break;
	case TW_PACKET_FUP:
		handle_source(walker, packet);
		break;
	case TW_PACKET_STEP:
		walker->step = (enum tw_step)packet->payload;
		walker->expecting = TW_EXPECT_STEP_ADDRESS;
		break;
	case TW_PACKET_PSB:
		begin_status(walker);
		break;
	case TW_PACKET_PSBEND:
		end_status(walker);
		break;
	case TW_PACKET_OVF:
		handle_overflow(walker);
		break;
	case TW_PACKET_STOP:
		tw_follow_event(walker, TW_EVENT_STOP, TW_UNKNOWN, TW_UNKNOWN);
		if (walker->state == TW_FLOW_RUNNING)
			tw_follow_drift(walker, TW_TRANSFER_LOSS, tw_follow_address(walker));
		walker->state = TW_FLOW_DISABLED;
		walker->bit_count = 0;
		break;
	default:
		tw_events_handle(walker, packet);
	}
}

static void finish(struct tw_walker *walker)
{
	if (!is_last(&walker->segment))
		arrive_at_sync(walker);
	else if (walker->segment.stream->truncated)
		tw_follow_gap(walker, TW_GAP_TRUNCATED, TW_UNKNOWN);
	tw_events_release(walker, TW_UNKNOWN);
	close_turn(walker);
	walker->finished = true;
}

static bool is_at_sync(const struct tw_walker *walker)
{
	return walker->in.end - walker->in.at >= 2 && walker->in.at[0] == TW_OP_EXTENDED &&
	       walker->in.at[1] == TW_EXT_PSB;
}

static bool is_anchor_due(const struct tw_walker *walker)
{
	return walker->next_anchor < walker->anchors.count &&
	       walker->anchors.items[walker->next_anchor].at <= walker->in.at;
}

void tw_walker_step(struct tw_walker *walker)
{
	walker->packet = walker->in.at;
	if (walker->in.at == walker->in.end) {
		finish(walker);
		return;
	}
	// A switch takes a step of its own, and waits for the code before a PSB to have run.
	if (TW_UNLIKELY(is_anchor_due(walker)) && !is_at_sync(walker)) {
		take_switch(walker, walker->anchors.items[walker->next_anchor++].to);
		return;
	}
	struct tw_packet packet;
	tw_packet_read(&walker->in, &packet);
	bool ends_status = packet.type == TW_PACKET_PSBEND || packet.type == TW_PACKET_OVF ||
			   packet.type == TW_PACKET_CUT;
	if (packet.type == TW_PACKET_PSB)
		arrive_at_sync(walker);
	else if (TW_UNLIKELY(walker->expecting == TW_EXPECT_STATUS) && !ends_status &&
		 !tw_packet_is_status(packet.type))
		packet.type = TW_PACKET_INVALID;
	handle(walker, &packet);
}

struct tw_error *tw_walker_check(const struct tw_walker *walker)
{
	if (walker->failed)
		TW_TRY(tw_limit_check(
			walker->journal.count, TW_JOURNAL_MAX_ENTRIES,
			"calls, returns and traps are unmatched between two sync points",
			"record with a shorter PSB period"));
	return walker->failed || walker->finder->graph->failed ? tw_error_no_memory() : NULL;
}

void tw_walker_deinit(struct tw_walker *walker)
{
	free(walker->anchors.items);
	free(walker->turns.items);
	free(walker->journal.items);
}
