#include "source/target.h"

#include "source/download.h"
#include "source/dumped.h"

static const uint8_t *fetch(struct tw_dump *dump, uint64_t address)
{
	struct tw_remote *remote = &((struct tw_live_target *)dump->context)->remote;
	uint8_t page[TW_PAGE_BYTES];
	return remote->is_open && tw_remote_read_memory(remote, address, page, sizeof page)
		       ? tw_arena_copy(&dump->arena, page, sizeof page)
		       : NULL;
}

// QEMU stops its guest when a debugger connects, and only detaching lets it run on. Any other
// target stays stopped when the connection closes.
static void leave(struct tw_live_target *target)
{
	struct tw_remote *remote = &target->remote;
	if (remote->is_open && target->has_changed_mode)
		tw_remote_ask(remote, "Qqemu.PhyMemMode:0");
	if (remote->is_open && remote->was_running && remote->features)
		tw_remote_ask(remote, strstr(remote->features, ";multiprocess+;") ? "D;1" : "D");
	tw_remote_deinit(remote);
}

static void close_target(struct tw_dump *dump)
{
	struct tw_live_target *target = dump->context;
	leave(target);
	TW_EACH (thread, &target->threads)
		tw_buffer_deinit(&thread->packets);
	free(target->threads.items);
}

// Whatever else went wrong follows from the connection's failure.
static struct tw_error *blame(const struct tw_remote *remote, struct tw_error *error)
{
	if (!error || !remote->failure)
		return error;
	tw_error_free(error);
	return tw_error_new(tw_error_code(remote->failure), "%s",
			    tw_error_message(remote->failure));
}

struct tw_error *tw_target_connect(struct tw_recording *recording, const char *address,
				   const struct tw_open_options *options)
{
	TW_AUTO(tw_dump) struct tw_dump *dump = NULL;
	TW_TRY(tw_dump_open(&dump));
	struct tw_live_target *target = dump->context =
		tw_arena_alloc(&dump->arena, sizeof *target);
	TW_NEED(target);
	dump->fetch = fetch;
	dump->close = close_target;
	TW_TRY(tw_remote_init(&target->remote, address, options->timeout_ms));
	TW_TRY(blame(&target->remote, options->flags & TW_OPEN_RING
					      ? tw_target_inspect_machine(dump, options)
					      : tw_target_inspect_process(dump)));
	return tw_dumped_adopt(recording, TW_TAKE(dump), options);
}

struct tw_error *tw_target_finish(struct tw_recording *recording, const char *address,
				  const struct tw_open_options *options)
{
	struct tw_live_target *target = recording->memory.images.dump->context;
	TW_AUTO_FREE char *problem =
		target->remote.failure ? strdup(tw_error_message(target->remote.failure)) : NULL;
	TW_NEED(problem || !target->remote.failure);
	leave(target);
	const char *path = options->download_path;
	if (path)
		TW_TRY(tw_download_save(recording, path));
	if (problem && path)
		return tw_error_new(TW_ERR_SYSTEM, "%s: %s; what had arrived is in %s", address,
				    problem, path);
	return problem ? tw_recording_warn(recording, "%s: %s; this is what had arrived", address,
					   problem)
		       : NULL;
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)file;
	return options->flags & TW_OPEN_TARGET;
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	struct tw_live_target *target = recording->memory.images.dump->context;
	if (options->flags & TW_OPEN_RING)
		return blame(&target->remote, tw_source_ring.load(recording, options));
	TW_TRY(tw_recording_seal(recording));
	TW_EACH (thread, &target->threads) {
		struct tw_stream *stream;
		TW_TRY(tw_recording_add_thread(recording, thread->ids, TW_VIEW_BARE, &stream));
		stream->starts_anywhere = true;
		stream->truncated = thread->is_cut_short;
		TW_TRY(tw_recording_add_bytes(recording, stream,
					      tw_buffer_bytes(&thread->packets)));
	}
	return NULL;
}

const struct tw_source tw_source_target = { .name = "target", .detect = detect, .load = load };
