#include "flow/events.h"

#include "flow/follow.h"

#define LOOKAHEAD_PACKETS 256

enum {
	CFE_INTR = 1,
	CFE_VMEXIT = 8,
	CFE_VMEXIT_INTR = 9
};
enum {
	EVD_FAULT_ADDRESS = 1 << 0,
	EVD_VM_EXIT = 1 << 1 | 1 << 2
};

void tw_events_release(struct tw_walker *walker, uint64_t address)
{
	for (unsigned i = 0; i < walker->waiting_count; i++) {
		enum tw_event_kind kind = walker->waiting[i].kind;
		if (kind >= TW_EVENT_TX_BEGIN && kind <= TW_EVENT_TX_ABORT)
			walker->speculative = kind == TW_EVENT_TX_BEGIN;
		tw_follow_event(walker, kind, address, walker->waiting[i].value);
	}
	walker->waiting_count = 0;
}

// The event is reported with the FUP that follows, or at once for TW_EXPECT_NOTHING.
static void report(struct tw_walker *walker, enum tw_event_kind kind, uint64_t value,
		   enum tw_expectation expecting)
{
	if (walker->waiting_count == TW_COUNT(walker->waiting))
		tw_events_release(walker, TW_UNKNOWN);
	bool others_wait = walker->waiting_count;
	walker->waiting[walker->waiting_count++] = (struct tw_waiting_event){ value, kind };
	if (expecting == TW_EXPECT_NOTHING && !others_wait)
		tw_events_release(walker, TW_UNKNOWN);
	else if (expecting > walker->expecting)
		walker->expecting = expecting;
}

static void report_packet(struct tw_walker *walker, enum tw_event_kind kind, uint64_t value,
			  const struct tw_packet *packet)
{
	report(walker, kind, value, packet->has_ip ? TW_EXPECT_EVENT_ADDRESS : TW_EXPECT_NOTHING);
}

// Whether the packets ahead show that tracing is off, where an erratum has left that in doubt.
static bool proves_disabled(const struct tw_walker *walker)
{
	struct tw_packet_reader in = walker->in;
	struct tw_packet packet = { .type = TW_PACKET_PAD };
	for (int i = 0; i < LOOKAHEAD_PACKETS && tw_packet_is_status(packet.type) &&
			packet.type != TW_PACKET_FUP;
	     i++)
		tw_packet_read(&in, &packet);
	if (packet.type == TW_PACKET_TIP_PGE || packet.type == TW_PACKET_STOP)
		return true;
	// A cut packet is what the PSB that ends the segment reads as.
	if (packet.type != TW_PACKET_PSB && packet.type != TW_PACKET_CUT)
		return false;
	const uint8_t *psb = packet.type == TW_PACKET_PSB ? in.at - TW_PSB_BYTES : in.at;
	struct tw_sync_status status = tw_segment_peek_sync(&walker->segment, psb, in.errata);
	return status.whole && status.address == TW_UNKNOWN;
}

// Whether code is being followed, and no packet is half way through telling of something else.
static bool is_idle(const struct tw_walker *walker)
{
	if (walker->state != TW_FLOW_RUNNING || walker->expecting || walker->bit_count)
		return false;
	return tw_walker_is_surely_running(walker) || !proves_disabled(walker);
}

enum tw_mode tw_events_mode(const struct tw_walker *walker, uint64_t bits)
{
	if (tw_mode_is_gpu(walker->config->first_mode))
		return walker->config->first_mode;
	if (tw_config_is_arm(walker->config))
		return bits & TW_MODE_BIT_LONG ? TW_MODE_AARCH64 : TW_MODE_A32;
	return bits & TW_MODE_BIT_LONG         ? TW_MODE_X86_64
	       : bits & TW_MODE_BIT_DEFAULT_32 ? TW_MODE_X86_32
					       : TW_MODE_X86_16;
}

