// A per-thread perf.data. All other records come first, in order of time, and then the trace.
#include "base/new_file.h"
#include "export/exporter.h"
#include "format/perf_writer.h"

#include <limits.h>
#include <stdio.h>

#define RECORD_BYTES TW_MIB
// For a trace that knows of no process.
#define SOME_ID 1

// A thread takes up a view.
struct moment {
	uint64_t time_ns;
	const struct tw_switch *to;
};

struct process {
	uint64_t pid;
	struct tw_view view;
};

struct export
{
	struct tw_recording *recording;
	const char *path;
	struct tw_perf_writer writer;
	struct tw_window window;
	TW_VEC(struct moment) moments;
	TW_VEC(struct process) processes;
	// The file that holds each image, by index; NULL until needed.
	const char **files;
	// The code of mappings that have their own, and the file that it goes to.
	struct tw_buffer patches;
	const char *folder, *patch_file;
	struct tw_arena arena;
};

static void deinit_export(struct export *export)
{
	tw_buffer_deinit(&export->writer.out);
	tw_window_deinit(&export->window);
	free(export->moments.items);
	free(export->processes.items);
	tw_buffer_deinit(&export->patches);
	tw_arena_deinit(&export->arena);
}

static struct tw_perf_origin origin_of(const struct export *export, uint32_t thread,
				       uint64_t time_ns)
{
	const struct tw_recorded_thread *ids = &export->recording->threads.items[thread];
	return (struct tw_perf_origin){ ids->pid == TW_UNKNOWN ? SOME_ID : (uint32_t)ids->pid,
					ids->tid == TW_UNKNOWN ? SOME_ID : (uint32_t)ids->tid,
					time_ns };
}

static struct tw_error *name_side_file(struct export *export, size_t number, const char *name,
				       const char **out)
{
	if (!export->folder) {
		const char *folder = tw_arena_format(&export->arena, "%s.code", export->path);
		TW_NEED(folder);
		TW_TRY(tw_make_folders(folder));
		char absolute[PATH_MAX];
		if (!realpath(folder, absolute))
			return tw_error_errno("%s", folder);
		TW_NEED(export->folder = tw_arena_string(&export->arena, absolute));
	}
	TW_NEED(*out = tw_arena_format(&export->arena, "%s/%zu-%s", export->folder, number, name));
	return NULL;
}

static struct tw_error *find_file(struct export *export, struct tw_image *image, const char **out)
{
	TW_TRY(tw_image_load(&export->recording->memory.images, image));
	TW_AUTO_FILE struct tw_file file = { 0 };
	TW_AUTO_FREE char *absolute = realpath(image->path ? image->path : image->name, NULL);
	if (absolute && tw_succeeded(tw_file_init(&file, absolute)) &&
	    file.bytes.size == image->bytes.size && file.bytes.size &&
	    !memcmp(file.bytes.data, image->bytes.data, file.bytes.size)) {
		TW_NEED(*out = tw_arena_string(&export->arena, absolute));
		return NULL;
	}
	TW_TRY(name_side_file(export, image->index + 1,
			      *image->name == '[' ? "vdso" : tw_base_name(image->name), out));
	return tw_file_save(*out, image->bytes);
}

static struct tw_error *write_mapping(struct export *export, const struct tw_mapping *mapping,
				      struct tw_perf_origin origin)
{
	if (!mapping->bytes) {
		const char **file = &export->files[mapping->image->index];
		if (!*file)
			TW_TRY(find_file(export, mapping->image, file));
		tw_perf_write_mapping(&export->writer, mapping->start, mapping->end,
				      mapping->offset, *file, origin);
		return NULL;
	}
	if (!export->patch_file) {
		TW_TRY(name_side_file(export, 0, "generated", &export->patch_file));
		// Whatever the code is, the file must not look like ELF.
		tw_buffer_fill(&export->patches, 0, TW_PAGE_BYTES);
	}
	tw_perf_write_mapping(&export->writer, mapping->start, mapping->end, export->patches.size,
			      export->patch_file, origin);
	tw_buffer_add(&export->patches, mapping->bytes, mapping->end - mapping->start);
	return tw_buffer_check(&export->patches);
}

