// CoreSight trace of cores whose software is not known. A thread is a core under one context id.
#ifndef TW_SOURCE_CORES_H
#define TW_SOURCE_CORES_H

#include "source/etm.h"
#include "source/recording.h"

struct tw_core {
	struct tw_etm etm;
	const char *name;
	// The space that its code is in, or TW_NO_SPACE for only what the user placed.
	uint32_t space;
	// An index in `buffers`.
	size_t buffer;
};

// Bytes of a buffer. Those of one buffer follow one another.
struct tw_core_trace {
	size_t buffer;
	struct tw_bytes bytes;
};

// A zeroed one is empty.
struct tw_cores {
	TW_VEC(struct tw_core) cores;
	TW_VEC(enum tw_etm_framing) buffers;
	TW_VEC(struct tw_core_trace) traces;
	// Of timestamps, or 0.
	uint64_t frequency_hz;
};

// Seals the recording, and gives it its streams. `seed` is as for tw_recording_lower().
struct tw_error *tw_cores_load(struct tw_recording *recording,
			       const struct tw_open_options *options, struct tw_cores *cores,
			       uint64_t seed);
void tw_cores_deinit(struct tw_cores *cores);

#endif
