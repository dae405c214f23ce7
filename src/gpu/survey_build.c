// Each launch is a task. A cell runs on a draft, which then says what it wrote.
#include "base/workers.h"
#include "gpu/draft.h"
#include "gpu/runner.h"
#include "gpu/survey.h"
#include "isa/gpu.h"

#define MOST_CELLS 1024
#define LEAST_CELL_INSTRUCTIONS (64 * 1024)

struct task {
	const struct tw_chunk *first, *end;
	// Empty if it is lost, or has no work.
	struct tw_buffer tables;
	bool is_lost;
};

struct build {
	struct tw_gpu_survey *survey;
	const struct tw_open_options *options;
	TW_VEC(struct task) tasks;
	// By worker.
	TW_VEC(struct tw_gpu_kernels) decoded;
	// It guards the rest.
	pthread_mutex_t lock;
	struct tw_map kernel_numbers;
	struct tw_buffer kernels;
	uint64_t done_instructions, known_instructions;
	bool is_cancelled;
};

struct run {
	struct build *build;
	uint64_t reported_instructions;
	struct tw_capture_reader reader;
	struct tw_gpu_launch launch;
	struct tw_gpu_memory memory;
	uint64_t first_group, end_group;
	struct tw_gpu_items *items;
	struct tw_gpu_thread *starts;
	struct tw_gpu_runner runner;
	struct tw_gpu_meter meter;
	struct tw_gpu_survey_head head;
	struct tw_error *problem;
	// Of the group under way.
	struct tw_gpu_stint threads[TW_GPU_MAX_THREADS], *current;
	TW_VEC(struct tw_gpu_stint) stints;
	TW_VEC(struct tw_gpu_cell) cells;
	TW_VEC(struct tw_gpu_stored_page) pages;
	TW_VEC(struct tw_gpu_change) changes;
	struct tw_buffer patches;
	// In `pages`, by where their bytes are.
	struct tw_map page_numbers;
};

static void deinit_run(struct run *run)
{
	void *const arrays[] = { run->items,        run->starts,      run->meter.usage.items,
				 run->stints.items, run->cells.items, run->pages.items,
				 run->changes.items };
	for (size_t i = 0; i < TW_COUNT(arrays); i++)
		free(arrays[i]);
	tw_capture_reader_deinit(&run->reader);
	tw_gpu_memory_deinit(&run->memory);
	tw_gpu_runner_deinit(&run->runner);
	tw_buffer_deinit(&run->patches);
	tw_map_deinit(&run->page_numbers);
	tw_error_free(run->problem);
}

static void deinit_build(struct build *build)
{
	TW_EACH (task, &build->tasks)
		tw_buffer_deinit(&task->tables);
	TW_EACH (kernels, &build->decoded)
		tw_gpu_kernels_deinit(kernels);
	free(build->tasks.items);
	free(build->decoded.items);
	tw_map_deinit(&build->kernel_numbers);
	tw_buffer_deinit(&build->kernels);
}

static void put_bytes(struct tw_buffer *out, const void *bytes, size_t size)
{
	tw_buffer_number(out, size, 8);
	tw_buffer_add(out, bytes, size);
	tw_buffer_fill(out, 0, -size % 8);
}

#define PUT_TABLE(out, vec) put_bytes(out, (vec)->items, (vec)->count * sizeof *(vec)->items)

// The caller holds the lock.
static struct tw_error *intern_kernel(struct build *build, const struct tw_gpu_launch *launch,
				      uint64_t *number)
{
	const struct tw_gpu_debug *debug = &launch->facts->debug;
	struct tw_bytes code = launch->kernel->bytes;
	uint64_t key = tw_hash((uint64_t)launch->entry << 32 | launch->model->platform,
			       launch->name, strlen(launch->name));
	key = tw_hash(tw_hash(key, code.data, code.size), debug->elf.data, debug->elf.size);
	key = tw_hash(key, debug->text.data, debug->text.size);
	if ((*number = tw_map_get(&build->kernel_numbers, key, 0)) != 0) {
		--*number;
		return NULL;
	}
	TW_AUTO_BUFFER struct tw_buffer image = { 0 };
	TW_TRY(tw_gpu_image_make(launch->name, tw_gpu_mode_of(launch->model->platform), code,
				 launch->entry, debug, &image));
	put_bytes(&build->kernels, launch->name, strlen(launch->name) + 1);
	put_bytes(&build->kernels, image.data, image.size);
	tw_buffer_number(&build->kernels, code.size, 8);
	*number = build->kernel_numbers.count;
	return tw_map_set(&build->kernel_numbers, key, 0, (uint32_t)*number + 1);
}

