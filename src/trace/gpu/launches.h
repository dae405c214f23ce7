// What a trace of a GPU capture has in place of an index. Its threads are described, and given
// their flow, only when they are asked for. Threads that ran the same share one flow.
#ifndef TW_TRACE_GPU_LAUNCHES_H
#define TW_TRACE_GPU_LAUNCHES_H

#include "gpu/probe.h"
#include "trace/expansion.h"
#include "trace/gpu/places.h"

#define TW_MASKS_KEPT 4096

struct tw_launch_flow {
	struct tw_stream stream;
	struct tw_buffer packets;
	tw_slices slices;
	tw_transfers journal;
};

// One instruction of a thread.
struct tw_beat {
	// `enabled` has the thread's lanes that no branch has turned away.
	uint32_t offset, mask, enabled;
	bool ignores_mask;
};

// The place whose values were asked for last, and what its thread's last instruction did.
struct tw_kept_state {
	tw_thread_id thread;
	bool wrote_memory;
	uint64_t position, last_clock;
	uint8_t registers_before[TW_GEN_ALL_BYTES];
};

struct tw_launches {
	struct tw_trace *trace;
	const struct tw_gpu_survey *survey;
	// As many as the survey has, in its order.
	struct tw_launch *infos;
	struct tw_switch only_switch;
	// Guards the describing of a thread.
	pthread_mutex_t threads_lock;
	// By the `stream` of their slices. There is room for one a thread.
	struct tw_launch_flow **flows;
	// Guards the rest, and the slices of threads.
	pthread_mutex_t lock;
	uint32_t flow_count;
	struct tw_map flow_numbers;
	struct tw_gpu_rerun rerun;
	// The beats that were asked for last: of which flow, and after how many instructions.
	uint64_t kept_key, kept_position;
	size_t kept_count;
	struct tw_beat kept[TW_MASKS_KEPT];
	struct tw_kept_state state;
	struct tw_expander expander;
};

// Sets `launches`, and makes room for the threads.
struct tw_error *tw_launches_open(struct tw_trace *trace);
void tw_launches_close(struct tw_launches *launches);

// Fails with TW_ERR_UNSUPPORTED unless the trace has launches.
struct tw_error *tw_launches_require(const struct tw_trace *trace);

void tw_launches_describe(struct tw_launches *launches, tw_thread_id thread);
// flow.c. The thread has been described.
struct tw_error *tw_launches_give_flow(struct tw_launches *launches, tw_thread_id id);
void tw_launch_flow_close(struct tw_launch_flow *flow);

static inline struct tw_gpu_seat tw_launches_seat(const struct tw_launches *launches,
						  tw_thread_id thread)
{
	return tw_gpu_seat_of(launches->survey, thread - 1);
}

static inline tw_thread_id tw_seat_thread_id(struct tw_gpu_seat seat)
{
	return (tw_thread_id)tw_gpu_seat_thread(seat) + 1;
}

// Equal for threads that ran the same instructions in the same lanes.
static inline uint64_t tw_seat_flow_key(struct tw_gpu_seat seat)
{
	const struct tw_gpu_stint *stint = tw_gpu_seat_stint(seat);
	const uint64_t parts[] = { stint->instructions, seat.in->kernel->address };
	return tw_hash(stint->hash, parts, sizeof parts);
}

// The sole use of `rerun`, until its scope ends.
struct tw_lease {
	struct tw_launches *launches;
	struct tw_gpu_rerun *rerun;
};

// `is_stopped` may be NULL.
struct tw_lease tw_lease_take(struct tw_launches *launches, const atomic_bool *is_stopped);
void tw_lease_end(struct tw_lease *lease);
#define TW_LEASE TW_CLEANUP(tw_lease_end) struct tw_lease

// Enters the thread's group, and gives the clock just before one of its instructions.
struct tw_error *tw_lease_enter(struct tw_lease lease, tw_thread_id thread, uint64_t position,
				uint64_t *clock);

// masks.c. The thread has all those instructions.
struct tw_error *tw_launches_read_beats(struct tw_launches *launches, tw_thread_id thread,
					uint64_t first, size_t count, struct tw_beat *out);

#endif
