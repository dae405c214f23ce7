// Our own recordings.
#include "base/new_file.h"
#include "format/container.h"
#include "format/value_notes.h"
#include "source/download.h"
#include "source/dumped.h"
#include "source/launches.h"

#include <sys/mman.h>

// Until the memory is sealed, `view` holds the space and `tsc` the number of mappings.
typedef TW_VEC(struct tw_switch) switches;

struct thread {
	switches anchors;
	// One more than the index of its latest stream, or 0.
	size_t stream;
	bool is_cut_short;
};

struct loader {
	struct tw_recording *recording;
	struct tw_container container;
	// Those that come before any notes that were lost, and so can be trusted.
	size_t usable_chunks;
	TW_VEC(struct thread) threads;
	TW_VEC(struct tw_image *) images;
	uint32_t first_space, first_mapping;
	struct tw_dump *dump;
	// For the next mapping.
	TW_VEC(struct tw_generated_line) lines;
	const char *arm_kind;
};

struct embedded {
	const struct tw_chunk *chunks;
	size_t chunk_count;
	uint32_t subject;
	uint64_t size_bytes;
};

static void deinit_loader(struct loader *loader)
{
	TW_EACH (thread, &loader->threads)
		free(thread->anchors.items);
	free(loader->threads.items);
	tw_dump_close(loader->dump);
	free(loader->images.items);
	free(loader->lines.items);
	free(loader->container.chunks.items);
}

static struct tw_error *unpack_image(const void *context, struct tw_buffer *bytes)
{
	const struct embedded *image = context;
	for (size_t i = 0; i < image->chunk_count; i++) {
		const struct tw_chunk *chunk = &image->chunks[i];
		if (chunk->kind == TW_CHUNK_IMAGE && chunk->subject == image->subject &&
		    chunk->offset == bytes->size)
			TW_TRY(tw_chunk_unpack(chunk, bytes));
	}
	return bytes->size == image->size_bytes
		       ? NULL
		       : tw_error_new(TW_ERR_FORMAT, "the recording has lost part of it");
}

static struct tw_error *bad_note(const struct tw_note *note)
{
	return tw_error_new(TW_ERR_FORMAT,
			    "a note of type %d refers to something that the recording lacks; the "
			    "file is damaged",
			    note->type);
}

static struct tw_error *add_image(struct loader *loader, const struct tw_note *note,
				  const struct tw_chunk *chunks)
{
	struct tw_recording *recording = loader->recording;
	struct tw_image *image;
	if (!note->numbers[0] && !note->numbers[2]) {
		TW_TRY(tw_recording_add_anonymous(recording, note->numbers[1], TW_IMAGE_EMBEDDED,
						  &image));
		return TW_PUSH(&loader->images, image);
	}
	struct embedded embedded = { chunks, loader->container.chunks.count,
				     (uint32_t)loader->images.count, note->numbers[0] };
	TW_TRY(tw_images_add(&recording->memory.images, note->text, TW_IMAGE_EMBEDDED, &image));
	image->unpack = unpack_image;
	TW_NEED(image->unpack_context =
			tw_arena_copy(&recording->arena, &embedded, sizeof embedded));
	return TW_PUSH(&loader->images, image);
}

static bool has_space(const struct loader *loader, uint64_t space)
{
	return space < loader->recording->memory.spaces.count - loader->first_space;
}

static struct tw_error *add_mapping(struct loader *loader, const struct tw_note *note)
{
	const uint64_t *numbers = note->numbers;
	if (!has_space(loader, numbers[0]) || numbers[3] >= loader->images.count ||
	    (note->bytes.size && note->bytes.size != numbers[2] - numbers[1]))
		return bad_note(note);
	struct tw_mapping mapping = { .start = numbers[1],
				      .end = numbers[2],
				      .offset = numbers[4],
				      .image = loader->images.items[numbers[3]] };
	if (note->bytes.size)
		TW_NEED(mapping.bytes = tw_arena_copy(&loader->recording->arena, note->bytes.data,
						      note->bytes.size));
	if (*note->text)
		TW_NEED(mapping.symbol = tw_arena_string(&loader->recording->arena, note->text));
	if ((mapping.line_count = loader->lines.count))
		TW_NEED(mapping.lines =
				tw_arena_copy(&loader->recording->arena, loader->lines.items,
					      mapping.line_count * sizeof *mapping.lines));
	loader->lines.count = 0;
	return tw_memory_map(&loader->recording->memory, loader->first_space + (uint32_t)numbers[0],
			     mapping);
}

