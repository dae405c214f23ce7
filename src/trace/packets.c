#include "flow/packet_text.h"
#include "trace/trace.h"

#define WINDOW_BYTES (256 * TW_KIB)

struct tw_packets {
	const struct tw_stream *stream;
	struct tw_window window;
	struct tw_packet_reader in;
	struct tw_clock clock;
	uint64_t offset;
	// The next PSB at or after `offset`. No packet runs across one.
	uint64_t sync;
	bool is_in_step;
};

const struct tw_stream_info *tw_trace_stream(const struct tw_trace *trace, uint32_t index)
{
	return index < trace->recording.streams.count ? &trace->recording.streams.items[index].info
						      : NULL;
}

uint64_t tw_trace_file_offset(const struct tw_trace *trace, uint32_t stream, uint64_t offset)
{
	return tw_trace_stream(trace, stream)
		       ? tw_stream_file_offset(&trace->recording.streams.items[stream], offset)
		       : TW_UNKNOWN;
}

struct tw_error *tw_packets_open(struct tw_trace *trace, uint32_t stream, struct tw_packets **out)
{
	if (!tw_trace_stream(trace, stream))
		return tw_error_new(TW_ERR_NOT_FOUND, "there is no stream %" PRIu32, stream);
	struct tw_packets *packets = *out = calloc(1, sizeof *packets);
	TW_NEED(packets);
	packets->stream = &trace->recording.streams.items[stream];
	packets->in.errata = trace->recording.config.errata;
	tw_clock_init(&packets->clock, &trace->recording.config.clock);
	return NULL;
}

void tw_packets_close(struct tw_packets *packets)
{
	if (packets)
		tw_window_deinit(&packets->window);
	free(packets);
}

// Points the reader at the next packet, with at least one whole packet's worth of bytes in reach.
static struct tw_error *aim(struct tw_packets *packets, uint64_t end)
{
	struct tw_window *window = &packets->window;
	if (packets->offset < window->offset ||
	    TW_MIN(packets->offset + TW_PSB_BYTES, end) > window->offset + window->bytes.size)
		TW_TRY(tw_window_move(window, packets->stream, packets->offset,
				      packets->offset + WINDOW_BYTES));
	packets->in.at = window->bytes.data + (packets->offset - window->offset);
	packets->in.end = window->bytes.data + TW_MIN(window->bytes.size, end - window->offset);
	return NULL;
}

static struct tw_error *skip_padding(struct tw_packets *packets)
{
	for (; packets->offset < packets->sync; packets->offset++) {
		TW_TRY(aim(packets, packets->sync));
		if (*packets->in.at != TW_OP_PAD)
			break;
	}
	return NULL;
}

static struct tw_error *read_one(struct tw_packets *packets, struct tw_packet_info *info)
{
	uint64_t start = packets->offset, size = packets->stream->info.size_bytes;
	if (!start)
		TW_TRY(tw_window_find_sync(&packets->window, packets->stream, 0, size,
					   &packets->sync));
	if (start == packets->sync) {
		TW_TRY(tw_window_find_sync(&packets->window, packets->stream, start + 1, size,
					   &packets->sync));
		packets->is_in_step = true;
	}
	TW_TRY(skip_padding(packets));
	struct tw_packet packet = { .type = packets->offset > start ? TW_PACKET_PAD
								    : TW_PACKET_INVALID };
	if (packets->offset == start && packets->is_in_step) {
		TW_TRY(aim(packets, packets->sync));
		tw_packet_read(&packets->in, &packet);
		packets->offset += packet.size_bytes;
	}
	tw_packet_describe(&packet, info);
	if (packet.type <= TW_PACKET_CUT) {
		info->name = "skipped";
		packets->offset = packets->sync;
	} else if (tw_packet_is_timing(packet.type)) {
		tw_clock_advance(&packets->clock, &packet);
	}
	info->offset = start;
	info->size_bytes = packets->offset - start;
	info->tsc = packets->clock.tsc;
	return NULL;
}

struct tw_error *tw_packets_read(struct tw_packets *packets, struct tw_packet_info *infos,
				 size_t capacity, size_t *filled)
{
	for (*filled = 0; *filled < capacity && packets->offset < packets->stream->info.size_bytes;
	     ++*filled)
		TW_TRY(read_one(packets, &infos[*filled]));
	return NULL;
}
