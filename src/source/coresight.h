// Lowers what OpenCSD makes of CoreSight trace.
#ifndef TW_SOURCE_CORESIGHT_H
#define TW_SOURCE_CORESIGHT_H

#include "source/lowered.h"
#include "source/opencsd.h"

#define TW_TRACE_IDS 128

// One trace unit. The owner sets the first group, and the track's thread and view.
struct tw_channel {
	struct tw_etm etm;
	struct tw_track *track;
	// The owner's own number for it.
	size_t number;

	// The latest context id, or TW_UNKNOWN.
	uint64_t context;
	// Cycles that the next instruction is to have.
	uint64_t waited;
	// Of the gap that it is in, or 0.
	enum tw_gap_reason gap;
	bool is_checked;
};

struct tw_coresight_range {
	uint64_t start, end;
	uint32_t view, first_span, span_count;
	uint8_t mode;
	// A copy, since nearly all have no other.
	struct tw_span last;
};

struct tw_coresight_hole {
	uint64_t first, last;
};

// What the decoder has given, and has yet to be lowered.
struct tw_coresight_element {
	struct tw_channel *channel;
	ocsd_generic_trace_elem element;
};

typedef TW_VEC(struct tw_coresight_element) tw_coresight_backlog;

// One trace's decoding. The owner sets the first group.
struct tw_coresight {
	struct tw_lowered *lowered;
	// Switches the channel's track to the thread that its new context id means.
	struct tw_error *(*on_context)(void *owner, struct tw_channel *channel);
	void *owner;
	uint64_t total_bytes;

	uint64_t done_bytes;
	struct tw_error *failure;
	// One thread lowers the older elements, under the lock, while another decodes the newer
	// ones.
	tw_coresight_backlog older, newer;
	pthread_mutex_t lock;
	struct tw_error *lowering_failure;
	// The ranges of instructions that have been seen, cut into spans.
	TW_VEC(struct tw_coresight_range) ranges;
	TW_VEC(struct tw_span) spans;
	struct tw_map range_numbers;
	// Where code was missing, by megabyte.
	TW_VEC(struct tw_coresight_hole) holes;
	struct tw_map hole_numbers;
	const char *novelty;
	bool has_timestamps;
};

// Those units whose trace is in one buffer. It starts zeroed, and must not move.
struct tw_sink {
	struct tw_coresight *coresight;
	enum tw_etm_framing framing;
	// By trace id. Without frames, the only one is the first.
	struct tw_channel *channels[TW_TRACE_IDS];
	struct tw_opencsd decoder;
	// The code that the decoder read last, which it asks for a little at a time.
	struct tw_extent extent;
	struct tw_bytes code;
	uint32_t view;
};

struct tw_error *tw_sink_init(struct tw_sink *sink, struct tw_coresight *coresight,
			      enum tw_etm_framing framing);
// A unit whose id is taken is left out.
struct tw_error *tw_sink_add(struct tw_sink *sink, struct tw_channel *channel);
struct tw_error *tw_sink_decode(struct tw_sink *sink, struct tw_bytes bytes);
// The next bytes do not go on from the last.
struct tw_error *tw_sink_break(struct tw_sink *sink);
void tw_sink_deinit(struct tw_sink *sink);

// Adds the warnings and the clock. `scale` has no multiplier if the rate of timestamps is unknown.
// `advice` is for a trace without any, and may be NULL.
void tw_coresight_finish(struct tw_coresight *coresight, struct tw_time_scale scale,
			 const char *advice);
void tw_coresight_deinit(struct tw_coresight *coresight);

#endif
