#include "base/workers.h"
#include "flow/tally.h"
#include "trace/grid.h"
#include "trace/index.h"

// What one task of the grid found.
struct task {
	uint32_t stream, timing;
	tw_slices slices;
	tw_transfers journal;
};

struct worker {
	struct tw_tally *tally;
	struct task *task;
	// The first cell of those that the tally's footprint is of.
	uint32_t footprint_cell;
	struct tw_grid_cut cut;
};

struct build {
	const struct tw_recording *recording;
	struct tw_graph *graph;
	tw_grid_tasks plan;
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
		tw_window_deinit(&build->workers[i].cut.window);
	}
	TW_EACH (task, &build->tasks) {
		free(task->slices.items);
		free(task->journal.items);
	}
	free(build->tasks.items);
	free(build->plan.items);
	free(build->workers);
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

struct tw_error *tw_slices_add_turns(tw_slices *slices, tw_transfers *journal,
				     const struct tw_walker *walker, struct tw_slice whole)
{
	TW_EACH (turn, &walker->turns) {
		size_t number = (size_t)(turn - walker->turns.items);
		size_t journal_end = number + 1 < walker->turns.count ? turn[1].first_transfer
								      : walker->journal.count;
		TW_TRY(TW_PUSH(slices,
			       (struct tw_slice){
				       .start = whole.start,
				       .end = whole.end,
				       .instructions = turn->instructions,
				       .tsc = turn->tsc,
				       .first_transfer = journal->count + turn->first_transfer,
				       .transfer_count = journal_end - turn->first_transfer,
				       .stream = whole.stream,
				       .thread = turn->thread,
				       .turn = (uint32_t)number,
				       .gaps = turn->gaps,
				       .cell = whole.cell,
				       .first_gap = turn->first_gap,
				       .last_gap = turn->last_gap,
			       }));
	}
	return append_journal(journal, &walker->journal);
}

static struct tw_error *add_slices(void *context, size_t segment, const struct tw_walker *walker)
{
	struct worker *worker = context;
	struct task *task = worker->task;
	task->timing |= walker->timing;
	return tw_slices_add_turns(&task->slices, &task->journal, walker,
				   (struct tw_slice){ .start = worker->cut.starts[segment],
						      .end = worker->cut.starts[segment + 1],
						      .stream = task->stream,
						      .cell = worker->cut.segments[segment].cell });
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
	tw_tally_sweep(worker->tally);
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
	uint32_t first_cell = (uint32_t)task * TW_GRID_TASK_CELLS;
	uint32_t footprint_cell = first_cell - first_cell % TW_FOOTPRINT_CELLS;
	if (footprint_cell != worker->footprint_cell)
		TW_TRY(hand_in_footprint(build, worker));
	worker->footprint_cell = footprint_cell;
	if (!worker->tally)
		TW_TRY(tw_tally_open(build->graph, &build->recording->config,
				     TW_GRID_MEMO_BYTES / build->worker_count, NULL,
				     &worker->tally));
	TW_TRY(tw_grid_cut(build->recording, build->plan.items[task], &worker->cut));
	for (uint32_t i = 0; i < worker->cut.count; i++)
		worker->cut.segments[i].cell = first_cell + i;
	TW_TRY(tw_tally_run(worker->tally, worker->cut.segments, worker->cut.count, add_slices,
			    worker));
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
	TW_TRY(tw_grid_plan(recording, &build.plan));
	TW_EACH (planned, &build.plan)
		TW_TRY(TW_PUSH(&build.tasks, (struct task){ .stream = planned->stream }));
	build.worker_count = tw_worker_count(options->jobs, build.tasks.count);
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
