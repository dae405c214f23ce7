// Runs the launches of a capture, each in a memory of its own.
#include "gpu/dispatcher.h"

struct replay {
	struct tw_gpu_dispatcher dispatcher;
	struct tw_file file;
	struct tw_container container;
	uint32_t whole, lost;
};

static void deinit_replay(struct replay *replay)
{
	tw_gpu_dispatcher_deinit(&replay->dispatcher);
	free(replay->container.chunks.items);
	tw_file_deinit(&replay->file);
}

// Damage loses only its own launch.
static struct tw_error *count_loss(struct replay *replay, struct tw_error *error)
{
	if (tw_error_code(error) != TW_ERR_FORMAT)
		return error;
	tw_error_free(error);
	replay->lost++;
	return NULL;
}

static struct tw_error *take_page(void *memory, uint64_t address, const uint8_t *page,
				  uint64_t offset)
{
	(void)offset;
	return tw_gpu_memory_add(memory, address, page);
}

static struct tw_error *replay_launch(struct replay *replay, const struct tw_chunk *first,
				      const struct tw_chunk *end)
{
	const struct tw_gpu_options *options = &replay->dispatcher.options;
	TW_CLEANUP(tw_capture_reader_deinit)
	struct tw_capture_reader reader = { .next = first, .end = end };
	TW_CLEANUP(tw_gpu_memory_deinit) struct tw_gpu_memory memory = { .is_flat = true };
	struct tw_gpu_launch launch = { 0 };
	struct tw_gpu_outcome outcome;
	struct tw_bytes code;
	if (options->should_stop && options->should_stop(options->context))
		return tw_error_new(TW_ERR_CANCELLED, "interrupted");
	struct tw_error *error = tw_capture_read_launch(&reader, &launch, &code);
	if (error)
		return count_loss(replay, error);
	struct tw_gpu_launch_info info = tw_gpu_describe(&replay->dispatcher, &launch);
	if (info.is_chosen && (error = tw_capture_read_rest(&reader, take_page, &memory, &outcome)))
		return count_loss(replay, error);
	replay->whole++;
	if (info.is_chosen)
		return tw_gpu_dispatch(&replay->dispatcher, &launch, code, &memory, &outcome);
	if (options->on_launch)
		options->on_launch(options->context, &info);
	return NULL;
}

static struct tw_error *replay_all(struct replay *replay)
{
	if (!tw_is_container(replay->file.bytes))
		return tw_error_new(TW_ERR_FORMAT,
				    "it is no .tw file; `tracewalk gpu run -o FILE` makes one");
	TW_TRY(tw_container_read(&replay->container, replay->file.bytes));
	struct tw_capture_launches launches = { .container = &replay->container };
	while (tw_capture_next_launch(&launches))
		TW_TRY(replay_launch(replay, launches.first, launches.end));
	replay->lost += launches.lost;
	if (replay->lost || replay->container.has_holes || replay->container.cut_short)
		return tw_error_new(TW_ERR_FORMAT,
				    "the capture is %s, and has %" PRIu32
				    " whole launch%s; copy or capture it again for the rest",
				    replay->container.cut_short ? "cut short" : "damaged",
				    replay->whole, replay->whole == 1 ? "" : "es");
	return launches.end
		       ? NULL
		       : tw_error_new(TW_ERR_FORMAT, "it has no GPU launches; `tracewalk replay` "
						     "walks a recording of a processor");
}

struct tw_error *tw_gpu_replay(const char *path, const struct tw_gpu_options *options,
			       struct tw_gpu_result *out)
{
	TW_CLEANUP(deinit_replay) struct replay replay = { 0 };
	TW_TRY(tw_gpu_dispatcher_init(&replay.dispatcher, options, out));
	TW_TRY(tw_file_init_input(&replay.file, path));
	return tw_gpu_dispatcher_finish(&replay.dispatcher,
					tw_error_about(path, replay_all(&replay)));
}