static void note_touch(struct tw_gpu_thread *thread, const struct tw_gpu_op *op,
		       const struct tw_gpu_touch *touch)
{
	tw_gpu_meter_touch(&((struct run *)thread->group->observer)->meter, op, touch);
}

static inline void note_step(void *context, const struct tw_gpu_step *step)
{
	struct run *run = context;
	tw_gpu_meter_step(&run->meter, step);
	uint64_t hash = run->current->hash + (step->op->insn.offset << 32 | step->lanes);
	run->current->hash = (hash << 23 | hash >> 41) * 0x9e3779b97f4a7c15;
}

// An instruction that fails is its thread's last.
static uint64_t run_turn(struct tw_gpu_thread *thread, uint64_t limit)
{
	struct run *run = thread->group->observer;
	struct tw_gpu_step step = { .thread = thread };
	run->current = &run->threads[tw_gpu_slot(thread)];
	uint64_t done = tw_gpu_step_through(&step, limit, NULL, note_step, run);
	run->current->instructions += done + tw_gpu_has_failed(thread);
	return done;
}

static bool is_abandoned(void *context)
{
	struct run *run = context;
	struct build *build = run->build;
	const struct tw_open_options *options = build->options;
	pthread_mutex_lock(&build->lock);
	uint64_t done = build->done_instructions +=
		run->runner.instructions - run->reported_instructions;
	run->reported_instructions = run->runner.instructions;
	if (!build->is_cancelled && options->progress &&
	    !options->progress(options->progress_context, done,
			       TW_MAX(build->known_instructions, done)))
		build->is_cancelled = true;
	bool is_cancelled = build->is_cancelled;
	pthread_mutex_unlock(&build->lock);
	return is_cancelled;
}

static struct tw_error *run_group(struct run *run, uint64_t group)
{
	memset(run->threads, 0, run->launch.threads * sizeof *run->threads);
	struct tw_error *error = tw_gpu_runner_run(&run->runner, group, group + 1);
	if (error && tw_error_code(error) != TW_ERR_FORMAT &&
	    tw_error_code(error) != TW_ERR_UNSUPPORTED)
		return error;
	if ((run->problem = error))
		run->head.problem_thread = run->head.thread_count + tw_gpu_slot(run->runner.blamed);
	for (struct tw_gpu_stint *thread = run->threads;
	     thread < run->threads + run->launch.threads; thread++) {
		size_t count = run->stints.count;
		thread->first = run->head.thread_count++;
		run->head.instructions += thread->instructions;
		if (!count || run->stints.items[count - 1].hash != thread->hash ||
		    run->stints.items[count - 1].instructions != thread->instructions)
			TW_TRY(TW_PUSH(&run->stints, *thread));
	}
	return NULL;
}

static void put_pieces(struct tw_buffer *out, const uint8_t *page)
{
	const uint8_t *marks = page + TW_PAGE_BYTES, *end = marks + TW_PAGE_BYTES;
	for (const uint8_t *first = marks, *last;
	     (first = memchr(first, UINT8_MAX, (size_t)(end - first))); first = last) {
		last = memchr(first, 0, (size_t)(end - first));
		last = last ? last : end;
		tw_buffer_number(out, (uint64_t)(first - marks) | (uint64_t)(last - first) << 16,
				 4);
		tw_buffer_add(out, page + (first - marks), (size_t)(last - first));
	}
	tw_buffer_number(out, 0, 4);
}

