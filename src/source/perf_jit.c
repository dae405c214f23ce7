// A program announces its jitdump file by mapping it. Each function in it becomes a mapping.
#include "format/jitdump.h"
#include "source/perf.h"

struct jit {
	struct tw_perf_source *source;
	struct tw_perf_happening announcement;
	struct tw_image *image;
	struct tw_jitdump dump;
	// The last record of lines.
	struct tw_jit_record lines;
	// A function's index to one more than that of the happening that loaded it.
	struct tw_map loads;
};

static int compare_lines(const void *a, const void *b)
{
	return TW_COMPARE(((const struct tw_generated_line *)a)->address,
			  ((const struct tw_generated_line *)b)->address);
}

static struct tw_error *attach_lines(struct jit *jit, struct tw_mapping *mapping)
{
	struct tw_generated_line line = { .file = "" };
	for (struct tw_reader in = jit->lines.lines;
	     tw_jitdump_next_line(&in, &line.address, &line.file, &line.line);)
		mapping->line_count++;
	struct tw_generated_line *lines =
		tw_arena_alloc(&jit->source->recording->arena, mapping->line_count * sizeof *lines);
	TW_NEED(mapping->lines = lines);
	line.file = "";
	for (size_t i = 0;
	     tw_jitdump_next_line(&jit->lines.lines, &line.address, &line.file, &line.line); i++) {
		lines[i] = line;
		lines[i].address -= mapping->start;
	}
	qsort(lines, mapping->line_count, sizeof *lines, compare_lines);
	jit->lines.address = 0;
	return NULL;
}

static struct tw_error *add_function(struct jit *jit, const struct tw_jit_record *record)
{
	struct tw_perf_source *source = jit->source;
	struct tw_perf_mapped mapped = { 0 };
	struct tw_mapping *mapping = &mapped.mapping;
	if (record->type == TW_JIT_LOAD) {
		*mapping = (struct tw_mapping){ .end = record->code.size,
						.image = jit->image,
						.bytes = record->code.data,
						.symbol = record->name };
	} else {
		uint32_t load = tw_map_get(&jit->loads, record->index, 0);
		if (!load)
			return NULL;
		*mapping = source->happenings.items[load - 1].mapped->mapping;
	}
	mapping->end = tw_add_clamped(record->address, mapping->end - mapping->start);
	mapping->start = record->address;
	if (record->type == TW_JIT_LOAD && record->address && jit->lines.address == record->address)
		TW_TRY(attach_lines(jit, mapping));
	struct tw_perf_happening happening = jit->announcement;
	uint64_t time_ns = jit->dump.counts_tsc
				   ? tw_time_from_tsc(&source->recording->scale, record->time)
				   : record->time;
	happening.time_ns = TW_MAX(happening.time_ns, time_ns);
	happening.sequence += source->happenings.count;
	TW_NEED(happening.mapped = tw_arena_copy(&source->arena, &mapped, sizeof mapped));
	TW_TRY(TW_PUSH(&source->happenings, happening));
	return tw_map_set(&jit->loads, record->index, 0, (uint32_t)source->happenings.count);
}

static struct tw_error *read_dump(struct jit *jit, const char *path)
{
	TW_TRY(tw_images_open(&jit->source->recording->memory.images, path, &jit->image));
	TW_TRY(tw_error_about(path, tw_jitdump_init(&jit->dump, jit->image->bytes)));
	for (struct tw_jit_record record; tw_jitdump_next(&jit->dump, &record);) {
		if (record.type == TW_JIT_LINES)
			jit->lines = record;
		else
			TW_TRY(add_function(jit, &record));
	}
	return tw_map_set(&jit->source->jitted, jit->announcement.pid, 0, 1);
}

static struct tw_error *add_dump(struct tw_perf_source *source,
				 struct tw_perf_happening announcement)
{
	const char *name = announcement.mapped->path,
		   *path = tw_images_find_file(&source->recording->memory.images, name);
	if (!path)
		return tw_recording_warn(source->recording,
					 "%s: not found, so generated code is missing; put it "
					 "beside the trace, or pass --sysroot DIR",
					 name);
	struct jit jit = { .source = source, .announcement = announcement };
	struct tw_error *error = read_dump(&jit, path);
	tw_map_deinit(&jit.loads);
	if (!error || tw_error_code(error) == TW_ERR_NO_MEMORY)
		return error;
	struct tw_error *failure = tw_recording_warn(
		source->recording, "%s, so generated code is missing", tw_error_message(error));
	tw_error_free(error);
	return failure;
}

struct tw_error *tw_perf_add_generated_code(struct tw_perf_source *source)
{
	for (size_t i = 0, count = source->happenings.count; i < count; i++) {
		struct tw_perf_happening happening = source->happenings.items[i];
		const char *path = happening.type == TW_PERF_MAPPED ? happening.mapped->path : NULL;
		if (path && tw_starts_with(tw_base_name(path), "jit-") &&
		    tw_ends_with(path, ".dump") && !tw_map_get(&source->jitted, happening.pid, 0))
			TW_TRY(add_dump(source, happening));
	}
	return NULL;
}