static struct tw_error *add_anchor(struct loader *loader, const struct tw_note *note)
{
	const uint64_t *numbers = note->numbers;
	if (numbers[0] >= loader->threads.count || !has_space(loader, numbers[2]))
		return bad_note(note);
	switches *anchors = &loader->threads.items[numbers[0]].anchors;
	if (anchors->count && anchors->items[anchors->count - 1].when > numbers[1])
		return bad_note(note);
	return TW_PUSH(anchors, (struct tw_switch){ numbers[1], loader->first_mapping + numbers[3],
						    (uint32_t)numbers[0],
						    loader->first_space + (uint32_t)numbers[2] });
}

// Those that only `tracewalk pack` writes.
static struct tw_error *take_packed_note(struct loader *loader, struct tw_note note)
{
	struct tw_recording *recording = loader->recording;
	const uint64_t *numbers = note.numbers;
	TW_NEED(note.text = tw_arena_string(&recording->arena, note.text));
	if (note.bytes.size)
		TW_NEED(note.bytes.data =
				tw_arena_copy(&recording->arena, note.bytes.data, note.bytes.size));
	switch (note.type) {
	case TW_NOTE_COMPANION:
		if (TW_MAX(numbers[0], numbers[1]) >= loader->images.count)
			return bad_note(&note);
		loader->images.items[numbers[0]]->companion = loader->images.items[numbers[1]];
		return NULL;
	case TW_NOTE_LINE:
		return TW_PUSH(&loader->lines, (struct tw_generated_line){ numbers[0], note.text,
									   (uint32_t)numbers[1] });
	case TW_NOTE_CALL:
		return TW_PUSH(&recording->early_calls,
			       (struct tw_early_call){ numbers[2], (uint32_t)numbers[0],
						       (uint8_t)numbers[1] });
	case TW_NOTE_SOURCE:
		loader->arm_kind = !strcmp(note.text, "coresight") ? "coresight"
				   : !strcmp(note.text, "tarmac")  ? "tarmac"
								   : NULL;
		return NULL;
	default:
		return tw_value_log_take(&recording->values, &note, recording->threads.count);
	}
}

static struct tw_error *take_note(struct loader *loader, const struct tw_note *note,
				  const struct tw_chunk *chunks)
{
	struct tw_recording *recording = loader->recording;
	const uint64_t *numbers = note->numbers;
	uint32_t space;
	switch (note->type) {
	case TW_NOTE_CLOCK:
		recording->scale =
			(struct tw_time_scale){ numbers[0], numbers[1], numbers[2], numbers[4] };
		if (numbers[3])
			TW_NEED(recording->timing_advice = tw_arena_format(
					&recording->arena,
					"times are taken at system calls and at most %" PRIu64
					" instructions apart, and include the cost of recording",
					numbers[3]));
		return NULL;
	case TW_NOTE_THREAD:
		TW_TRY(TW_PUSH(&loader->threads, (struct thread){ 0 }));
		return tw_recording_list_thread(
			recording, (struct tw_recorded_thread){ numbers[0], numbers[1], NULL });
	case TW_NOTE_NAME:
		if (numbers[0] >= recording->threads.count)
			return bad_note(note);
		TW_NEED(recording->threads.items[numbers[0]].name =
				tw_arena_string(&recording->arena, note->text));
		return NULL;
	case TW_NOTE_IMAGE:
		return add_image(loader, note, chunks);
	case TW_NOTE_SPACE:
		if (numbers[0] && !has_space(loader, numbers[0] - 1))
			return bad_note(note);
		return tw_memory_add_space(
			&recording->memory,
			numbers[0] ? loader->first_space + (uint32_t)numbers[0] - 1 : TW_NO_SPACE,
			&space);
	case TW_NOTE_MAPPING:
		return add_mapping(loader, note);
	case TW_NOTE_ANCHOR:
		return add_anchor(loader, note);
	case TW_NOTE_PROCESSOR:
		recording->config.cpu = (struct tw_cpu){ (uint32_t)numbers[0], (uint32_t)numbers[1],
							 (uint32_t)numbers[2] };
		recording->config.clock = (struct tw_clock_options){
			numbers[4] ? (uint32_t)numbers[3] : 0,
			numbers[3] ? (uint32_t)numbers[4] : 0, (uint8_t)numbers[5],
			numbers[6] ? (numbers[6] - 1) & 15 : 0, !!numbers[6]
		};
		return NULL;
	case TW_NOTE_CUT:
		if (numbers[0] >= loader->threads.count)
			return bad_note(note);
		loader->threads.items[numbers[0]].is_cut_short = true;
		return NULL;
	default:
		if (note->type >= TW_NOTE_COMPANION && note->type <= TW_NOTE_MARK)
			return take_packed_note(loader, *note);
		return tw_download_take_note(&loader->dump, note);
	}
}

