#include "flow/segment.h"

#include "flow/clock.h"
#include "flow/sync.h"

struct tw_error *tw_segment_load(struct tw_window *window, const struct tw_stream *stream,
				 uint64_t start, uint64_t end, struct tw_segment *out)
{
	uint64_t lookahead_end = TW_MIN(end + TW_SEGMENT_LOOKAHEAD_BYTES, stream->info.size_bytes);
	TW_TRY(tw_window_move(window, stream, start, lookahead_end));
	const uint8_t *first = window->bytes.data + (start - window->offset);
	*out = (struct tw_segment){
		stream, start, first, first + (end - start), first + (lookahead_end - start), 0
	};
	return NULL;
}

const uint8_t *tw_segment_next_sync(const struct tw_segment *segment, const uint8_t *from)
{
	struct tw_bytes rest = { from, (size_t)(segment->lookahead_end - from) };
	return from + tw_sync_find(rest, 0, (size_t)(segment->end - from));
}

struct tw_sync_status tw_segment_peek_sync(const struct tw_segment *segment, const uint8_t *psb,
					   uint32_t errata)
{
	struct tw_sync_status status = { TW_UNKNOWN, TW_UNKNOWN, TW_UNKNOWN, false };
	struct tw_packet_reader in = { .at = psb, .end = segment->lookahead_end, .errata = errata };
	struct tw_packet packet;
	tw_packet_read(&in, &packet);
	for (bool more = packet.type == TW_PACKET_PSB; more;) {
		tw_packet_read(&in, &packet);
		if (packet.type == TW_PACKET_TSC)
			status.tsc = packet.payload;
		else if (packet.type == TW_PACKET_FUP && packet.has_ip)
			status.address = packet.payload;
		else if (packet.type == TW_PACKET_MODE_EXEC)
			status.mode_bits = packet.payload;
		status.whole = packet.type == TW_PACKET_PSBEND;
		more = tw_packet_is_status(packet.type);
	}
	return status;
}

static size_t count_switches(const struct tw_stream *stream, uint64_t until)
{
	return tw_rank(stream->switches, stream->switch_count, sizeof *stream->switches,
		       offsetof(struct tw_switch, when), until);
}

static bool is_kernel(uint64_t address)
{
	return address >> 63;
}

// A switch happened between the last timing packet before its time and the first after, and
// outside user code. So if user code was entered in that span and still runs, the entry is the
// place.
static struct tw_error *anchor_by_time(const struct tw_segment *segment,
				       const struct tw_pt_config *config, size_t next,
				       tw_anchors *anchors)
{
	const struct tw_stream *stream = segment->stream;
	struct tw_packet_reader in = { .at = segment->start,
				       .end = segment->end,
				       .errata = config->errata };
	struct tw_clock clock;
	tw_clock_init(&clock, &config->clock);
	const uint8_t *entry = NULL;
	bool in_user_code = false;
	while (in.at < in.end && next < stream->switch_count) {
		const uint8_t *start = in.at;
		struct tw_packet packet;
		tw_packet_read(&in, &packet);
		if (packet.type <= TW_PACKET_CUT) {
			in.at = tw_segment_next_sync(segment, in.at + 1);
		} else if (packet.type >= TW_PACKET_TIP && packet.type <= TW_PACKET_FUP) {
			bool was_in_user_code = in_user_code;
			in_user_code = packet.type != TW_PACKET_TIP_PGD && packet.has_ip &&
				       !is_kernel(packet.payload);
			if (in_user_code != was_in_user_code)
				entry = in_user_code && packet.type != TW_PACKET_FUP ? start : NULL;
		} else if (tw_packet_is_timing(packet.type)) {
			uint64_t before = clock.tsc;
			tw_clock_advance(&clock, &packet);
			if (clock.tsc == before)
				continue;
			size_t passed = count_switches(stream, clock.tsc);
			if (passed > next)
				TW_TRY(TW_PUSH(anchors, (struct tw_anchor){
								entry ? entry : in.at,
								&stream->switches[passed - 1] }));
			next = TW_MAX(next, passed);
			entry = NULL;
		}
	}
	// The next timing packet is the one that opens the next segment.
	uint64_t end_tsc = tw_segment_peek_sync(segment, segment->end, config->errata).tsc;
	size_t passed = entry && end_tsc != TW_UNKNOWN ? count_switches(stream, end_tsc) : 0;
	return passed > next ? TW_PUSH(anchors,
				       (struct tw_anchor){ entry, &stream->switches[passed - 1] })
			     : NULL;
}

struct tw_error *tw_segment_anchor(const struct tw_segment *segment,
				   const struct tw_pt_config *config, tw_anchors *anchors,
				   uint64_t *tsc)
{
	const struct tw_stream *stream = segment->stream;
	*tsc = tw_segment_peek_sync(segment, tw_segment_next_sync(segment, segment->start),
				    config->errata)
		       .tsc;
	uint64_t offset = stream->origin + segment->offset;
	size_t next = count_switches(
		stream, stream->switches_by_time ? (*tsc == TW_UNKNOWN ? 0 : *tsc) : offset);
	next = TW_MAX(next, 1);
	anchors->count = 0;
	TW_TRY(TW_PUSH(anchors, (struct tw_anchor){ segment->start, &stream->switches[next - 1] }));
	if (next == stream->switch_count)
		return NULL;
	if (stream->switches_by_time) {
		bool quiet = tw_segment_peek_sync(segment, segment->end, config->errata).tsc <
			     stream->switches[next].when;
		return quiet ? NULL : anchor_by_time(segment, config, next, anchors);
	}
	for (; next < stream->switch_count &&
	       stream->switches[next].when - offset < (uint64_t)(segment->end - segment->start);
	     next++)
		TW_TRY(TW_PUSH(
			anchors,
			(struct tw_anchor){ segment->start + (stream->switches[next].when - offset),
					    &stream->switches[next] }));
	return NULL;
}
