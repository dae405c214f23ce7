#include "source/recording.h"

#include "base/limits.h"
#include "gpu/survey.h"

// As many as Linux has ids for.
#define MAX_THREADS ((size_t)1 << 22)

struct tw_error *tw_recording_warn(struct tw_recording *recording, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	TW_AUTO_FREE char *text = tw_format_list(format, arguments);
	va_end(arguments);
	const char *kept = text ? tw_arena_string(&recording->arena, text) : NULL;
	TW_NEED(kept);
	return TW_PUSH(&recording->warnings, kept);
}

void tw_recording_set_arm(struct tw_recording *recording, const char *kind)
{
	recording->kind = kind;
	recording->memory.images.is_for_arm = recording->config.is_from_software = true;
	recording->config.errata = TW_DIALECT_ARM;
	recording->config.first_mode = TW_MODE_AARCH64;
}

struct tw_error *tw_recording_add_stream(struct tw_recording *recording, struct tw_stream stream,
					 struct tw_stream **out)
{
	TW_TRY(TW_PUSH(&recording->streams, stream));
	*out = &recording->streams.items[recording->streams.count - 1];
	return NULL;
}

struct tw_error *tw_recording_break_stream(struct tw_recording *recording, struct tw_stream **out)
{
	struct tw_stream next = recording->streams.items[recording->streams.count - 1];
	next.origin += next.info.size_bytes;
	next.follows_loss = true;
	next.info.size_bytes = 0;
	memset(&next.pieces, 0, sizeof next.pieces);
	return tw_recording_add_stream(recording, next, out);
}

struct tw_error *tw_recording_add_bytes(const struct tw_recording *recording,
					struct tw_stream *stream, struct tw_bytes bytes)
{
	uint64_t offset = (uintptr_t)bytes.data - (uintptr_t)recording->file.bytes.data;
	return tw_stream_add(stream,
			     (struct tw_piece){ .size_bytes = bytes.size,
						.stored = bytes,
						.file_offset = offset <= recording->file.bytes.size
								       ? offset
								       : TW_UNKNOWN });
}

struct tw_error *tw_recording_list_thread(struct tw_recording *recording,
					  struct tw_recorded_thread thread)
{
	TW_TRY(tw_limit_check(recording->threads.count + 1, MAX_THREADS, "threads",
			      TW_REMEDY_SHORTER));
	return TW_PUSH(&recording->threads, thread);
}

struct tw_error *tw_recording_add_thread(struct tw_recording *recording,
					 struct tw_recorded_thread thread, uint32_t view,
					 struct tw_stream **out)
{
	struct tw_switch only = { .thread = (uint32_t)recording->threads.count, .view = view };
	struct tw_stream stream = { .info = { 0, TW_UNKNOWN, thread.tid },
				    .switches =
					    tw_arena_copy(&recording->arena, &only, sizeof only),
				    .switch_count = 1 };
	TW_NEED(stream.switches);
	TW_TRY(tw_recording_list_thread(recording, thread));
	return tw_recording_add_stream(recording, stream, out);
}

struct tw_error *tw_recording_add_bare_stream(struct tw_recording *recording,
					      struct tw_stream **out)
{
	TW_TRY(tw_recording_seal(recording));
	return tw_recording_add_thread(recording,
				       (struct tw_recorded_thread){ TW_UNKNOWN, TW_UNKNOWN, NULL },
				       TW_VIEW_BARE, out);
}

struct tw_error *tw_recording_add_anonymous(struct tw_recording *recording, uint64_t pid,
					    enum tw_image_origin origin, struct tw_image **out)
{
	char name[64];
	snprintf(name, sizeof name, "[anon:%" PRIu64 "]", pid);
	TW_TRY(tw_images_add(&recording->memory.images, name, origin, out));
	snprintf(name, sizeof name, "/tmp/perf-%" PRIu64 ".map", pid);
	(*out)->name_list = tw_images_find_file(&recording->memory.images, name);
	if (origin == TW_IMAGE_ABSENT)
		TW_NEED((*out)->problem = tw_arena_format(
				&recording->arena,
				"%s: code that was generated at run time is not in the trace; have "
				"the program write a jitdump file, or pass --image FILE@ADDR",
				(*out)->name));
	return NULL;
}

static uint64_t mix(uint64_t key, uint64_t value)
{
	return tw_hash(key, &value, sizeof value);
}

uint64_t tw_recording_key(const struct tw_recording *recording, uint64_t seed)
{
	const struct tw_pt_config *config = &recording->config;
	const struct tw_memory *memory = &recording->memory;
	uint64_t key = mix(tw_hash(seed, TW_VERSION, sizeof TW_VERSION), recording->file.identity);
	key = mix(mix(tw_hash(key, &config->clock, sizeof config->clock), config->errata),
		  config->first_mode);
	for (size_t i = 0; i < config->filter_count; i++)
		key = mix(mix(mix(key, config->filters[i].first), config->filters[i].last),
			  config->filters[i].stops);
	TW_EACH (image, &memory->images.all)
		if ((*image)->origin == TW_IMAGE_OPENED)
			key = mix(key, (*image)->file.identity);
	TW_EACH (file, &recording->more_files)
		key = mix(key, file->identity);
	const struct tw_dump *dump = memory->images.dump;
	if (dump)
		key = mix(mix(mix(mix(key, dump->file.identity), dump->root), dump->levels),
			  recording->ring_key);
	TW_EACH (mapping, &memory->mappings)
		key = mix(mix(key, (*mapping)->start), (*mapping)->image->index);
	// The options for a ring decide which bytes its stream has.
	TW_EACH (stream, &recording->streams) {
		key = mix(mix(key, stream->starts_anywhere), stream->pieces.count);
		TW_EACH (piece, &stream->pieces)
			key = mix(mix(key, piece->file_offset), piece->size_bytes);
	}
	return key;
}

void tw_recording_deinit(struct tw_recording *recording)
{
	TW_EACH (stream, &recording->streams)
		free(stream->pieces.items);
	free(recording->streams.items);
	free(recording->threads.items);
	free(recording->early_calls.items);
	free(recording->samples.items);
	free(recording->warnings.items);
	tw_memory_deinit(&recording->memory);
	if (recording->survey)
		tw_gpu_survey_deinit(recording->survey);
	free(recording->survey);
	tw_file_deinit(&recording->file);
	TW_EACH (file, &recording->more_files)
		tw_file_deinit(file);
	free(recording->more_files.items);
	tw_file_deinit(&recording->package);
	tw_file_deinit(&recording->cached);
	tw_buffer_deinit(&recording->lowered);
	tw_value_log_deinit(&recording->values);
	tw_arena_deinit(&recording->arena);
}
