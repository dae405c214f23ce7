// An entry is keyed by the trace and by all that steers its decoding. Images are found only when
// needed, so the entry lists those that were, and each must still be the same file, or still
// missing.
#include "base/cache.h"
#include "trace/index.h"

// Raise this with any change to what the decoder makes of a trace, or to the layout below.
#define INDEX_REVISION 2

static uint64_t mix(uint64_t key, uint64_t value)
{
	return tw_hash(key, &value, sizeof value);
}

static uint64_t key_of(const struct tw_recording *recording)
{
	const struct tw_pt_config *config = &recording->config;
	const struct tw_memory *memory = &recording->memory;
	uint64_t key = mix(tw_hash(INDEX_REVISION, TW_VERSION, sizeof TW_VERSION),
			   recording->file.identity);
	key = mix(mix(tw_hash(key, &config->clock, sizeof config->clock), config->errata),
		  config->first_mode);
	for (size_t i = 0; i < config->filter_count; i++)
		key = mix(mix(mix(key, config->filters[i].first), config->filters[i].last),
			  config->filters[i].stops);
	TW_EACH (image, &memory->images.all)
		if ((*image)->origin == TW_IMAGE_OPENED)
			key = mix(key, (*image)->file.identity);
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

static uint64_t identity_of(const struct tw_image *image)
{
	// The running kernel's vdso has no file.
	return tw_hash(image->file.identity, image->elf.build_id.bytes, image->elf.build_id.size);
}

static bool are_images_unchanged(struct tw_images *images, struct tw_reader in)
{
	while (tw_reader_left(&in)) {
		uint32_t number = tw_reader_u32(&in);
		tw_reader_u32(&in);
		uint64_t identity = tw_reader_u64(&in);
		if (in.overrun || number >= images->all.count)
			return false;
		struct tw_image *image = images->all.items[number];
		if (image->origin == TW_IMAGE_SOUGHT &&
		    (!tw_succeeded(tw_image_load(images, image)) || identity_of(image) != identity))
			return false;
	}
	return true;
}

static void mark_images(struct tw_images *images, struct tw_reader in)
{
	while (tw_reader_left(&in)) {
		struct tw_image *image = images->all.items[tw_reader_u32(&in)];
		image->findings = tw_reader_u32(&in);
		tw_reader_u64(&in);
	}
}

static bool fits(const struct tw_index *index, const struct tw_recording *recording)
{
	TW_EACH (slice, &index->slices)
		if (slice->stream >= recording->streams.count ||
		    slice->thread >= recording->threads.count || slice->start > slice->end ||
		    slice->end > recording->streams.items[slice->stream].info.size_bytes ||
		    tw_add_clamped(slice->first_transfer, slice->transfer_count) >
			    index->journal.count)
			return false;
	TW_EACH (transfer, &index->journal)
		if (transfer->view >= recording->memory.views.count)
			return false;
	return index->slices.count && tw_code_filter_is_sound(&index->filter);
}

// An array is stored as it lies in memory, after its size.
#define READ_ARRAY(in, vec)                                                                        \
	read_array(in, &(vec)->items, &(vec)->count, &(vec)->capacity, sizeof *(vec)->items)
#define WRITE_ARRAY(out, vec) write_array(out, (vec)->items, (vec)->count * sizeof *(vec)->items)

static bool read_array(struct tw_reader *in, void *items, size_t *count, size_t *capacity,
		       size_t item_size)
{
	struct tw_reader part = tw_reader_part(in, tw_reader_u64(in));
	size_t stored = tw_reader_left(&part) / item_size;
	if (in->overrun || (stored && !tw_vec_grow(items, capacity, stored, item_size)))
		return false;
	if (stored)
		memcpy(*(void **)items, part.at, stored * item_size);
	*count = stored;
	return true;
}

static void write_array(struct tw_buffer *out, const void *items, size_t size_bytes)
{
	tw_buffer_number(out, size_bytes, 8);
	tw_buffer_add(out, items, size_bytes);
}

bool tw_index_load(struct tw_index *index, struct tw_recording *recording, struct tw_graph *graph)
{
	TW_AUTO_FILE struct tw_file file = { 0 };
	struct tw_bytes contents;
	if (!recording->file.identity || !tw_cache_load(key_of(recording), &file, &contents))
		return false;
	struct tw_reader in = tw_reader_of(contents);
	uint64_t timing = tw_reader_u64(&in), unmapped = tw_reader_u64(&in);
	if (!READ_ARRAY(&in, &index->slices) || !READ_ARRAY(&in, &index->journal) ||
	    !READ_ARRAY(&in, &index->filter.pieces) || !READ_ARRAY(&in, &index->filter.prints) ||
	    !READ_ARRAY(&in, &index->filter.sheets) || !fits(index, recording) ||
	    !are_images_unchanged(&recording->memory.images, in)) {
		tw_index_deinit(index);
		return false;
	}
	index->timing = (uint32_t)timing;
	graph->lowest_unmapped = unmapped;
	mark_images(&recording->memory.images, in);
	return true;
}

void tw_index_store(const struct tw_index *index, const struct tw_recording *recording,
		    const struct tw_graph *graph)
{
	if (!recording->file.identity || !index->slices.count)
		return;
	TW_AUTO_BUFFER struct tw_buffer out = { 0 };
	tw_buffer_number(&out, index->timing, 8);
	tw_buffer_number(&out, graph->lowest_unmapped, 8);
	WRITE_ARRAY(&out, &index->slices);
	WRITE_ARRAY(&out, &index->journal);
	WRITE_ARRAY(&out, &index->filter.pieces);
	WRITE_ARRAY(&out, &index->filter.prints);
	WRITE_ARRAY(&out, &index->filter.sheets);
	TW_EACH (each, &recording->memory.images.all) {
		const struct tw_image *image = *each;
		if (!image->loaded && !image->findings)
			continue;
		tw_buffer_number(&out, image->index, 4);
		tw_buffer_number(&out, image->findings, 4);
		tw_buffer_number(&out, identity_of(image), 8);
	}
	if (!out.failed)
		tw_cache_store(key_of(recording), tw_buffer_bytes(&out));
}
