// Streams are laid out on a grid, and a segment starts at the first PSB in a cell. So every task
// finds its own segments, and they are the same for any number of jobs.
#include "base/workers.h"
#include "flow/sync.h"
#include "flow/tally.h"
#include "trace/index.h"

#define CELL_BYTES (16 * TW_KIB)
#define TASK_CELLS 64
#define TASK_BYTES (TASK_CELLS * CELL_BYTES)
// For the memos of all workers together.
#define MEMO_BYTES (32 * TW_MIB)
#define MAX_JOBS 256

struct task {
	uint32_t stream, timing;
	uint64_t start;
	TW_VEC(struct tw_slice) slices;
	tw_transfers journal;
};

struct worker {
	struct tw_tally *tally;
	struct tw_window window;
	struct task *task;
	// The first cell of those that the tally's footprint is of.
	uint32_t footprint_cell;
	// The last is where the last segment ends.
	uint64_t starts[TASK_CELLS + 1];
	struct tw_segment segments[TASK_CELLS];
};

struct build {
	const struct tw_recording *recording;
	struct tw_graph *graph;
	TW_VEC(struct task) tasks;
	struct worker *workers;
	unsigned worker_count;
	pthread_mutex_t filter_lock;
	struct tw_code_filter *filter;
};

static void deinit_build(struct build *build)
{
	for (unsigned i = 0; build->workers && i < build->worker_count; i++) {
		tw_tally_close(build->workers[i].tally);
		tw_window_deinit(&build->workers[i].window);
	}
	TW_EACH (task, &build->tasks) {
		free(task->slices.items);
		free(task->journal.items);
	}
	free(build->tasks.items);
	free(build->workers);
}

static struct tw_error *find_segments(struct worker *worker, const struct tw_stream *stream,
				      size_t *count)
{
	uint64_t start = worker->task->start,
		 end = TW_MIN(start + TASK_BYTES, stream->info.size_bytes);
	TW_TRY(tw_window_move(&worker->window, stream, start, end + 2 * CELL_BYTES));
	*count = 0;
	for (uint64_t cell = start; cell < end; cell += CELL_BYTES) {
		uint64_t cell_end = TW_MIN(cell + CELL_BYTES, end), found = 0;
		if (cell)
			TW_TRY(tw_window_find_sync(&worker->window, stream, cell, cell_end,
						   &found));
		if (found < cell_end)
			worker->starts[(*count)++] = found;
	}
	if (!*count)
		return NULL;
	TW_TRY(tw_window_find_sync(&worker->window, stream, end, stream->info.size_bytes,
				   &worker->starts[*count]));
	TW_TRY(tw_window_move(&worker->window, stream, worker->starts[0],
			      worker->starts[*count] + TW_SEGMENT_LOOKAHEAD_BYTES));
	for (size_t i = 0; i < *count; i++)
		TW_TRY(tw_segment_load(&worker->window, stream, worker->starts[i],
				       worker->starts[i + 1], &worker->segments[i]));
	return NULL;
}

static struct tw_error *append_journal(tw_transfers *journal, const tw_transfers *more)
{
	if (!more->count)
		return NULL;
	TW_NEED(TW_RESERVE(journal, more->count));
	memcpy(journal->items + journal->count, more->items, more->count * sizeof *more->items);
	journal->count += more->count;
	return NULL;
}

static struct tw_error *add_slices(void *context, size_t segment, const struct tw_walker *walker)
{
	struct worker *worker = context;
	struct task *task = worker->task;
	task->timing |= walker->timing;
	TW_EACH (turn, &walker->turns) {
		size_t number = (size_t)(turn - walker->turns.items);
		size_t journal_end = number + 1 < walker->turns.count ? turn[1].first_transfer
								      : walker->journal.count;
		TW_TRY(TW_PUSH(&task->slices,
			       (struct tw_slice){
				       .start = worker->starts[segment],
				       .end = worker->starts[segment + 1],
				       .instructions = turn->instructions,
				       .tsc = turn->tsc,
				       .first_transfer = task->journal.count + turn->first_transfer,
				       .transfer_count = journal_end - turn->first_transfer,
				       .stream = task->stream,
				       .thread = turn->thread,
				       .turn = (uint32_t)number,
				       .gaps = turn->gaps,
				       .cell = worker->segments[segment].cell,
				       .first_gap = turn->first_gap,
				       .last_gap = turn->last_gap,
			       }));
	}
	return append_journal(&task->journal, &walker->journal);
}