static void handle_mode(struct tw_walker *walker, uint64_t bits)
{
	enum tw_mode mode = tw_events_mode(walker, bits);
	if (walker->expecting != TW_EXPECT_STATUS && mode != walker->next_mode)
		report(walker, TW_EVENT_MODE, mode, TW_EXPECT_STATE_ADDRESS);
	// A TIP follows; or, when only the interrupt flag changed, a FUP.
	if (walker->expecting < TW_EXPECT_STATE_ADDRESS)
		walker->expecting = TW_EXPECT_STATE_ADDRESS;
	walker->next_mode = mode;
}

static void handle_transaction(struct tw_walker *walker, uint64_t bits)
{
	if (walker->expecting == TW_EXPECT_STATUS ||
	    (walker->state == TW_FLOW_DISABLED && walker->speculative == (bits & TW_TSX_INSIDE))) {
		walker->speculative = bits & TW_TSX_INSIDE;
		return;
	}
	enum tw_event_kind kind = bits & TW_TSX_ABORT    ? TW_EVENT_TX_ABORT
				  : bits & TW_TSX_INSIDE ? TW_EVENT_TX_BEGIN
							 : TW_EVENT_TX_COMMIT;
	enum tw_expectation expecting =
		bits & TW_TSX_ABORT ? TW_EXPECT_ABORT_SOURCE : TW_EXPECT_STATE_ADDRESS;
	report(walker, kind, TW_UNKNOWN,
	       walker->state == TW_FLOW_DISABLED ? TW_EXPECT_NOTHING : expecting);
}

static void handle_paging(struct tw_walker *walker, uint64_t payload)
{
	if (is_idle(walker))
		tw_follow_through(walker, TW_INSN_SET_PAGING);
	walker->in_guest = (payload & TW_PIP_GUEST) && !walker->config->is_within_guest;
	if (walker->expecting != TW_EXPECT_STATUS)
		report(walker, TW_EVENT_PAGING, tw_pip_cr3(payload) | (payload & TW_PIP_GUEST),
		       TW_EXPECT_NOTHING);
}

static void handle_ptwrite(struct tw_walker *walker, const struct tw_packet *packet)
{
	if (!packet->has_ip && is_idle(walker))
		tw_follow_through(walker, TW_INSN_PTWRITE);
	report(walker, TW_EVENT_PTWRITE, packet->payload,
	       packet->has_ip ? TW_EXPECT_PTWRITE_ADDRESS : TW_EXPECT_NOTHING);
}

// EVD packets describe the CFE that follows them, so they must be of its sort.
static void handle_control(struct tw_walker *walker, const struct tw_packet *packet)
{
	bool is_exit = packet->detail == CFE_VMEXIT || packet->detail == CFE_VMEXIT_INTR;
	uint64_t wrong =
		(packet->detail == CFE_INTR ? 0 : EVD_FAULT_ADDRESS) | (is_exit ? 0 : EVD_VM_EXIT);
	if (walker->event_data & wrong)
		tw_follow_damage(walker, TW_GAP_DAMAGED);
	else
		report_packet(walker, TW_EVENT_CONTROL,
			      (uint64_t)packet->detail | packet->payload << 8, packet);
	walker->event_data = 0;
}

static void handle_data(struct tw_walker *walker, const struct tw_packet *packet)
{
	walker->event_data |= (uint64_t)1 << packet->detail;
	if ((walker->event_data & EVD_FAULT_ADDRESS) && (walker->event_data & EVD_VM_EXIT))
		tw_follow_damage(walker, TW_GAP_DAMAGED);
	else
		report(walker, TW_EVENT_DATA, packet->payload, TW_EXPECT_NOTHING);
}