static bool is_in_view(const struct tw_memory *memory, struct tw_view view,
		       const struct tw_mapping *mapping)
{
	if (mapping->space == view.space)
		return mapping->order <= view.order || !mapping->replaces;
	for (uint32_t space = view.space; space != TW_NO_SPACE;
	     space = memory->spaces.items[space].parent)
		if (memory->spaces.items[space].parent == mapping->space)
			return mapping->order <= memory->spaces.items[space].inherited;
	return mapping->space == TW_SPACE_USER_GIVEN;
}

static struct tw_error *write_moment(struct export *export, const struct moment *moment,
				     bool is_first_of_thread)
{
	const struct tw_memory *memory = &export->recording->memory;
	struct tw_perf_origin origin = origin_of(export, moment->to->thread, moment->time_ns);
	struct tw_view view = memory->views.items[moment->to->view];
	struct process *process = NULL;
	TW_EACH (each, &export->processes)
		if (each->pid == origin.pid)
			process = each;
	bool is_new = !process || process->view.space != view.space;
	const char *name = export->recording->threads.items[moment->to->thread].name;
	if (is_new || is_first_of_thread)
		tw_perf_write_name(&export->writer, name ? name : "trace", is_new, origin);
	if (is_first_of_thread)
		tw_perf_write_start(&export->writer, origin);
	if (!is_new && view.order <= process->view.order)
		return NULL;
	for (size_t i = is_new ? 0 : process->view.order;
	     i < (is_new ? memory->mappings.count : view.order); i++) {
		const struct tw_mapping *mapping = memory->mappings.items[i];
		if (is_in_view(memory, view, mapping) && (is_new || mapping->replaces))
			TW_TRY(write_mapping(export, mapping, origin));
	}
	if (!process)
		return TW_PUSH(&export->processes, (struct process){ origin.pid, view });
	process->view = view;
	return NULL;
}

// A recording changes view at a sync point, whose time is then that of the change.
static struct tw_error *add_moments(struct export *export, const struct tw_stream *stream)
{
	for (const struct tw_switch *to = stream->switches;
	     to < stream->switches + stream->switch_count; to++) {
		uint64_t offset = to->when - stream->origin;
		if (offset >= stream->info.size_bytes &&
		    (to > stream->switches || stream->follows_loss))
			continue;
		offset = TW_MIN(offset, stream->info.size_bytes);
		struct tw_segment segment;
		TW_TRY(tw_segment_load(&export->window, stream, offset, offset, &segment));
		uint64_t time_ns =
			tw_time_from_tsc(&export->recording->scale,
					 tw_segment_peek_sync(&segment, segment.start, 0).tsc);
		TW_TRY(TW_PUSH(&export->moments,
			       (struct moment){ time_ns == TW_UNKNOWN ? 0 : time_ns, to }));
	}
	return NULL;
}

static int compare_moments(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;
	return a->time_ns != b->time_ns ? TW_COMPARE(a->time_ns, b->time_ns)
					: TW_COMPARE((uintptr_t)a->to, (uintptr_t)b->to);
}

static struct tw_error *write_moments(struct export *export)
{
	const struct tw_recording *recording = export->recording;
	bool *is_known = tw_arena_alloc(&export->arena, recording->threads.count);
	TW_NEED(is_known &&
		(export->files = tw_arena_alloc(&export->arena, recording->memory.images.all.count *
									sizeof(const char *))));
	TW_EACH (stream, &recording->streams)
		TW_TRY(add_moments(export, stream));
	TW_SORT(&export->moments, compare_moments);
	tw_perf_write_info(&export->writer);
	TW_EACH (moment, &export->moments) {
		TW_TRY(write_moment(export, moment, !is_known[moment->to->thread]));
		is_known[moment->to->thread] = true;
	}
	return export->patch_file
		       ? tw_file_save(export->patch_file, tw_buffer_bytes(&export->patches))
		       : NULL;
}

