// The engine that has perf record Intel PT, and packs the result with its code.
#include "base/spawn.h"
#include "record/engine.h"
#include "source/recording.h"

#include <errno.h>
#include <limits.h>
#include <sys/wait.h>

struct tw_error *tw_perf_require(void)
{
	TW_AUTO_BUFFER struct tw_buffer level = { 0 };
	if (!tw_succeeded(tw_program_check("perf")))
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "perf is not installed; install the package linux-perf");
	tw_succeeded(tw_file_read_text("/proc/sys/kernel/perf_event_paranoid", &level));
	if (geteuid() && level.size && level.data[0] > '2')
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"only root may use perf here; run `sysctl kernel.perf_event_paranoid=1`");
	return NULL;
}

static struct tw_error *check(void)
{
	// perf looks there too.
	const char *sysfs = secure_getenv("SYSFS_PATH");
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s/bus/event_source/devices/intel_pt", sysfs ? sysfs : "/sys");
	if (!tw_is_folder(path))
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"this machine has no Intel PT, as AMD processors and most virtual "
			"machines have none; use --engine translate");
	return tw_perf_require();
}

static struct tw_error *run_perf(const char *data, char *const argv[],
				 const struct tw_record_options *options, int *status)
{
	TW_CLEANUP(tw_arena_deinit) struct tw_arena arena = { 0 };
	size_t count = 0, pages = 1;
	while (argv[count])
		count++;
	const char *first[] = { "perf", "record", "-q", "-e", "intel_pt//u", "-o", data };
	const char **words = tw_arena_alloc(&arena, sizeof first + (count + 4) * sizeof *words),
		   **next;
	TW_NEED(words);
	next = mempcpy(words, first, sizeof first);
	if (options->last_bytes) {
		// Each processor gets a ring of that size, which is saved at the end.
		while (pages < options->last_bytes / TW_PAGE_BYTES)
			pages *= 2;
		*next++ = "--snapshot=e";
		TW_NEED(*next++ = tw_arena_format(&arena, "-m,%zu", pages));
	}
	*next++ = "--";
	memcpy(next, argv, count * sizeof *argv);
	struct tw_spawn spawn;
	TW_TRY(tw_spawn_begin(&spawn, (char *const *)words, environ, true));
	if (options->started)
		options->started(options->started_context, spawn.pid);
	struct tw_error *error = tw_spawn_proceed(&spawn);
	// perf ends as the program did.
	TEMP_FAILURE_RETRY(waitpid(spawn.pid, status, 0));
	*status = tw_exit_status(*status);
	return error;
}

static struct tw_error *pack(struct tw_log *log, const char *data,
			     const struct tw_record_options *options)
{
	TW_CLEANUP(tw_recording_deinit) struct tw_recording recording = { 0 };
	TW_TRY(tw_recording_init(&recording, data, &(struct tw_open_options){ 0 }, NULL));
	if (!recording.streams.count)
		return tw_error_new(TW_ERR_FORMAT, "it has no trace");
	TW_EACH (each, &recording.memory.images.all) {
		struct tw_image *image = *each;
		if (image->origin != TW_IMAGE_SOUGHT)
			continue;
		TW_TRY(tw_image_load(&recording.memory.images, image));
		if (image->bytes.size)
			tw_log_image(log, image->name, image->bytes, 0);
		else if (options->warn && image->problem)
			options->warn(options->context, image->problem);
	}
	tw_log_write(log, (struct tw_chunk){ .kind = TW_CHUNK_PERF }, recording.file.bytes);
	return NULL;
}

static struct tw_error *run(struct tw_log *log, char *const argv[],
			    const struct tw_record_options *options, struct tw_record_result *out)
{
	const char *beside = log->writer.file.temporary, *folder = secure_getenv("TMPDIR");
	char place[PATH_MAX], data[PATH_MAX + 16];
	TW_TRY(tw_program_check(argv[0]));
	snprintf(place, sizeof place, "%s%sperf-XXXXXX",
		 beside   ? beside
		 : folder ? folder
			  : "/tmp",
		 beside ? "." : "/");
	if (!mkdtemp(place))
		return tw_error_errno("cannot create %s", place);
	snprintf(data, sizeof data, "%s/perf.data", place);
	struct tw_error *error = run_perf(data, argv, options, &out->status);
	if (!error)
		error = tw_error_about("perf could not record; --engine translate needs no perf",
				       pack(log, data, options));
	// The run cannot be had again.
	if ((error || log->failure) && tw_is_file(data)) {
		char subject[sizeof data + 32];
		snprintf(subject, sizeof subject, "perf's own file is kept as %s", data);
		tw_error_keep_first(&error, TW_TAKE(log->failure));
		return tw_error_about(subject, error);
	}
	unlink(data);
	rmdir(place);
	return error;
}

const struct tw_engine tw_engine_hardware = { .name = "hardware", .check = check, .run = run };
