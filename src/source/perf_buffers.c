#include "flow/sync.h"
#include "source/perf.h"

// An AUXTRACE record is padded with zeros to a multiple of eight bytes.
#define MAX_PADDING_BYTES 7

struct tw_perf_buffer *tw_perf_find_buffer(const struct tw_perf_source *source, uint64_t cpu,
					   uint64_t tid)
{
	uint32_t number = tw_map_get(&source->buffer_numbers, cpu, 0);
	if (!number)
		number = tw_map_get(&source->buffer_numbers, tid, 1);
	return number ? &source->buffers.items[number - 1] : NULL;
}

struct tw_error *tw_perf_add_chunk(struct tw_perf_source *source, uint64_t cpu, uint64_t tid,
				   struct tw_perf_chunk chunk)
{
	bool of_thread = cpu == TW_UNKNOWN;
	uint32_t number = tw_map_get(&source->buffer_numbers, of_thread ? tid : cpu, of_thread);
	if (!number) {
		TW_TRY(TW_PUSH(&source->buffers,
			       (struct tw_perf_buffer){ .cpu = cpu, .tid = tid }));
		number = (uint32_t)source->buffers.count;
		TW_TRY(tw_map_set(&source->buffer_numbers, of_thread ? tid : cpu, of_thread,
				  number));
	}
	return TW_PUSH(&source->buffers.items[number - 1].chunks, chunk);
}

static size_t possible_padding(struct tw_bytes bytes)
{
	size_t count = 0;
	while (count < MAX_PADDING_BYTES && count < bytes.size &&
	       !bytes.data[bytes.size - 1 - count])
		count++;
	return count;
}

// A packet can span two records, so padding between them must go. Only the next offset shows it.
static void trim_padding(struct tw_perf_chunk *older, const struct tw_perf_chunk *newer)
{
	uint64_t excess = older->offset + older->bytes.size - newer->offset;
	if (excess <= possible_padding(older->bytes))
		older->bytes.size -= excess;
}

// A snapshot continues the one before if its first sync point and all after it end that one too.
static void trim_overlap(struct tw_perf_chunk *older, struct tw_bytes whole_older,
			 struct tw_perf_chunk *newer)
{
	struct tw_bytes *bytes = &newer->bytes;
	size_t padding = TW_MIN(possible_padding(whole_older), older->bytes.size),
	       end = whole_older.size - padding;
	size_t first = tw_sync_find(*bytes, 0, bytes->size);
	for (size_t at = 0; (at = tw_sync_find(whole_older, at, end)) < end; at++) {
		size_t shared = end - at;
		if (shared <= bytes->size - first &&
		    !memcmp(whole_older.data + at, bytes->data + first, shared)) {
			older->bytes.size -= padding;
			*bytes = (struct tw_bytes){ bytes->data + first + shared,
						    bytes->size - first - shared };
			return;
		}
	}
	newer->follows_loss = true;
}

void tw_perf_trim_chunks(struct tw_perf_source *source)
{
	TW_EACH (buffer, &source->buffers) {
		struct tw_perf_chunk *chunks = buffer->chunks.items;
		struct tw_bytes older = chunks[0].bytes;
		for (size_t i = 1; i < buffer->chunks.count; i++) {
			struct tw_bytes whole = chunks[i].bytes;
			if (source->info[TW_PERF_PT_SNAPSHOT])
				trim_overlap(&chunks[i - 1], older, &chunks[i]);
			else
				trim_padding(&chunks[i - 1], &chunks[i]);
			older = whole;
		}
		uint64_t kept = 0;
		TW_EACH (chunk, &buffer->chunks)
			chunk->kept_end = kept += chunk->bytes.size;
	}
}

static struct tw_error *add_streams_of(struct tw_perf_source *source,
				       const struct tw_perf_buffer *buffer)
{
	struct tw_recording *recording = source->recording;
	struct tw_stream model = {
		.info = { 0, buffer->cpu, buffer->cpu == TW_UNKNOWN ? buffer->tid : TW_UNKNOWN },
		.switches = tw_arena_copy(&recording->arena, buffer->switches.items,
					  buffer->switches.count * sizeof(struct tw_switch)),
		.switch_count = buffer->switches.count,
		.switches_by_time = source->timed,
		.switches_have_times = source->timed,
		.starts_anywhere = source->info[TW_PERF_PT_SNAPSHOT],
	};
	TW_NEED(model.switches);
	struct tw_stream *stream;
	TW_TRY(tw_recording_add_stream(recording, model, &stream));
	model.follows_loss = true;
	size_t loss = 0;
	TW_EACH (chunk, &buffer->chunks) {
		bool is_lost = chunk->follows_loss;
		for (struct tw_bytes rest = chunk->bytes; rest.size; is_lost = false) {
			model.origin = chunk->kept_end - rest.size;
			for (; loss < buffer->losses.count &&
			       buffer->losses.items[loss] <= model.origin;
			     loss++)
				is_lost = true;
			if (is_lost)
				TW_TRY(tw_recording_add_stream(recording, model, &stream));
			size_t size = loss < buffer->losses.count
					      ? TW_MIN(rest.size,
						       buffer->losses.items[loss] - model.origin)
					      : rest.size;
			TW_TRY(tw_recording_add_bytes(recording, stream,
						      (struct tw_bytes){ rest.data, size }));
			rest = (struct tw_bytes){ rest.data + size, rest.size - size };
		}
	}
	stream->truncated = source->reader.cut_short || loss < buffer->losses.count;
	return NULL;
}

struct tw_error *tw_perf_add_streams(struct tw_perf_source *source)
{
	TW_EACH (buffer, &source->buffers)
		TW_TRY(add_streams_of(source, buffer));
	return NULL;
}
