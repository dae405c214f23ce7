// The tally counts a whole trace. The walker counts an excerpt, and times what has CYC packets.
#include "trace/census.h"

#include "base/workers.h"
#include "flow/stopwatch.h"
#include "flow/tally.h"
#include "trace/gpu/counts.h"
#include "trace/grid.h"

struct worker {
	struct tw_counter counter;
	struct tw_tally *tally;
	uint32_t timing;
	bool has_gaps;
	struct tw_grid_cut cut;
	struct tw_stopwatch watch;
	struct tw_finder finder;
	struct tw_walker walker;
};

struct taking {
	struct tw_trace *trace;
	struct tw_excerpt excerpt;
	tw_grid_tasks tasks;
	struct worker *workers;
	struct tw_work work;
};

static void deinit_taking(struct taking *taking)
{
	for (unsigned i = 0; taking->workers && i < taking->work.worker_count; i++) {
		struct worker *worker = &taking->workers[i];
		tw_tally_close(worker->tally);
		tw_counter_deinit(&worker->counter);
		tw_window_deinit(&worker->cut.window);
		tw_walker_deinit(&worker->walker);
		free(worker->watch.passes.items);
	}
	free(taking->workers);
	free(taking->tasks.items);
}

struct tw_turn_window tw_excerpt_window(struct tw_excerpt excerpt, const struct tw_slice *slice)
{
	if (!excerpt.thread)
		return (struct tw_turn_window){ 0, slice->instructions };
	uint64_t end = TW_MAX(excerpt.last, slice->position) - slice->position;
	return (struct tw_turn_window){ TW_MAX(excerpt.first - 1, slice->position) -
						slice->position,
					TW_MIN(end, slice->instructions) };
}

static struct tw_error *note_segment(void *context, size_t index, const struct tw_walker *walker)
{
	struct worker *worker = context;
	(void)index;
	worker->timing |= walker->timing;
	TW_EACH (turn, &walker->turns)
		worker->has_gaps |= turn->gaps;
	return NULL;
}

static struct tw_error *count_task(void *context, unsigned number, size_t task)
{
	struct taking *taking = context;
	struct worker *worker = &taking->workers[number];
	const struct tw_recording *recording = &taking->trace->recording;
	if (!worker->tally)
		TW_TRY(tw_tally_open(taking->trace->graph, &recording->config,
				     TW_GRID_MEMO_BYTES / taking->work.worker_count,
				     &worker->counter, &worker->tally));
	TW_TRY(tw_grid_cut(recording, taking->tasks.items[task], &worker->cut));
	TW_TRY(tw_tally_run(worker->tally, worker->cut.segments, worker->cut.count, note_segment,
			    worker));
	tw_grid_release(recording, taking->tasks.items[task]);
	return NULL;
}

static struct tw_error *close_tally(void *context, unsigned number)
{
	struct worker *worker = &((struct taking *)context)->workers[number];
	if (worker->tally)
		tw_tally_sweep(worker->tally);
	tw_tally_close(TW_TAKE(worker->tally));
	return NULL;
}

static struct tw_error *time_task(void *context, unsigned number, size_t task)
{
	struct taking *taking = context;
	struct worker *worker = &taking->workers[number];
	TW_TRY(tw_grid_cut(&taking->trace->recording, taking->tasks.items[task], &worker->cut));
	worker->walker.window = (struct tw_turn_window){ 0, UINT64_MAX };
	for (size_t i = 0; i < worker->cut.count; i++) {
		TW_TRY(tw_walker_start(&worker->walker, &worker->cut.segments[i]));
		tw_stopwatch_run(&worker->watch, &worker->walker, UINT32_MAX, &worker->counter);
	}
	return tw_walker_check(&worker->walker);
}

static struct tw_error *count_slice(void *context, unsigned number, size_t task)
{
	struct taking *taking = context;
	struct worker *worker = &taking->workers[number];
	struct tw_walker *walker = &worker->walker;
	const struct tw_slice *slice = &taking->excerpt.thread->slices.items[task];
	struct tw_segment segment;
	walker->window = tw_excerpt_window(taking->excerpt, slice);
	if (walker->window.first >= walker->window.end)
		return NULL;
	worker->has_gaps |= slice->gaps;
	TW_TRY(tw_segment_load(&worker->cut.window, tw_trace_stream_of(taking->trace, slice),
			       slice->start, slice->end, &segment));
	if (taking->trace->index.timing & TW_TIMING_CYC) {
		TW_TRY(tw_walker_start_turn(walker, &segment, slice->turn));
		tw_stopwatch_run(&worker->watch, walker, slice->turn, &worker->counter);
	}
	TW_TRY(tw_walker_start_turn(walker, &segment, slice->turn));
	walker->counter = &worker->counter;
	while (!tw_walker_is_past_turn(walker, slice->turn))
		tw_walker_step(walker);
	walker->counter = NULL;
	return tw_walker_check(walker);
}

static struct tw_error *count_whole(struct taking *taking)
{
	uint32_t timing = 0;
	taking->work.run = count_task;
	taking->work.finish = close_tally;
	TW_TRY(tw_work_run(&taking->work));
	for (unsigned i = 0; i < taking->work.worker_count; i++)
		timing |= taking->workers[i].timing;
	taking->work.run = time_task;
	return timing & TW_TIMING_CYC ? tw_work_run(&taking->work) : NULL;
}

struct tw_error *tw_census_take(struct tw_census *census, struct tw_trace *trace,
				struct tw_excerpt excerpt, const struct tw_open_options *options)
{
	TW_CLEANUP(deinit_taking) struct taking taking = { .trace = trace, .excerpt = excerpt };
	if (trace->launches)
		return tw_launches_count(census, trace, excerpt);
	if (!excerpt.thread)
		TW_TRY(tw_grid_plan(&trace->recording, &taking.tasks));
	size_t tasks = excerpt.thread ? excerpt.thread->slices.count : taking.tasks.count;
	if (!tasks)
		return NULL;
	taking.work = (struct tw_work){ .task_count = tasks,
					.worker_count = tw_worker_count(options->jobs, tasks),
					.run = count_slice,
					.context = &taking,
					.progress = options->progress,
					.progress_context = options->progress_context };
	TW_NEED(taking.workers = calloc(taking.work.worker_count, sizeof *taking.workers));
	for (unsigned i = 0; i < taking.work.worker_count; i++) {
		struct worker *worker = &taking.workers[i];
		worker->finder.graph = trace->graph;
		worker->walker.config = &trace->recording.config;
		worker->walker.finder = &worker->finder;
	}
	TW_TRY(excerpt.thread ? tw_work_run(&taking.work) : count_whole(&taking));
	for (unsigned i = 0; i < taking.work.worker_count; i++) {
		TW_TRY(tw_counter_merge(&census->counter, &taking.workers[i].counter));
		census->has_gaps |= taking.workers[i].has_gaps;
	}
	return NULL;
}
