// A part of a stream that can be decoded by itself, and where in it threads take over.
#ifndef TW_FLOW_SEGMENT_H
#define TW_FLOW_SEGMENT_H

#include "flow/config.h"
#include "flow/packet.h"
#include "flow/stream.h"

// A segment's last instructions are those up to the address in the next one's PSB+, which is
// looked for this far.
#define TW_SEGMENT_LOOKAHEAD_BYTES (4 * TW_KIB)

// It starts at a PSB or at the stream's start, and ends at a PSB or at the stream's end.
struct tw_segment {
	const struct tw_stream *stream;
	// Of `start`, in the stream.
	uint64_t offset;
	const uint8_t *start, *end, *lookahead_end;
	// Its number in footprints, which is for the owner to set.
	uint32_t cell;
};

// Moves the window to the segment [start, end). The segment lives until the window moves again.
struct tw_error *tw_segment_load(struct tw_window *window, const struct tw_stream *stream,
				 uint64_t start, uint64_t end, struct tw_segment *out);

// The first PSB at or after `from`, or the segment's end.
const uint8_t *tw_segment_next_sync(const struct tw_segment *segment, const uint8_t *from);

// What the status packets after a PSB say.
struct tw_sync_status {
	// TW_UNKNOWN if absent.
	uint64_t tsc, address;
	// The payload of the MODE.Exec, or TW_UNKNOWN.
	uint64_t mode_bits;
	// Whether they end with PSBEND.
	bool whole;
};

struct tw_sync_status tw_segment_peek_sync(const struct tw_segment *segment, const uint8_t *psb,
					   uint32_t errata);

// A switch, tied to the first packet that it applies to.
struct tw_anchor {
	const uint8_t *at;
	const struct tw_switch *to;
};

typedef TW_VEC(struct tw_anchor) tw_anchors;

// Replaces `anchors` by the switch in force at the segment's start and those within it.
// `tsc` becomes the time at its start, or TW_UNKNOWN.
struct tw_error *tw_segment_anchor(const struct tw_segment *segment,
				   const struct tw_pt_config *config, tw_anchors *anchors,
				   uint64_t *tsc);

#endif
