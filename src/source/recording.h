// What any kind of input comes down to: streams of packets, the threads in them, and their memory.
#ifndef TW_SOURCE_RECORDING_H
#define TW_SOURCE_RECORDING_H

#include "flow/clock.h"
#include "flow/config.h"
#include "flow/stream.h"
#include "format/value_log.h"
#include "image/memory.h"

struct tw_recorded_thread {
	uint64_t pid, tid;
	const char *name;
};

// A call that was open when a thread's trace began. A thread's are in order, outermost first.
struct tw_early_call {
	uint64_t address;
	uint32_t thread;
	// An enum tw_call_kind.
	uint8_t kind;
};

struct tw_recording {
	// The name of the source that read it.
	const char *container;
	// As the source of struct tw_trace_info.
	const char *kind;
	struct tw_file file;
	// If `file` is a perf.data that was packed, the .tw file around it.
	struct tw_file package;
	// Others that hold its packets.
	TW_VEC(struct tw_file) more_files;
	// Flow that was lowered lies in one of these.
	struct tw_file cached;
	struct tw_buffer lowered;
	struct tw_value_log values;
	// Of a GPU capture, or else NULL; the view that has its kernels; and whether it is damaged.
	struct tw_gpu_survey *survey;
	uint32_t kernel_view;
	bool lacks_launches;
	// Tells one ring in a dump from another.
	uint64_t ring_key;
	struct tw_pt_config config;
	struct tw_time_scale scale;
	// What the recorder says of its times, or NULL.
	const char *timing_advice;
	struct tw_memory memory;
	TW_VEC(struct tw_stream) streams;
	// A switch's thread is an index here.
	TW_VEC(struct tw_recorded_thread) threads;
	TW_VEC(struct tw_early_call) early_calls;
	TW_VEC(struct tw_sample_info) samples;
	TW_VEC(const char *) warnings;
	struct tw_arena arena;
};

// Maps the file, and sets `path` to it if that was a folder. `recording` starts zeroed, but for a
// file that is already mapped, and needs tw_recording_deinit() even after a failure.
struct tw_error *tw_recording_open(struct tw_recording *recording, const char **path,
				   const struct tw_open_options *options);
// Opens it, reads its outline and decodes nothing. `hints` are paths of files that may supply
// code, ending with NULL; it may be NULL itself.
struct tw_error *tw_recording_init(struct tw_recording *recording, const char *path,
				   const struct tw_open_options *options, const char *const *hints);
// Whether any source takes the file for its own.
bool tw_is_recording(struct tw_bytes file, const struct tw_open_options *options);
// Stands for the trace and all that steers its decoding, but for images that are yet to be sought.
uint64_t tw_recording_key(const struct tw_recording *recording, uint64_t seed);
void tw_recording_deinit(struct tw_recording *recording);

// The rest is for sources.

struct tw_source {
	const char *name;
	// Whether its files say what was mapped where.
	bool names_images;
	// Whether one of the user's images may be a dump that holds their code.
	bool takes_dump;
	// If set, says whether the file itself is memory, which is then read as a dump first.
	bool (*is_memory)(struct tw_bytes file, const struct tw_open_options *options);
	// Whether they hold every instruction that ran, so that the user's images only add to that.
	bool has_code;
	bool (*detect)(struct tw_bytes file, const struct tw_open_options *options);
	// Fills in the recording, and seals it.
	struct tw_error *(*load)(struct tw_recording *recording,
				 const struct tw_open_options *options);
};

extern const struct tw_source tw_source_ring, tw_source_tw, tw_source_perf, tw_source_raw,
	tw_source_etm, tw_source_snapshot, tw_source_tarmac, tw_source_dump, tw_source_ipt,
	tw_source_bundle, tw_source_target;

TW_PRINTF(2, 3)
struct tw_error *tw_recording_warn(struct tw_recording *recording, const char *format, ...);

// Its flow is in the dialect of lowering.h. Call it before sealing.
void tw_recording_set_arm(struct tw_recording *recording, const char *kind);

// Ends the adding of images and mappings.
struct tw_error *tw_recording_seal(struct tw_recording *recording);

// The stream lives until another is added.
struct tw_error *tw_recording_add_stream(struct tw_recording *recording, struct tw_stream stream,
					 struct tw_stream **out);
// Appends packets, which must live as long as the recording.
struct tw_error *tw_recording_add_bytes(const struct tw_recording *recording,
					struct tw_stream *stream, struct tw_bytes bytes);
// Starts a new stream like the last one, after a loss.
struct tw_error *tw_recording_break_stream(struct tw_recording *recording, struct tw_stream **out);
// Its index is the count of threads before.
struct tw_error *tw_recording_list_thread(struct tw_recording *recording,
					  struct tw_recorded_thread thread);
// A new thread, and a stream that is all of that thread in that view.
struct tw_error *tw_recording_add_thread(struct tw_recording *recording,
					 struct tw_recorded_thread thread, uint32_t view,
					 struct tw_stream **out);
// For input that is nothing but packets: one thread, which sees only what the user gave.
struct tw_error *tw_recording_add_bare_stream(struct tw_recording *recording,
					      struct tw_stream **out);

// An image for the memory of process `pid` that no file stands behind, named by perf-PID.map.
struct tw_error *tw_recording_add_anonymous(struct tw_recording *recording, uint64_t pid,
					    enum tw_image_origin origin, struct tw_image **out);

#endif