// Counts what the writer holds, and empties it into `file` if there is one.
static struct tw_error *drain(struct export *export, struct tw_new_file *file, uint64_t *size_bytes)
{
	struct tw_buffer *out = &export->writer.out;
	TW_TRY(tw_buffer_check(out));
	if (file)
		TW_TRY(tw_new_file_write(file, tw_buffer_bytes(out)));
	*size_bytes += out->size;
	out->size = 0;
	return NULL;
}

// perf wants each record to start at a sync point.
static struct tw_error *write_streams(struct export *export, const struct tw_job *job,
				      struct tw_new_file *file, uint64_t *size_bytes)
{
	TW_EACH (stream, &export->recording->streams) {
		uint64_t size = stream->info.size_bytes, start, end;
		TW_TRY(tw_window_find_sync(&export->window, stream, 0, size, &start));
		for (; start < size; start = end) {
			struct tw_segment part;
			TW_TRY(tw_window_find_sync(&export->window, stream,
						   TW_MIN(start + RECORD_BYTES, size), size, &end));
			TW_TRY(tw_segment_load(&export->window, stream, start, end, &part));
			uint64_t tsc = tw_segment_peek_sync(&part, part.start, 0).tsc;
			uint32_t thread = stream->switches->thread;
			tw_perf_write_trace(&export->writer, thread, stream->origin + start,
					    (struct tw_bytes){ part.start, end - start },
					    origin_of(export, thread, tsc == TW_UNKNOWN ? 0 : tsc));
			TW_TRY(drain(export, file, size_bytes));
			TW_TRY(tw_job_report(job, 0));
		}
	}
	return NULL;
}

static struct tw_error *write_perf(struct tw_export *request)
{
	struct tw_trace *trace = request->job.trace;
	const char *path = request->path;
	if (request->job.excerpt.thread)
		return tw_error_new(
			TW_ERR_USAGE,
			"a perf.data holds the whole trace; for a part, `tracewalk pack` it first");
	struct tw_recording *recording = &trace->recording;
	if (!strcmp(recording->container, tw_source_perf.name))
		return tw_error_new(TW_ERR_UNSUPPORTED, "the trace is a perf.data already");
	if (tw_config_is_arm(&recording->config))
		return tw_error_new(
			TW_ERR_UNSUPPORTED,
			"only a trace of x86 can become a perf.data, which holds it as Intel PT");
	if (recording->memory.dumped &&
	    !recording->memory.spaces.items[TW_SPACE_USER_GIVEN].entries.count)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "a perf.data cannot take its code from a dump; give the code "
				    "with --image FILE@ADDR");
	if (recording->package.bytes.size)
		return tw_file_save(path, recording->file.bytes);
	const struct tw_time_scale *scale = &recording->scale;
	TW_CLEANUP(deinit_export)
	struct export export = {
		.recording = recording,
		.path = path,
		.writer.setup = { .timed = scale->multiplier,
				  .time_zero_ns = scale->zero_ns,
				  .time_multiplier = scale->multiplier,
				  .time_shift = scale->shift },
	};
	TW_AUTO_NEW_FILE struct tw_new_file file = { 0 };
	TW_TRY(tw_new_file_init(&file, path));
	// The header gives the size of the records, so the trace is measured before it is written.
	uint64_t size_bytes = 0;
	TW_TRY(write_streams(&export, &request->job, NULL, &size_bytes));
	TW_TRY(write_moments(&export));
	TW_AUTO_BUFFER struct tw_buffer moments = export.writer.out;
	export.writer.out = (struct tw_buffer){ 0 };
	TW_TRY(tw_buffer_check(&moments));
	tw_perf_write_header(&export.writer, size_bytes + moments.size);
	tw_buffer_add(&export.writer.out, moments.data, moments.size);
	TW_TRY(drain(&export, &file, &size_bytes));
	TW_TRY(write_streams(&export, &request->job, &file, &size_bytes));
	TW_TRY(tw_trace_check(trace));
	return tw_new_file_commit(&file);
}

const struct tw_exporter tw_exporter_perf = { "perf",
					      "perf.data",
					      { "*.data" },
					      true,
					      write_perf,
					      .gpu_refusal = TW_EXPORT_NOT_FOR_GPUS,
					      .needs_no_instructions = true };
