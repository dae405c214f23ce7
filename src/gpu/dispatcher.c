#include "gpu/dispatcher.h"

#include <fnmatch.h>

// The pages that a launch uses.
struct ledger {
	// NULL if they are only hashed.
	struct tw_capture_writer *capture;
	struct tw_map seen;
	TW_VEC(struct used_page {
		uint64_t address;
		const uint8_t *bytes;
	}) pages;
	uint64_t change;
	struct tw_error *error;
};

static void deinit_ledger(struct ledger *ledger)
{
	tw_map_deinit(&ledger->seen);
	free(ledger->pages.items);
}

static struct tw_error *add_page(struct ledger *ledger, struct used_page page)
{
	TW_TRY(tw_map_set(&ledger->seen, page.address, 0, 1));
	TW_TRY(TW_PUSH(&ledger->pages, page));
	ledger->change -= tw_hash(page.address, page.bytes, TW_PAGE_BYTES);
	return ledger->capture ? tw_capture_add_page(ledger->capture, page.address, page.bytes)
			       : NULL;
}

static void note_touch(void *context, uint64_t address, const uint8_t *page)
{
	struct ledger *ledger = context;
	if (!ledger->error && !tw_map_get(&ledger->seen, address, 0))
		ledger->error = add_page(ledger, (struct used_page){ address, page });
}

struct tw_error *tw_gpu_dispatcher_init(struct tw_gpu_dispatcher *dispatcher,
					const struct tw_gpu_options *options,
					struct tw_gpu_result *totals)
{
	*(dispatcher->totals = totals) = (struct tw_gpu_result){ 0 };
	TW_TRY(tw_options_copy(options, &dispatcher->options, sizeof dispatcher->options));
	options = &dispatcher->options;
	dispatcher->settings =
		(struct tw_gpu_settings){ options->max_instructions,
					  (unsigned)TW_MIN(options->jobs, UINT16_MAX),
					  options->should_stop, .context = options->context };
	TW_TRY(tw_gen_require());
	for (size_t i = 0; i < options->tool_count; i++)
		TW_TRY(tw_gpu_is_checker(options->tools[i].name)
			       ? tw_gpu_checkers_add(&dispatcher->checkers, &options->tools[i])
			       : tw_tools_load(&dispatcher->tools, &options->tools[i]));
	dispatcher->checkers.on_finding = options->on_finding;
	dispatcher->checkers.context = options->context;
	return options->output
		       ? tw_container_writer_init(&dispatcher->capture.container, options->output)
		       : NULL;
}

struct tw_error *tw_gpu_dispatcher_finish(struct tw_gpu_dispatcher *dispatcher,
					  struct tw_error *error)
{
	struct tw_capture_writer *capture = &dispatcher->capture;
	// Not if the last launch could not be written.
	if (capture->count > capture->chunk.subject)
		tw_error_keep_first(&error, tw_container_writer_commit(&capture->container));
	return error;
}

void tw_gpu_dispatcher_deinit(struct tw_gpu_dispatcher *dispatcher)
{
	tw_capture_writer_deinit(&dispatcher->capture);
	tw_tools_deinit(&dispatcher->tools);
	tw_gpu_checkers_deinit(&dispatcher->checkers);
	tw_gpu_kernels_deinit(&dispatcher->kernels);
}

static struct tw_gpu_launch_info describe(const struct tw_gpu_dispatcher *dispatcher,
					  const struct tw_gpu_launch *launch)
{
	const struct tw_gpu_options *options = &dispatcher->options;
	bool has_name = !options->kernel_count, has_number = !options->launch_count;
	for (size_t i = 0; i < options->kernel_count; i++)
		has_name |= !fnmatch(options->kernels[i], launch->name, 0);
	for (size_t i = 0; i < options->launch_count; i++)
		has_number |= launch->number >= options->launches[i].first &&
			      launch->number <= options->launches[i].last;
	return (struct tw_gpu_launch_info){
		launch->number,
		launch->name,
		{ launch->end_group[0], launch->end_group[1], launch->end_group[2] },
		launch->threads,
		launch->lanes,
		.is_chosen = has_name && has_number,
		.has_buffers = launch->facts->has_buffers,
	};
}

static void count_threads(struct tw_gpu_dispatcher *dispatcher, const struct tw_gpu_launch *launch)
{
	uint64_t first_group, end_group;
	if (tw_succeeded(tw_gpu_launch_check(launch, &first_group, &end_group)))
		dispatcher->threads += (end_group - first_group) * launch->threads;
}

struct tw_gpu_launch_info tw_gpu_describe(struct tw_gpu_dispatcher *dispatcher,
					  const struct tw_gpu_launch *launch)
{
	struct tw_gpu_launch_info info = describe(dispatcher, launch);
	if (!info.is_chosen)
		count_threads(dispatcher, launch);
	return info;
}

