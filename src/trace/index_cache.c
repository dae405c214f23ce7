// An entry is keyed by the trace and by all that steers its decoding.
#include "base/cache.h"
#include "image/findings.h"
#include "trace/index.h"

// Raise this with any change to what the decoder makes of a trace, or to the layout below.
#define INDEX_REVISION 3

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
	if (!recording->file.identity ||
	    !tw_cache_load(tw_recording_key(recording, INDEX_REVISION), &file, &contents))
		return false;
	struct tw_reader in = tw_reader_of(contents);
	uint64_t timing = tw_reader_u64(&in), unmapped = tw_reader_u64(&in);
	if (!READ_ARRAY(&in, &index->slices) || !READ_ARRAY(&in, &index->journal) ||
	    !READ_ARRAY(&in, &index->filter.pieces) || !READ_ARRAY(&in, &index->filter.prints) ||
	    !READ_ARRAY(&in, &index->filter.sheets) || !fits(index, recording) ||
	    !tw_findings_adopt(&recording->memory.images, in)) {
		tw_index_deinit(index);
		return false;
	}
	index->timing = (uint32_t)timing;
	graph->lowest_unmapped = unmapped;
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
	tw_findings_write(&recording->memory.images, &out);
	if (!out.failed)
		tw_cache_store(tw_recording_key(recording, INDEX_REVISION), tw_buffer_bytes(&out));
}
