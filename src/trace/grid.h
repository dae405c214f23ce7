// Cutting streams into segments, for workers to share.
//
// Streams are laid out on a grid, and a segment starts at the first PSB in a cell. So every task
// finds its own segments, and they are the same for any number of jobs.
#ifndef TW_TRACE_GRID_H
#define TW_TRACE_GRID_H

#include "flow/segment.h"
#include "source/recording.h"

#define TW_GRID_TASK_CELLS 64
// For the memos of all workers together.
#define TW_GRID_MEMO_BYTES (32 * TW_MIB)

struct tw_grid_task {
	uint32_t stream;
	uint64_t start;
};

typedef TW_VEC(struct tw_grid_task) tw_grid_tasks;

// The segments of one task. A zeroed one is empty.
struct tw_grid_cut {
	struct tw_window window;
	size_t count;
	// The last is where the last segment ends.
	uint64_t starts[TW_GRID_TASK_CELLS + 1];
	struct tw_segment segments[TW_GRID_TASK_CELLS];
};

struct tw_error *tw_grid_plan(const struct tw_recording *recording, tw_grid_tasks *tasks);
// Gives back the memory that the task's part of the file takes.
void tw_grid_release(const struct tw_recording *recording, struct tw_grid_task task);
// Replaces what `cut` held.
struct tw_error *tw_grid_cut(const struct tw_recording *recording, struct tw_grid_task task,
			     struct tw_grid_cut *cut);

#endif
