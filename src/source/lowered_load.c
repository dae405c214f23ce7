#include "source/lowered.h"

// Real ones are smaller by far.
#define MAX_PIECE_BYTES (64 * TW_MIB)
#define MAX_TRACKS (1u << 20)

struct loader {
	struct tw_recording *recording;
	// Spaces and orders, and in the end each one's number in `order`.
	TW_VEC(struct tw_view) views;
	// By track: one more than the index of its stream, or 0.
	TW_VEC(size_t) streams;
	// For code that the notes hold. The user's images are the first `given` mappings.
	uint32_t space;
	size_t given;
	struct tw_image *own_image;
	uint64_t first_misfit;
	const struct tw_image *misfit;
};

static void deinit_loader(struct loader *loader)
{
	free(loader->views.items);
	free(loader->streams.items);
}

static struct tw_error *damaged(void)
{
	return tw_error_new(TW_ERR_FORMAT, "its cached form is damaged; pass --no-cache");
}

static struct tw_error *need_space(struct loader *loader)
{
	return loader->space ? NULL
			     : tw_memory_add_space(&loader->recording->memory, TW_NO_SPACE,
						   &loader->space);
}

// The user's image names the code, and supplies it too if they agree and nothing has changed it.
static struct tw_error *add_code(struct loader *loader, uint64_t address, struct tw_bytes code)
{
	struct tw_memory *memory = &loader->recording->memory;
	struct tw_mapping mapping = { address, tw_add_clamped(address, code.size),
				      .offset = address, .bytes = code.data };
	TW_TRY(need_space(loader));
	for (size_t i = 0; i < loader->given; i++) {
		const struct tw_mapping *given = memory->mappings.items[i];
		if (address < given->start || address >= given->end)
			continue;
		mapping.image = given->image;
		mapping.offset = given->offset + (address - given->start);
	}
	if (mapping.image && loader->views.count == 1) {
		struct tw_reader filed =
			tw_reader_at(mapping.image->bytes, mapping.offset, code.size);
		if (!filed.overrun && !memcmp(filed.at, code.data, code.size))
			return NULL;
		loader->first_misfit = loader->misfit ? loader->first_misfit : address;
		loader->misfit = loader->misfit ? loader->misfit : mapping.image;
	}
	if (!mapping.image && !loader->own_image)
		TW_TRY(tw_images_add(&memory->images, "[trace]", TW_IMAGE_EMBEDDED,
				     &loader->own_image));
	mapping.image = mapping.image ? mapping.image : loader->own_image;
	return tw_memory_map(memory, loader->space, mapping);
}

static struct tw_error *add_view(struct loader *loader, const uint64_t *numbers)
{
	const struct tw_memory *memory = &loader->recording->memory;
	if (numbers[0] != TW_UNKNOWN)
		return numbers[0] < memory->spaces.count
			       ? TW_PUSH(&loader->views, (struct tw_view){ (uint32_t)numbers[0],
									   (uint32_t)numbers[1] })
			       : damaged();
	TW_TRY(need_space(loader));
	return TW_PUSH(&loader->views,
		       (struct tw_view){ loader->space, (uint32_t)memory->mappings.count });
}

static struct tw_error *find_stream(struct loader *loader, uint64_t track, struct tw_stream **out)
{
	struct tw_recording *recording = loader->recording;
	if (track >= MAX_TRACKS)
		return damaged();
	TW_NEED(TW_EXTEND(&loader->streams, track + 1));
	if (!loader->streams.items[track]) {
		TW_TRY(tw_recording_add_stream(
			recording, (struct tw_stream){ .switches_have_times = true }, out));
		loader->streams.items[track] = recording->streams.count;
	}
	*out = &recording->streams.items[loader->streams.items[track] - 1];
	return NULL;
}

static struct tw_error *add_to_track(struct loader *loader, const struct tw_note *note)
{
	struct tw_stream *stream;
	TW_TRY(find_stream(loader, note->numbers[0], &stream));
	if (note->type == (enum tw_note_type)TW_LOWERED_FLOW)
		return note->numbers[1] > MAX_PIECE_BYTES
			       ? damaged()
			       : tw_stream_add(stream,
					       (struct tw_piece){ 0, note->numbers[1], note->bytes,
								  true, TW_UNKNOWN });
	stream->info.cpu = note->numbers[1];
	stream->info.tid = note->numbers[2];
	stream->switch_count = note->bytes.size / sizeof *stream->switches;
	TW_NEED(stream->switches = tw_arena_copy(&loader->recording->arena, note->bytes.data,
						 note->bytes.size));
	return NULL;
}

static struct tw_error *take_note(struct loader *loader, const struct tw_note *note)
{
	struct tw_recording *recording = loader->recording;
	const uint64_t *numbers = note->numbers;
	const char *text = *note->text ? note->text : NULL;
	switch ((enum tw_lowered_note)note->type) {
	case TW_LOWERED_CLOCK:
		recording->scale =
			(struct tw_time_scale){ numbers[0], numbers[1], numbers[2], numbers[3] };
		recording->timing_advice = text;
		return NULL;
	case TW_LOWERED_WARNING:
		return TW_PUSH(&recording->warnings, note->text);
	case TW_LOWERED_THREAD:
		return tw_recording_list_thread(
			recording, (struct tw_recorded_thread){ numbers[0], numbers[1], text });
	case TW_LOWERED_CODE:
		return add_code(loader, numbers[0], note->bytes);
	case TW_LOWERED_VIEW:
		return add_view(loader, numbers);
	case TW_LOWERED_FLOW:
	case TW_LOWERED_TRACK:
		return add_to_track(loader, note);
	case TW_LOWERED_FINDINGS:
		return NULL;
	default:
		return tw_value_log_take(&recording->values, note, recording->threads.count);
	}
}

static struct tw_error *settle_views(struct loader *loader)
{
	struct tw_recording *recording = loader->recording;
	for (size_t i = TW_VIEW_BARE + 1; i < loader->views.count; i++) {
		struct tw_view *view = &loader->views.items[i];
		TW_TRY(tw_memory_view(&recording->memory, view->space, view->order, &view->order));
	}
	TW_EACH (stream, &recording->streams) {
		struct tw_switch *switches = (struct tw_switch *)stream->switches;
		if (!stream->switch_count)
			return damaged();
		for (size_t i = 0; i < stream->switch_count; i++) {
			if (switches[i].view >= loader->views.count ||
			    switches[i].thread >= recording->threads.count)
				return damaged();
			switches[i].view = loader->views.items[switches[i].view].order;
		}
	}
	return NULL;
}

struct tw_error *tw_lowered_load(struct tw_recording *recording, struct tw_bytes notes)
{
	TW_CLEANUP(deinit_loader)
	struct loader loader = { recording, .given = recording->memory.mappings.count };
	struct tw_note note;
	TW_TRY(TW_PUSH(&loader.views, (struct tw_view){ TW_NO_SPACE, TW_VIEW_BARE }));
	for (struct tw_reader in = tw_reader_of(notes); tw_note_read(&in, &note);)
		TW_TRY(take_note(&loader, &note));
	if (loader.space)
		TW_TRY(tw_recording_seal(recording));
	if (loader.misfit)
		TW_TRY(tw_recording_warn(
			recording,
			"%s: the trace has other code than this file, as near 0x%" PRIx64
			", so names and lines may be wrong; pass --image FILE[@ADDR] with "
			"the file that ran",
			loader.misfit->name, loader.first_misfit));
	return settle_views(&loader);
}
