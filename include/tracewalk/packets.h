/** @file The raw packets of a trace. */
#ifndef TRACEWALK_PACKETS_H
#define TRACEWALK_PACKETS_H

#include <tracewalk/trace.h>

TW_BEGIN_DECLS

/** An unbroken run of packets. Owned by the trace. Later versions may add fields at the end. */
struct tw_stream_info {
	uint64_t size_bytes;
	/** The processor or the thread whose buffer it was; the other is TW_UNKNOWN. */
	uint64_t cpu, tid;
};

/** The stream at @p index, from 0, or NULL past the last. */
TW_API const struct tw_stream_info *tw_trace_stream(const struct tw_trace *trace, uint32_t index);

/** Where byte @p offset of a stream lies in the file, or TW_UNKNOWN if it is stored compressed. */
TW_API uint64_t tw_trace_file_offset(const struct tw_trace *trace, uint32_t stream,
				     uint64_t offset);

struct tw_packet_info {
	/** Its place in the stream. */
	uint64_t offset, size_bytes;
	/**
	 * The manual's name, in lower case: "tnt", "tip.pge". A run of padding is one "pad", and
	 * bytes that are passed over to reach a sync point are one "skipped". The string is static.
	 */
	const char *name;
	/** The full address that the packet gives, or TW_UNKNOWN. */
	uint64_t address;
	/** The main field of any other packet, or TW_UNKNOWN. */
	uint64_t payload;
	/** The time stamp counter once the packet is read, or TW_UNKNOWN. */
	uint64_t tsc;
	/** Its fields, for people. */
	char text[64];
};

struct tw_packets;

/**
 * Start reading the packets of a stream. The caller closes the reader before closing @p trace.
 * Fails with TW_ERR_NOT_FOUND if there is no such stream.
 */
TW_API struct tw_error *tw_packets_open(struct tw_trace *trace, uint32_t stream,
					struct tw_packets **out);

/** Read up to @p capacity packets. @p filled is 0 at the end. */
TW_API struct tw_error *tw_packets_read(struct tw_packets *packets, struct tw_packet_info *infos,
					size_t capacity, size_t *filled);

/** Close @p packets, which may be NULL. */
TW_API void tw_packets_close(struct tw_packets *packets);

TW_END_DECLS

#endif