static bool has_kind(const struct tw_container *container, enum tw_chunk_kind kind)
{
	TW_EACH (chunk, &container->chunks)
		if (chunk->kind == kind)
			return true;
	return false;
}

// Notes are written before the flow that needs them, so flow after lost notes cannot be trusted.
static struct tw_error *read_notes(struct loader *loader)
{
	const struct tw_container *container = &loader->container;
	const struct tw_chunk *chunks =
		tw_arena_copy(&loader->recording->arena, container->chunks.items,
			      container->chunks.count * sizeof *chunks);
	TW_NEED(chunks);
	TW_AUTO_BUFFER struct tw_buffer notes = { 0 };
	loader->usable_chunks = container->chunks.count;
	for (size_t i = 0, last_good = 0; i < container->chunks.count; i++) {
		if (chunks[i].kind != TW_CHUNK_NOTES)
			continue;
		bool follows = chunks[i].offset == notes.size;
		if (!follows || !tw_succeeded(tw_chunk_unpack(&chunks[i], &notes))) {
			loader->usable_chunks = follows ? i : last_good;
			break;
		}
		last_good = i;
	}
	TW_TRY(tw_buffer_check(&notes));
	// A perf.data brings its own threads and memory, and its reader takes them for the only
	// ones.
	bool has_perf = has_kind(container, TW_CHUNK_PERF);
	struct tw_note note;
	for (struct tw_reader in = tw_reader_of(tw_buffer_bytes(&notes)); tw_note_read(&in, &note);)
		if (!has_perf || note.type == TW_NOTE_IMAGE || note.type == TW_NOTE_CLOCK)
			TW_TRY(take_note(loader, &note, chunks));
	return NULL;
}

static struct tw_error *add_flow(struct loader *loader, const struct tw_chunk *chunk)
{
	struct tw_recording *recording = loader->recording;
	if (chunk->subject >= loader->threads.count ||
	    !loader->threads.items[chunk->subject].anchors.count)
		return NULL;
	struct thread *thread = &loader->threads.items[chunk->subject];
	struct tw_stream *stream =
		thread->stream ? &recording->streams.items[thread->stream - 1] : NULL;
	if (!stream || chunk->offset != stream->origin + stream->info.size_bytes) {
		struct tw_stream next = {
			.info = { 0, TW_UNKNOWN, recording->threads.items[chunk->subject].tid },
			.switches = stream ? stream->switches
					   : tw_arena_copy(&recording->arena, thread->anchors.items,
							   thread->anchors.count *
								   sizeof(struct tw_switch)),
			.switch_count = thread->anchors.count,
			.origin = chunk->offset,
			.follows_loss = chunk->offset,
			.starts_anywhere = chunk->kind == TW_CHUNK_HARDWARE_FLOW,
		};
		TW_NEED(next.switches);
		TW_TRY(tw_recording_add_stream(recording, next, &stream));
		thread->stream = recording->streams.count;
	}
	return tw_stream_add(stream, (struct tw_piece){ .size_bytes = chunk->size_bytes,
							.stored = chunk->stored,
							.compressed = true,
							.file_offset = TW_UNKNOWN });
}

