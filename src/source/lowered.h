// What a source that is not Intel PT is decoded to, once. It is a list of notes, which the cache
// keeps: flow in the dialect of lowering.h, and any code and values that the input itself holds.
#ifndef TW_SOURCE_LOWERED_H
#define TW_SOURCE_LOWERED_H

#include "flow/lowering.h"
#include "format/value_notes.h"
#include "source/recording.h"

// The comments list the numbers.
enum tw_lowered_note {
	// The bytes are those of findings.h. It is the last note.
	TW_LOWERED_FINDINGS = 1,
	// Of struct tw_time_scale. The text is the advice on timing.
	TW_LOWERED_CLOCK,
	TW_LOWERED_WARNING,
	// pid, tid. The text is its name.
	TW_LOWERED_THREAD,
	// The address of its bytes.
	TW_LOWERED_CODE,
	// Space and order; or TW_UNKNOWN, for the code of the notes so far.
	TW_LOWERED_VIEW,
	// Track, size. The bytes are a zstd frame.
	TW_LOWERED_FLOW,
	// Track, cpu, tid. The bytes are its switches, whose views count the notes above.
	TW_LOWERED_TRACK,
	// The notes of value_notes.h may be among them.
};

// One stream being written.
struct tw_track {
	struct tw_lowering lowering;
	uint64_t cpu, tid;
	uint32_t number;
	TW_VEC(struct tw_switch) switches;
	// Who runs the next span.
	uint32_t thread, view;
	// The latest switch is older than the time that it has.
	bool awaits_time;
};

struct tw_lowered {
	struct tw_recording *recording;
	const struct tw_open_options *options;
	// It remembers running out of memory, for all that follows.
	struct tw_buffer notes;
	struct tw_buffer packed;
	TW_VEC(struct tw_track *) tracks;
	uint32_t thread_count;
	struct tw_value_notes values;
};

typedef struct tw_error *tw_lower_fn(struct tw_lowered *lowered, void *context);

// Gives the recording its streams, from the cache or else from `lower`. `seed` stands for whatever
// else steers that. A recording that is not sealed must get its views by notes, and is sealed here.
// With `crash`, `lower` runs in a process of its own, and that is the message if it dies.
struct tw_error *tw_recording_lower(struct tw_recording *recording,
				    const struct tw_open_options *options, uint64_t seed,
				    tw_lower_fn *lower, void *context, const char *crash);

// The rest is for a tw_lower_fn.

void tw_lowered_note(struct tw_lowered *lowered, enum tw_lowered_note type, struct tw_note note);
TW_PRINTF(2, 3) void tw_lowered_warn(struct tw_lowered *lowered, const char *format, ...);
// Gives its index.
uint32_t tw_lowered_add_thread(struct tw_lowered *lowered, struct tw_recorded_thread thread);
void tw_lowered_add_access(struct tw_lowered *lowered, const struct tw_access *access);
// Fails if the user has cancelled, or memory has run out.
struct tw_error *tw_lowered_report(const struct tw_lowered *lowered, uint64_t done, uint64_t total);

struct tw_error *tw_lowered_add_track(struct tw_lowered *lowered, uint64_t cpu, uint64_t tid,
				      struct tw_track **out);
// With `is_turn`, the thread begins a new turn even if it is the same.
void tw_track_switch(struct tw_track *track, uint32_t thread, uint32_t view, bool is_turn);
// As those of lowering.h.
void tw_track_run(struct tw_lowered *lowered, struct tw_track *track, const struct tw_span *span,
		  enum tw_verdict verdict);
void tw_track_gap(struct tw_lowered *lowered, struct tw_track *track, enum tw_gap_reason reason,
		  uint64_t address);
void tw_track_time(struct tw_track *track, uint64_t tsc);

// lowered_load.c: takes in the notes, which must outlive the recording.
struct tw_error *tw_lowered_load(struct tw_recording *recording, struct tw_bytes notes);

#endif