static void handle_timing(struct tw_walker *walker, const struct tw_packet *packet)
{
	static const uint8_t kinds[TW_PACKET_TYPE_COUNT] = { [TW_PACKET_TSC] = TW_TIMING_TSC,
							     [TW_PACKET_MTC] = TW_TIMING_MTC,
							     [TW_PACKET_CYC] = TW_TIMING_CYC };
	walker->timing |= kinds[packet->type];
	if (packet->type == TW_PACKET_CBR && walker->expecting != TW_EXPECT_STATUS)
		report(walker, TW_EVENT_FREQUENCY, packet->payload, TW_EXPECT_NOTHING);
	tw_clock_advance(&walker->clock, packet);
}

static void report_own(struct tw_walker *walker, enum tw_event_kind kind, uint64_t value)
{
	tw_events_release(walker, TW_UNKNOWN);
	walker->waiting[walker->waiting_count++] =
		(struct tw_waiting_event){ value ^ walker->own_difference, kind };
	tw_events_release(walker, walker->own_address);
	walker->own_address = TW_UNKNOWN;
	walker->own_difference = 0;
}

static void handle_own(struct tw_walker *walker, const struct tw_packet *packet)
{
	unsigned kind = packet->payload % 256;
	uint64_t value = (uint64_t)((int64_t)packet->payload >> 8);
	if (kind > TW_MNT_GAP && kind <= TW_MNT_GAP + TW_GAP_HIDDEN)
		tw_follow_gap(walker, kind - TW_MNT_GAP, value);
	else if (kind > TW_MNT_EVENT && kind <= TW_MNT_EVENT + TW_EVENT_A32_SYSTEM_CALL)
		report_own(walker, kind - TW_MNT_EVENT, value);
	else if (kind == TW_MNT_ADDRESS)
		walker->own_address = value;
	else if (kind == TW_MNT_TOP_BYTE)
		walker->own_difference = value << 56;
	else if (kind <= TW_EVENT_A32_SYSTEM_CALL - TW_EVENT_SYSTEM_CALL)
		report_packet(walker, TW_EVENT_SYSTEM_CALL + kind, value, packet);
	else
		report_packet(walker, TW_EVENT_MAINTENANCE, packet->payload, packet);
}

void tw_events_handle(struct tw_walker *walker, const struct tw_packet *packet)
{
	static const uint8_t plain[TW_PACKET_TYPE_COUNT] = {
		[TW_PACKET_VMCS] = TW_EVENT_VMCS,        [TW_PACKET_MNT] = TW_EVENT_MAINTENANCE,
		[TW_PACKET_EXSTOP] = TW_EVENT_EXEC_STOP, [TW_PACKET_MWAIT] = TW_EVENT_MWAIT,
		[TW_PACKET_PWRE] = TW_EVENT_POWER_ENTRY, [TW_PACKET_PWRX] = TW_EVENT_POWER_EXIT,
		[TW_PACKET_TRIG] = TW_EVENT_TRIGGER,     [TW_PACKET_BEP] = TW_EVENT_PEBS,
	};
	switch (packet->type) {
	case TW_PACKET_MODE_EXEC:
		handle_mode(walker, packet->payload);
		break;
	case TW_PACKET_MODE_TSX:
		handle_transaction(walker, packet->payload);
		break;
	case TW_PACKET_PIP:
		handle_paging(walker, packet->payload);
		break;
	case TW_PACKET_PTW:
		handle_ptwrite(walker, packet);
		break;
	case TW_PACKET_CFE:
		handle_control(walker, packet);
		break;
	case TW_PACKET_EVD:
		handle_data(walker, packet);
		break;
	default:
		if (tw_packet_is_timing(packet->type))
			handle_timing(walker, packet);
		else if (packet->type == TW_PACKET_MNT && walker->config->is_from_software)
			handle_own(walker, packet);
		else if (plain[packet->type] && walker->expecting != TW_EXPECT_STATUS)
			report_packet(walker, plain[packet->type],
				      packet->size_bytes > 2 ? packet->payload : TW_UNKNOWN,
				      packet);
	}
}
