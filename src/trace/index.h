// The index: how many instructions each thread ran in each segment and in what order, what that did
// to its call stack, and which code it touched.
#ifndef TW_TRACE_INDEX_H
#define TW_TRACE_INDEX_H

#include "flow/walker.h"
#include "source/recording.h"
#include "trace/code_filter.h"

// One turn of one thread in one segment. The cache stores these as they are.
struct tw_slice {
	// Of the segment, in its stream.
	uint64_t start, end;
	uint64_t instructions, tsc;
	// The thread's instructions before it.
	uint64_t position;
	// Its part of the index's journal.
	uint64_t first_transfer, transfer_count;
	// `thread` is an index in the recording, and `turn` counts within the segment.
	uint32_t stream, thread, turn, gaps;
	// The segment's number in the code filter.
	uint32_t cell;
	// As in struct tw_turn.
	uint8_t first_gap, last_gap;
	// Its first gap is the rest of the one before, and is not shown or counted again.
	bool continues_gap;
	uint8_t unused;
};

typedef TW_VEC(struct tw_slice) tw_slices;

// Appends the turns of the segment that the walker has finished, and their journal. They take their
// place, stream and cell from `whole`.
struct tw_error *tw_slices_add_turns(tw_slices *slices, tw_transfers *journal,
				     const struct tw_walker *walker, struct tw_slice whole);
// Numbers the instructions of one thread's slices, and adds those and the gaps to `info`.
void tw_slices_add_up(struct tw_slice *slices, size_t count, struct tw_thread_info *info);

struct tw_indexed_thread {
	struct tw_thread_info info;
	// Its slices, in order.
	struct {
		const struct tw_slice *items;
		size_t count;
	} slices;
};

// A zeroed index is empty.
struct tw_index {
	tw_slices slices;
	tw_transfers journal;
	struct tw_code_filter filter;
	// Any of enum tw_timing.
	uint32_t timing;
	// By number, less one. Filled by tw_index_arrange(); for a GPU capture, only on demand.
	TW_VEC(struct tw_indexed_thread) threads;
};

// Decodes every stream. The slices are then in the order of streams and offsets.
struct tw_error *tw_index_build(struct tw_index *index, const struct tw_recording *recording,
				struct tw_graph *graph, const struct tw_open_options *options);

// Takes the slices, and what is known of each image, from the cache. False if it has none that fit.
bool tw_index_load(struct tw_index *index, struct tw_recording *recording, struct tw_graph *graph);
void tw_index_store(const struct tw_index *index, const struct tw_recording *recording,
		    const struct tw_graph *graph);

// Sorts the slices into threads, and numbers those.
struct tw_error *tw_index_arrange(struct tw_index *index, const struct tw_recording *recording);

void tw_index_deinit(struct tw_index *index);

#endif