static int compare_places(const void *left, const void *right)
{
	const struct tw_slice *a = left, *b = right;
	return a->start != b->start ? TW_COMPARE(a->start, b->start) : TW_COMPARE(a->turn, b->turn);
}

static struct tw_error *hand_in_footprint(struct build *build, struct worker *worker)
{
	if (!worker->tally)
		return NULL;
	struct tw_footprint *footprint = tw_tally_footprint(worker->tally);
	pthread_mutex_lock(&build->filter_lock);
	struct tw_error *error =
		tw_code_filter_take(build->filter, worker->footprint_cell, footprint);
	pthread_mutex_unlock(&build->filter_lock);
	return error;
}

static struct tw_error *finish_worker(void *context, unsigned number)
{
	struct build *build = context;
	struct worker *worker = &build->workers[number];
	TW_TRY(hand_in_footprint(build, worker));
	tw_tally_close(TW_TAKE(worker->tally));
	return NULL;
}

static struct tw_error *run_task(void *context, unsigned number, size_t task)
{
	struct build *build = context;
	struct worker *worker = &build->workers[number];
	worker->task = &build->tasks.items[task];
	uint32_t first_cell = (uint32_t)task * TASK_CELLS;
	uint32_t footprint_cell = first_cell - first_cell % TW_FOOTPRINT_CELLS;
	if (footprint_cell != worker->footprint_cell)
		TW_TRY(hand_in_footprint(build, worker));
	worker->footprint_cell = footprint_cell;
	if (!worker->tally)
		TW_TRY(tw_tally_open(build->graph, &build->recording->config,
				     MEMO_BYTES / build->worker_count, &worker->tally));
	size_t count;
	TW_TRY(find_segments(worker, &build->recording->streams.items[worker->task->stream],
			     &count));
	for (uint32_t i = 0; i < count; i++)
		worker->segments[i].cell = first_cell + i;
	TW_TRY(tw_tally_run(worker->tally, worker->segments, count, add_slices, worker));
	TW_SORT(&worker->task->slices, compare_places);
	return NULL;
}

struct tw_error *tw_index_build(struct tw_index *index, const struct tw_recording *recording,
				struct tw_graph *graph, const struct tw_open_options *options)
{
	TW_CLEANUP(deinit_build)
	struct build build = { .recording = recording,
			       .graph = graph,
			       .filter_lock = PTHREAD_MUTEX_INITIALIZER,
			       .filter = &index->filter };
	unsigned jobs = TW_MIN(options->jobs ? options->jobs : tw_processor_count(), MAX_JOBS);
	for (uint32_t stream = 0; stream < recording->streams.count; stream++)
		for (uint64_t start = 0; start < recording->streams.items[stream].info.size_bytes;
		     start += TASK_BYTES)
			TW_TRY(TW_PUSH(&build.tasks,
				       (struct task){ .stream = stream, .start = start }));
	build.worker_count = (unsigned)TW_MIN(jobs, build.tasks.count);
	TW_NEED(build.workers = calloc(build.worker_count + 1, sizeof *build.workers));
	if (!build.worker_count)
		return NULL;
	TW_TRY(tw_work_run(&(struct tw_work){ .task_count = build.tasks.count,
					      .worker_count = build.worker_count,
					      .run = run_task,
					      .finish = finish_worker,
					      .context = &build,
					      .progress = options->progress,
					      .progress_context = options->progress_context }));
	TW_EACH (task, &build.tasks) {
		index->timing |= task->timing;
		TW_EACH (slice, &task->slices) {
			slice->first_transfer += index->journal.count;
			TW_TRY(TW_PUSH(&index->slices, *slice));
		}
		TW_TRY(append_journal(&index->journal, &task->journal));
		free(TW_TAKE(task->journal.items));
	}
	return tw_code_filter_finish(&index->filter, graph);
}
