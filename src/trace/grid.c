#include "trace/grid.h"

#define CELL_BYTES (16 * TW_KIB)
#define TASK_BYTES (TW_GRID_TASK_CELLS * CELL_BYTES)

struct tw_error *tw_grid_plan(const struct tw_recording *recording, tw_grid_tasks *tasks)
{
	for (uint32_t stream = 0; stream < recording->streams.count; stream++)
		for (uint64_t start = 0; start < recording->streams.items[stream].info.size_bytes;
		     start += TASK_BYTES)
			TW_TRY(TW_PUSH(tasks, (struct tw_grid_task){ stream, start }));
	return NULL;
}

void tw_grid_release(const struct tw_recording *recording, struct tw_grid_task task)
{
	const struct tw_stream *stream = &recording->streams.items[task.stream];
	uint64_t start = tw_stream_file_offset(stream, task.start);
	if (start != TW_UNKNOWN)
		tw_file_forget(&recording->file, start, TASK_BYTES);
}

struct tw_error *tw_grid_cut(const struct tw_recording *recording, struct tw_grid_task task,
			     struct tw_grid_cut *cut)
{
	const struct tw_stream *stream = &recording->streams.items[task.stream];
	uint64_t end = TW_MIN(task.start + TASK_BYTES, stream->info.size_bytes);
	TW_TRY(tw_window_move(&cut->window, stream, task.start, end + 2 * CELL_BYTES));
	cut->count = 0;
	for (uint64_t cell = task.start; cell < end; cell += CELL_BYTES) {
		uint64_t cell_end = TW_MIN(cell + CELL_BYTES, end), found = 0;
		if (cell)
			TW_TRY(tw_window_find_sync(&cut->window, stream, cell, cell_end, &found));
		if (found < cell_end)
			cut->starts[cut->count++] = found;
	}
	if (!cut->count)
		return NULL;
	TW_TRY(tw_window_find_sync(&cut->window, stream, end, stream->info.size_bytes,
				   &cut->starts[cut->count]));
	TW_TRY(tw_window_move(&cut->window, stream, cut->starts[0],
			      cut->starts[cut->count] + TW_SEGMENT_LOOKAHEAD_BYTES));
	for (size_t i = 0; i < cut->count; i++)
		TW_TRY(tw_segment_load(&cut->window, stream, cut->starts[i], cut->starts[i + 1],
				       &cut->segments[i]));
	return NULL;
}
