#include "analysis/inputs.h"

#include "format/callgrind.h"
#include "format/perf_reader.h"
#include "format/pprof.h"
#include "image/dump_file.h"

#define MAX_LISTED_IMAGES 12

static void begin_input(struct tw_profile *profile, const char *path)
{
	profile->input = path;
	profile->input_count++;
}

static struct tw_error *add_trace_file(struct tw_profile *profile, const char *path,
				       struct tw_file *file)
{
	TW_AUTO(tw_trace) struct tw_trace *trace = NULL;
	const struct tw_binary *subject = profile->binaries.subject;
	struct tw_open_options options = profile->reading;
	bool has_gaps, needs_index = tw_profile_wants_stacks(profile);
	options.flags = needs_index ? options.flags & ~(uint32_t)TW_OPEN_NO_INDEX
				    : options.flags | TW_OPEN_NO_INDEX;
	TW_TRY(tw_trace_open_file(path, file, &options,
				  (const char *[]){ subject ? subject->image->path : NULL, NULL },
				  &trace));
	TW_TRY(tw_error_about(path,
			      tw_add_trace(profile, trace, (struct tw_excerpt){ 0 }, &has_gaps)));
	if (!needs_index)
		TW_TRY(tw_trace_report_images(trace, has_gaps));
	TW_EACH (warning, &trace->recording.warnings)
		TW_TRY(tw_profile_warn(profile, false, "%s: %s", path, *warning));
	return has_gaps ? tw_profile_warn(
				  profile, true,
				  "%s: the trace has gaps, and what ran in them is not counted; "
				  "`tracewalk info` has their number",
				  path)
			: NULL;
}

static struct tw_error *add_opened(struct tw_profile *profile, const char *path,
				   struct tw_recording *recording)
{
	TW_AUTO_BUFFER struct tw_buffer converted = { 0 };
	struct tw_bytes text;
	struct tw_file *file = &recording->file;
	struct tw_images *images = &profile->binaries.memory.images;
	if (profile->input_count == 1)
		TW_NEED(images->folder =
				tw_arena_string(&images->arena, recording->memory.images.folder));
	if (profile->reading.etm_count)
		return add_trace_file(profile, path, file);
	if (tw_is_perf(file->bytes)) {
		bool has_trace;
		TW_TRY(tw_error_about(path, tw_add_samples(profile, recording, &has_trace)));
		return has_trace ? add_trace_file(profile, path, file) : NULL;
	}
	TW_TRY(tw_text_of(file->bytes, &converted, &text));
	if (tw_is_callgrind(text))
		return tw_error_about(path, tw_add_callgrind(profile, file, text));
	if (tw_is_pprof(file->bytes) && !(profile->reading.flags & TW_OPEN_RING))
		return tw_error_about(path, tw_add_pprof(profile, file));
	if (tw_is_elf(file->bytes) && !tw_is_dump(file->bytes) &&
	    !(profile->reading.flags & TW_OPEN_RING))
		return tw_error_new(
			TW_ERR_FORMAT,
			"%s: an ELF file, not a profile; `perf record` or `tracewalk record` "
			"makes one of a program",
			path);
	if (tw_is_recording(file->bytes, &profile->reading))
		return add_trace_file(profile, path, file);
	return tw_error_new(
		TW_ERR_FORMAT, "%s: %s", path,
		file->is_cut_short
			? "the gzip data is cut short before anything that can be used"
			: "not a perf.data, a trace, a callgrind file or a pprof profile");
}

static struct tw_error *add_contents(struct tw_profile *profile, const char *path)
{
	TW_CLEANUP(tw_recording_deinit) struct tw_recording recording = { 0 };
	const char *opened = path;
	TW_TRY(tw_recording_open(&recording, &opened, &profile->reading));
	struct tw_error *error = add_opened(profile, path, &recording),
			*changed = tw_guard_check(recording.file.guard);
	tw_error_keep_first(&changed, error);
	return changed;
}

static struct tw_error *warn_of_rebuild(struct tw_profile *profile,
					const struct tw_binary *recorded)
{
	const struct tw_binary *subject = profile->binaries.subject;
	char ours[TW_BUILD_ID_TEXT_BYTES], theirs[TW_BUILD_ID_TEXT_BYTES];
	return tw_profile_warn(
		profile, true,
		"%s was rebuilt: its build id (%s) differs from that of the %s in %s (%s), so "
		"nothing there is used; pass the file that ran, or record again",
		subject->name, subject->id.size ? tw_build_id_text(&subject->id, ours) : "none",
		recorded->name, profile->input,
		recorded->id.size ? tw_build_id_text(&recorded->id, theirs) : "none");
}

static struct tw_error *check_for_subject(struct tw_profile *profile)
{
	const struct tw_binary *subject = profile->binaries.subject;
	TW_AUTO_BUFFER struct tw_buffer names = { 0 };
	size_t count = 0;
	if (!subject || subject->last_input == profile->input_count)
		return NULL;
	TW_EACH (each, &profile->binaries.all) {
		const struct tw_binary *binary = *each;
		if (binary->last_input != profile->input_count)
			continue;
		if (!strcmp(tw_base_name(binary->name), tw_base_name(subject->name)))
			return warn_of_rebuild(profile, binary);
		if (count++ < MAX_LISTED_IMAGES)
			tw_buffer_format(&names, "%s%s", names.size ? ", " : "", binary->name);
	}
	if (count > MAX_LISTED_IMAGES)
		tw_buffer_format(&names,
				 " and %zu more (`tracewalk profile --by image` lists them)",
				 count - MAX_LISTED_IMAGES);
	tw_buffer_string(&names, count ? "" : "no image at all");
	TW_TRY(tw_buffer_check(&names));
	return tw_profile_warn(profile, true, "%s has no samples or counts for %s; it holds %s",
			       profile->input, subject->name, (const char *)names.data);
}

struct tw_error *tw_profile_add_file(struct tw_profile *profile, const char *path)
{
	begin_input(profile, path);
	struct tw_error *error = add_contents(profile, path);
	error = error ? error : check_for_subject(profile);
	profile->input = "";
	return error;
}

struct tw_error *tw_profile_add_trace(struct tw_profile *profile, struct tw_trace *trace,
				      tw_thread_id thread, uint64_t first, uint64_t last)
{
	struct tw_excerpt excerpt = { NULL, first, last };
	bool has_gaps;
	if (thread)
		TW_TRY(tw_trace_find_range(trace, thread, first, last, &excerpt.thread));
	begin_input(profile, "the trace");
	TW_TRY(tw_add_trace(profile, trace, excerpt, &has_gaps));
	profile->is_incomplete |= has_gaps;
	return check_for_subject(profile);
}