static struct tw_error *add_streams(struct loader *loader)
{
	struct tw_recording *recording = loader->recording;
	TW_EACH (thread, &loader->threads)
		TW_EACH (anchor, &thread->anchors)
			TW_TRY(tw_memory_view(&recording->memory, anchor->view,
					      (uint32_t)anchor->tsc, &anchor->view));
	for (size_t i = 0; i < loader->usable_chunks; i++)
		if (tw_chunk_is_flow(loader->container.chunks.items[i].kind))
			TW_TRY(add_flow(loader, &loader->container.chunks.items[i]));
	bool is_damaged = loader->usable_chunks < loader->container.chunks.count ||
			  loader->container.has_holes;
	bool is_whole = !is_damaged && !loader->container.cut_short;
	TW_EACH (thread, &loader->threads)
		if (thread->stream)
			recording->streams.items[thread->stream - 1].truncated =
				thread->is_cut_short || !is_whole;
	if (is_whole)
		return NULL;
	const char *cause = is_damaged ? "damaged" : "cut short";
	if (!recording->streams.count)
		return tw_error_new(TW_ERR_FORMAT,
				    "the recording is %s before its first instruction", cause);
	return tw_recording_warn(recording, "the recording is %s; its later part is missing",
				 cause);
}

// The perf.data then takes the place of the file.
static struct tw_error *unpack_perf(const struct loader *loader)
{
	struct tw_recording *recording = loader->recording;
	TW_AUTO_CLOSE int copy = memfd_create("perf.data", MFD_CLOEXEC);
	TW_AUTO_BUFFER struct tw_buffer bytes = { 0 };
	uint64_t size = 0;
	char path[32];
	TW_EACH (chunk, &loader->container.chunks) {
		if (chunk->kind != TW_CHUNK_PERF || chunk->offset != size)
			continue;
		bytes.size = 0;
		TW_TRY(tw_chunk_unpack(chunk, &bytes));
		TW_TRY(tw_write_all(copy, bytes.data, bytes.size, "a copy of its perf.data"));
		size += bytes.size;
	}
	snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
	recording->package = recording->file;
	recording->file = (struct tw_file){ 0 };
	TW_TRY(tw_file_init(&recording->file, path));
	recording->file.identity = recording->package.identity;
	return NULL;
}

static struct tw_error *load_perf(const struct loader *loader,
				  const struct tw_open_options *options)
{
	TW_TRY(unpack_perf(loader));
	TW_TRY(tw_source_perf.load(loader->recording, options));
	TW_EACH (sought, &loader->recording->memory.images.all)
		TW_EACH (packed, &loader->images) {
			if ((*sought)->origin != TW_IMAGE_SOUGHT ||
			    strcmp((*sought)->name, (*packed)->name) != 0)
				continue;
			(*sought)->origin = TW_IMAGE_EMBEDDED;
			(*sought)->unpack = (*packed)->unpack;
			(*sought)->unpack_context = (*packed)->unpack_context;
		}
	return NULL;
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)options;
	return tw_is_container(file);
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	TW_CLEANUP(deinit_loader)
	struct loader loader = {
		.recording = recording,
		.first_space = (uint32_t)recording->memory.spaces.count,
		.first_mapping = (uint32_t)recording->memory.mappings.count,
	};
	TW_TRY(tw_container_read(&loader.container, recording->file.bytes));
	if (has_kind(&loader.container, TW_CHUNK_LAUNCH))
		return tw_recording_add_launches(recording, options);
	TW_TRY(read_notes(&loader));
	if (has_kind(&loader.container, TW_CHUNK_PERF))
		return load_perf(&loader, options);
	recording->config.is_from_software = !has_kind(&loader.container, TW_CHUNK_HARDWARE_FLOW);
	if (loader.dump) {
		TW_TRY(tw_areas_sort(&loader.dump->areas));
		TW_TRY(tw_dumped_adopt(recording, TW_TAKE(loader.dump), options));
	}
	if (has_kind(&loader.container, TW_CHUNK_ARM_FLOW))
		tw_recording_set_arm(recording, loader.arm_kind ? loader.arm_kind : "qemu");
	TW_TRY(tw_recording_seal(recording));
	return add_streams(&loader);
}

const struct tw_source tw_source_tw = {
	.name = "tw", .names_images = true, .detect = detect, .load = load
};