static struct tw_error *run_on_draft(struct run *run, const struct tw_gpu_draft *draft,
				     uint64_t *group, uint64_t quota)
{
	TW_TRY(TW_PUSH(&run->cells, (struct tw_gpu_cell){ *group }));
	for (uint64_t start = run->runner.instructions;
	     *group < run->end_group && !run->problem && run->runner.instructions - start < quota;
	     ++*group)
		TW_TRY(run_group(run, *group));
	TW_EACH (page, &draft->pages) {
		if (!(*page)->lines_written)
			continue;
		uint32_t number = tw_map_get(&run->page_numbers, (uintptr_t)(*page)->original, 0);
		TW_TRY(TW_PUSH(&run->changes,
			       (struct tw_gpu_change){ run->pages.items[number - 1].address,
						       run->cells.count - 1, run->patches.size }));
		put_pieces(&run->patches, (*page)->copy);
	}
	return NULL;
}

static struct tw_error *run_cell(struct run *run, uint64_t *group, uint64_t quota)
{
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	TW_CLEANUP(tw_gpu_draft_deinit) struct tw_gpu_draft draft = { 0 }, kept = { 0 };
	tw_gpu_draft_init(&draft, &run->memory, &lock);
	run->runner.group.memory = &draft.view;
	struct tw_error *error = run_on_draft(run, &draft, group, quota);
	run->runner.group.memory = NULL;
	return error ? error : tw_gpu_draft_keep(&draft, &kept);
}

static int compare_pairs(const void *left, const void *right)
{
	const uint64_t *a = left, *b = right;
	return a[0] != b[0] ? TW_COMPARE(a[0], b[0]) : TW_COMPARE(a[1], b[1]);
}

static struct tw_error *put_tables(struct run *run, struct tw_buffer *out)
{
	TW_AUTO_BUFFER struct tw_buffer notes = { 0 };
	struct tw_gpu_facts facts = *run->launch.facts;
	struct tw_gpu_launch launch = run->launch;
	struct tw_note note;
	facts.debug = (struct tw_gpu_debug){ 0 };
	launch.facts = &facts;
	for (size_t i = 0; tw_capture_opening_note(&launch, (struct tw_bytes){ 0 }, i, &note); i++)
		tw_note_write(&notes, &note);
	const char *problem = run->problem ? tw_error_message(run->problem) : "";
	TW_SORT(&run->pages, compare_pairs);
	TW_SORT(&run->changes, compare_pairs);
	put_bytes(out, &run->head, sizeof run->head);
	put_bytes(out, problem, strlen(problem) + 1);
	put_bytes(out, notes.data, notes.size);
	put_bytes(out, run->items, tw_gpu_items_bytes(run->items->count));
	PUT_TABLE(out, &run->meter.usage);
	PUT_TABLE(out, &run->stints);
	PUT_TABLE(out, &run->cells);
	PUT_TABLE(out, &run->pages);
	PUT_TABLE(out, &run->changes);
	put_bytes(out, run->patches.data, run->patches.size);
	TW_NEED(!notes.failed && !run->patches.failed && !out->failed);
	return NULL;
}

static struct tw_error *take_page(void *context, uint64_t address, const uint8_t *page,
				  uint64_t offset)
{
	struct run *run = context;
	uint8_t *bytes;
	address -= address % TW_PAGE_BYTES;
	TW_TRY(tw_gpu_memory_add(&run->memory, address, page));
	TW_TRY(tw_gpu_locate(&run->memory, address, 1, false, &bytes));
	TW_TRY(TW_PUSH(&run->pages, (struct tw_gpu_stored_page){ address, offset }));
	return tw_map_set(&run->page_numbers, (uintptr_t)bytes, 0, (uint32_t)run->pages.count);
}

static struct tw_error *prepare(struct run *run, struct tw_gpu_kernels *decoded,
				struct tw_gpu_outcome *outcome)
{
	struct tw_gpu_launch *launch = &run->launch;
	struct tw_bytes code;
	TW_TRY(tw_capture_read_launch(&run->reader, launch, &code));
	TW_TRY(tw_capture_read_rest(&run->reader, take_page, run, outcome));
	TW_TRY(tw_gpu_launch_check(launch, &run->first_group, &run->end_group));
	TW_TRY(tw_gpu_kernels_get(decoded, launch->model->platform, code, &launch->kernel));
	TW_TRY(tw_gpu_items_read(launch, &run->memory, &run->items));
	TW_TRY(tw_gpu_launch_prepare(launch, &run->memory, &run->starts));
	TW_TRY(tw_gpu_meter_init(&run->meter, launch->kernel));
	run->runner = (struct tw_gpu_runner){ .group = { launch },
					      { tw_gpu_outcome_limit(*outcome), 1, is_abandoned,
						run, run_turn, note_touch, run },
					      run->starts };
	return tw_gpu_runner_init(&run->runner);
}

