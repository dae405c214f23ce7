// The parts of the perf.data source.
//
// perf_records.c reads the records into the lists below. perf_jit.c adds generated code to them.
// perf_tasks.c replays the happenings, to learn who ran when and with what memory; perf_images.c
// says what each mapping is of.
// perf_buffers.c joins each buffer's pieces into streams; or perf_etm.c lowers them, if they are
// CoreSight's.
#ifndef TW_SOURCE_PERF_H
#define TW_SOURCE_PERF_H

#include "format/perf_reader.h"
#include "source/recording.h"

// The bytes of one AUXTRACE record.
struct tw_perf_chunk {
	// Among all that the buffer gave, as perf counted.
	uint64_t offset;
	struct tw_bytes bytes;
	// Where it ends among the bytes that are kept, which is how switches count.
	uint64_t kept_end;
	bool follows_loss;
};

// One thread's or one processor's AUX buffer.
struct tw_perf_buffer {
	uint64_t cpu, tid;
	TW_VEC(struct tw_perf_chunk) chunks;
	// Where the kernel reported trace lost, counted like `kept_end`.
	TW_VEC(uint64_t) losses;
	TW_VEC(struct tw_switch) switches;
};

enum tw_perf_happening_type {
	TW_PERF_NAMED,
	TW_PERF_EXECUTED,
	// `other` is the process that the new one is a copy of, or TW_UNKNOWN.
	TW_PERF_CREATED,
	TW_PERF_MAPPED,
	TW_PERF_SWITCHED_IN,
	TW_PERF_SWITCHED_OUT,
	// The buffer of that CPU or thread has got to offset `other`.
	TW_PERF_ADVANCED,
	// The same, and there it was full.
	TW_PERF_OVERRAN,
	// Its next chunk stands here in the file.
	TW_PERF_DELIVERED,
};

struct tw_perf_mapped {
	// Without an image, `path` names it.
	struct tw_mapping mapping;
	const char *path;
	struct tw_build_id build_id;
	bool is_kernel;
};

struct tw_perf_happening {
	uint64_t time_ns;
	// Its place in the file, with room for those that come from other files.
	uint64_t sequence;
	// The number of its record.
	uint64_t record;
	uint64_t pid, tid, cpu;
	enum tw_perf_happening_type type;
	union {
		uint64_t other;
		const char *name;
		struct tw_perf_mapped *mapped;
	};
};

// What one AUX record reports: the trace of one turn of a thread, or a part of that.
struct tw_perf_fragment {
	uint64_t time_ns, offset, size_bytes, flags, cpu, pid, tid;
	size_t sequence;
};

// A processor's trace id, from the kernel.
struct tw_perf_hardware_id {
	uint64_t cpu, id;
};

// Where a reader can start again.
struct tw_perf_part {
	uint64_t offset, record_count;
};

struct tw_perf_source {
	struct tw_recording *recording;
	struct tw_perf_reader reader;
	uint64_t info[TW_PERF_PT_WORD_COUNT];
	// The address filters, as perf spells them.
	char *filters;
	// Whether the records carry time; and whether the trace does too, on a known scale.
	bool has_times, timed;
	uint64_t lost_records, lost_samples;
	// Then any trace is passed over, and only its kind is noted.
	bool wants_samples;
	uint32_t trace_kind;
	// These three are for CoreSight. The first is the rest of the AUXTRACE_INFO record.
	struct tw_bytes etm_info;
	TW_VEC(struct tw_perf_fragment) fragments;
	TW_VEC(struct tw_perf_hardware_id) hardware_ids;
	TW_VEC(struct tw_perf_part) parts;
	TW_VEC(struct tw_perf_buffer) buffers;
	// Keyed by (cpu, 0) or (tid, 1).
	struct tw_map buffer_numbers;
	TW_VEC(struct tw_perf_happening) happenings;
	TW_VEC(uint64_t) sample_counts;
	// Processes whose generated code a jitdump file supplies.
	struct tw_map jitted;
	// Paths to one more than an index in the reader's build ids; pids to that of an image.
	struct tw_map build_id_numbers, anonymous_images;
	struct tw_image *kernel;
	struct tw_arena arena;
};

void tw_perf_source_deinit(struct tw_perf_source *source);

// The buffer of that CPU if there is one, or else of that thread; or NULL.
struct tw_perf_buffer *tw_perf_find_buffer(const struct tw_perf_source *source, uint64_t cpu,
					   uint64_t tid);
struct tw_error *tw_perf_add_chunk(struct tw_perf_source *source, uint64_t cpu, uint64_t tid,
				   struct tw_perf_chunk chunk);

struct tw_error *tw_perf_read_records(struct tw_perf_source *source);
// By time, or else as they stand in the file.
void tw_perf_sort_happenings(struct tw_perf_source *source, bool by_time);
// Once the first has been called, the second gives the build id that the file lists for a path.
struct tw_error *tw_perf_list_ids(struct tw_perf_source *source);
struct tw_build_id tw_perf_listed_id(const struct tw_perf_source *source, const char *path);
struct tw_error *tw_perf_add_generated_code(struct tw_perf_source *source);
// Maps the kernel's code, if the recording has it.
struct tw_error *tw_perf_images_init(struct tw_perf_source *source);
// Gives the mapping its image, or leaves that NULL if the mapping is to be ignored.
struct tw_error *tw_perf_find_image(struct tw_perf_source *source, uint64_t pid,
				    struct tw_perf_mapped *mapped);
// Drops padding, and what a snapshot shares with the one before.
void tw_perf_trim_chunks(struct tw_perf_source *source);
// Seals the recording, and gives every buffer its switches.
struct tw_error *tw_perf_replay(struct tw_perf_source *source);
struct tw_error *tw_perf_add_streams(struct tw_perf_source *source);

// In place of tw_perf_replay(), for a trace that says itself who runs.
struct tw_perf_tasks;
struct tw_error *tw_perf_tasks_open(struct tw_perf_source *source, struct tw_perf_tasks **out);
void tw_perf_tasks_close(struct tw_perf_tasks *replay);
TW_DEFINE_AUTO(tw_perf_tasks);
// Takes in all that happened by then. Time only goes forwards.
struct tw_error *tw_perf_tasks_advance(struct tw_perf_tasks *replay, uint64_t time_ns);
// `thread` is UINT32_MAX if there is none with that id. The view then has only the kernel.
struct tw_error *tw_perf_tasks_find(struct tw_perf_tasks *replay, uint64_t tid, uint64_t cpu,
				    uint32_t *thread, uint32_t *view);

struct tw_error *tw_perf_load_etm(struct tw_perf_source *source,
				  const struct tw_open_options *options);

// Every processor has its own idle thread, all with id 0, and its own unknown one.
static inline uint32_t tw_perf_thread_subkey(uint64_t tid, uint64_t cpu)
{
	return tid && tid != TW_UNKNOWN ? 0 : (uint32_t)cpu + 1;
}

#endif