// A launch that was stopped is replayed as far as it got, since the capture has no more.
static struct tw_error *execute(struct tw_gpu_dispatcher *dispatcher, struct tw_gpu_launch *launch,
				struct tw_gpu_memory *memory, const struct tw_gpu_outcome *captured,
				struct tw_gpu_launch_info *info)
{
	struct tw_gpu_settings settings = dispatcher->settings;
	uint64_t most = captured ? tw_gpu_outcome_limit(*captured) : 0;
	bool is_bounded = captured && settings.max_instructions - 1 >= most;
	bool ends_early = is_bounded && captured->ending == TW_GPU_STOPPED;
	if (is_bounded)
		settings.max_instructions = most;
	struct tw_error *error = NULL;
	uint64_t start = tw_now_ns();
	if (ends_early && !captured->instructions)
		error = tw_error_new(TW_ERR_UNSUPPORTED, "it was stopped at its start");
	else if (info->is_chosen && dispatcher->checkers.chosen)
		error = tw_gpu_checkers_run(&dispatcher->checkers, &dispatcher->tools, launch,
					    &settings, memory, dispatcher->threads,
					    &info->instructions);
	else if (info->is_chosen && dispatcher->tools.loaded.count)
		error = tw_tools_run(&dispatcher->tools, launch, &settings, memory,
				     &info->instructions);
	else
		error = tw_gpu_launch_run(launch, &settings, memory, &info->instructions);
	dispatcher->totals->running_ns += tw_now_ns() - start;
	dispatcher->totals->instructions += info->instructions;
	if (!error || !is_bounded ||
	    info->instructions != (ends_early ? captured->instructions : most))
		return error;
	tw_error_free(error);
	if (!ends_early)
		return tw_error_new(TW_ERR_UNSUPPORTED, TW_GPU_OVERRUN);
	return tw_error_new(TW_ERR_UNSUPPORTED,
			    "it was stopped after %" PRIu64
			    " instructions when it was captured, and so is its replay",
			    info->instructions);
}

static enum tw_gpu_ending ending_of(const struct tw_error *error, bool is_at_limit)
{
	if (!error)
		return TW_GPU_FINISHED;
	enum tw_error_code code = tw_error_code(error);
	return !is_at_limit && (code == TW_ERR_FORMAT || code == TW_ERR_UNSUPPORTED)
		       ? TW_GPU_FAULTED
		       : TW_GPU_STOPPED;
}

static struct tw_error *execute_with_ledger(struct tw_gpu_dispatcher *dispatcher,
					    struct tw_gpu_launch *launch,
					    struct tw_gpu_memory *memory,
					    const struct tw_gpu_outcome *captured,
					    struct tw_gpu_launch_info *info)
{
	TW_CLEANUP(deinit_ledger) struct ledger ledger = { 0 };
	if (dispatcher->options.output)
		TW_TRY(tw_capture_begin(ledger.capture = &dispatcher->capture, launch,
					launch->kernel->bytes));
	tw_gpu_memory_set_root(memory, memory->root);
	memory->on_touch = note_touch;
	memory->touch_context = &ledger;
	struct tw_error *error = execute(dispatcher, launch, memory, captured, info);
	memory->on_touch = NULL;
	memory->touch_context = NULL;
	TW_EACH (page, &ledger.pages)
		ledger.change += tw_hash(page->address, page->bytes, TW_PAGE_BYTES);
	uint64_t most = dispatcher->settings.max_instructions;
	bool is_at_limit = (most && info->instructions == most) ||
			   (captured && captured->ending == TW_GPU_STOPPED);
	struct tw_gpu_outcome outcome = { ending_of(error, is_at_limit), info->instructions,
					  ledger.change };
	info->differs = captured && outcome.ending != TW_GPU_STOPPED &&
			captured->ending != TW_GPU_STOPPED &&
			memcmp(&outcome, captured, sizeof outcome) != 0;
	if (ledger.capture && !ledger.error)
		ledger.error = tw_capture_end(ledger.capture, outcome);
	tw_error_keep_first(&ledger.error, error);
	return ledger.error;
}

struct tw_error *tw_gpu_dispatch(struct tw_gpu_dispatcher *dispatcher, struct tw_gpu_launch *launch,
				 struct tw_bytes code, struct tw_gpu_memory *memory,
				 const struct tw_gpu_outcome *captured)
{
	const struct tw_gpu_options *options = &dispatcher->options;
	struct tw_gpu_launch_info info = describe(dispatcher, launch);
	dispatcher->totals->launches++;
	struct tw_error *error = tw_gpu_kernels_get(&dispatcher->kernels, launch->model->platform,
						    code, &launch->kernel);
	if (!error) {
		error = (captured || (info.is_chosen && options->output)
				 ? execute_with_ledger
				 : execute)(dispatcher, launch, memory, captured, &info);
		if (options->on_launch)
			options->on_launch(options->context, &info);
	}
	if (info.is_chosen)
		count_threads(dispatcher, launch);
	char subject[320];
	snprintf(subject, sizeof subject, "launch %" PRIu64 ", kernel %s", launch->number,
		 launch->name);
	return tw_error_about(subject, error);
}