static struct tw_error *run_launch(struct run *run, struct tw_gpu_outcome outcome,
				   struct tw_buffer *out)
{
	struct build *build = run->build;
	pthread_mutex_lock(&build->lock);
	build->known_instructions += outcome.instructions;
	struct tw_error *error = intern_kernel(build, &run->launch, &run->head.kernel);
	pthread_mutex_unlock(&build->lock);
	TW_TRY(error);
	uint64_t quota = TW_MAX(outcome.instructions / MOST_CELLS, LEAST_CELL_INSTRUCTIONS);
	for (uint64_t group = run->first_group; group < run->end_group && !run->problem;)
		TW_TRY(run_cell(run, &group, quota));
	pthread_mutex_lock(&build->lock);
	build->done_instructions += run->runner.instructions - run->reported_instructions;
	pthread_mutex_unlock(&build->lock);
	run->head.differs = run->runner.instructions != outcome.instructions;
	if (run->runner.instructions == run->runner.settings.max_instructions && run->problem) {
		tw_error_free(run->problem);
		run->problem = tw_error_new(TW_ERR_UNSUPPORTED, "%s",
					    outcome.ending == TW_GPU_STOPPED
						    ? "it was stopped when it was captured"
						    : TW_GPU_OVERRUN);
	}
	return run->head.thread_count ? put_tables(run, out) : NULL;
}

static struct tw_error *run_task(void *context, unsigned worker, size_t number)
{
	struct build *build = context;
	struct task *task = &build->tasks.items[number];
	const struct tw_chunk *chunks = build->survey->container.chunks.items;
	TW_CLEANUP(deinit_run)
	struct run run = {
		build, .reader = { .next = task->first, task->end }, .memory.is_flat = true,
		.head = { 0, (uint64_t)(task->first - chunks), (uint64_t)(task->end - chunks) }
	};
	struct tw_gpu_outcome outcome;
	struct tw_error *error = prepare(&run, &build->decoded.items[worker], &outcome);
	if (!error)
		return run_launch(&run, outcome, &task->tables);
	if (!(task->is_lost = tw_error_code(error) == TW_ERR_FORMAT))
		return error;
	tw_error_free(error);
	return NULL;
}

struct tw_error *tw_gpu_survey_build(struct tw_gpu_survey *survey,
				     const struct tw_open_options *options)
{
	TW_CLEANUP(deinit_build)
	struct build build = { survey, options, .lock = PTHREAD_MUTEX_INITIALIZER };
	struct tw_capture_launches launches = { .container = &survey->container };
	while (tw_capture_next_launch(&launches))
		TW_TRY(TW_PUSH(&build.tasks,
			       (struct task){ .first = launches.first, launches.end }));
	unsigned workers = tw_worker_count(options->jobs, build.tasks.count);
	TW_NEED(TW_EXTEND(&build.decoded, workers));
	if (workers)
		TW_TRY(tw_work_run(&(struct tw_work){ build.tasks.count, workers, run_task,
						      .context = &build }));
	uint64_t lost = launches.lost, whole = 0;
	TW_EACH (task, &build.tasks) {
		lost += task->is_lost;
		whole += !!task->tables.size;
	}
	const uint64_t counts[] = { lost, build.kernel_numbers.count, whole };
	tw_buffer_add(&survey->built, counts, sizeof counts);
	tw_buffer_add(&survey->built, build.kernels.data, build.kernels.size);
	TW_EACH (task, &build.tasks) {
		tw_buffer_add(&survey->built, task->tables.data, task->tables.size);
		tw_buffer_deinit(&task->tables);
	}
	TW_NEED(!build.kernels.failed && !survey->built.failed);
	return NULL;
}
