// The values of an excerpt: what was known at its start, as if set before the first instruction,
// and then its own accesses.
#include "export/packing.h"

#include "format/value_notes.h"
#include "trace/values.h"

// The latest access to some range before the excerpt.
struct known {
	struct tw_access access;
	uint64_t order;
};

struct copier {
	struct tw_packing *packing;
	struct tw_value_reader reader;
	struct tw_value_notes notes;
	TW_VEC(struct known) known;
	struct tw_map known_numbers;
	struct tw_arena arena;
	// One more than the new numbers of threads, by their old.
	tw_words threads;
};

static void deinit_copier(struct copier *copier)
{
	tw_value_reader_deinit(&copier->reader);
	tw_value_notes_deinit(&copier->notes);
	free(copier->known.items);
	free(copier->threads.items);
	tw_map_deinit(&copier->known_numbers);
	tw_arena_deinit(&copier->arena);
}

static uint32_t thread_number(const struct copier *copier, uint32_t old)
{
	return old < copier->threads.count ? copier->threads.items[old] : 0;
}

// What a thread that is left out did to memory is kept, as no instruction's doing.
static void put(struct copier *copier, struct tw_access access, uint64_t skipped)
{
	uint32_t number = thread_number(copier, access.thread);
	if (!number && access.kind < TW_ACCESS_READ)
		return;
	access.position = number ? TW_MAX(access.position, skipped) - skipped : 0;
	access.thread = number ? number - 1 : UINT16_MAX;
	tw_value_notes_add(&copier->notes, &access, &copier->packing->log.notes);
}

static struct tw_error *remember(struct copier *copier, struct tw_access access, uint64_t order)
{
	uint32_t key = (uint32_t)access.size_bytes << 2 | !access.bytes << 1 |
		       (access.kind == TW_ACCESS_REGISTER);
	uint32_t number = tw_map_get(&copier->known_numbers, access.address, key);
	if (access.kind == TW_ACCESS_STEP || (access.kind == TW_ACCESS_READ && !access.bytes))
		return NULL;
	if (!number) {
		struct known made = { .access.bytes =
					      tw_arena_alloc(&copier->arena, access.size_bytes) };
		TW_NEED(made.access.bytes);
		TW_TRY(TW_PUSH(&copier->known, made));
		TW_TRY(tw_map_set(&copier->known_numbers, access.address, key,
				  number = (uint32_t)copier->known.count));
	}
	struct known *known = &copier->known.items[number - 1];
	if (access.bytes)
		access.bytes =
			memcpy((uint8_t *)known->access.bytes, access.bytes, access.size_bytes);
	*known = (struct known){ access, order };
	return NULL;
}

static struct tw_error *copy(struct copier *copier, struct tw_moment start, struct tw_moment end,
			     uint64_t skipped)
{
	const struct tw_value_log *log = copier->reader.log;
	struct tw_unpacked_values *chunk = copier->reader.recent;
	uint64_t order = 0;
	chunk->chunk = 0;
	for (size_t number = 0; number < log->chunks.count && number <= end.chunk; number++) {
		TW_TRY(tw_value_chunk_unpack(&log->chunks.items[number], &chunk->bytes,
					     &chunk->accesses));
		for (struct tw_moment now = { number, 0 };
		     now.index < chunk->accesses.count && tw_moments_compare(now, end) < 0;
		     now.index++) {
			int place = tw_moments_compare(now, start);
			if (!place) {
				TW_SORT_BY(&copier->known, order);
				TW_EACH (known, &copier->known)
					put(copier, known->access, skipped);
			}
			if (place < 0)
				TW_TRY(remember(copier, chunk->accesses.items[now.index], order++));
			else
				put(copier, chunk->accesses.items[now.index], skipped);
		}
	}
	tw_value_notes_flush(&copier->notes, &copier->packing->log.notes);
	return NULL;
}

struct tw_error *tw_packing_add_values(struct tw_packing *packing)
{
	const struct tw_trace *trace = packing->job->trace;
	const struct tw_value_log *log = &trace->recording.values;
	struct tw_excerpt excerpt = packing->job->excerpt;
	TW_CLEANUP(deinit_copier) struct copier copier = { packing, .reader.log = log };
	struct tw_moment start = { 0 }, end = { SIZE_MAX, 0 };
	uint32_t count = 0;
	if (!log->registers.count)
		return NULL;
	TW_EACH (each, &log->registers)
		tw_note_write(&packing->log.notes,
			      &(struct tw_note){ TW_NOTE_REGISTER,
						 .numbers = { each->offset, each->info.size_bytes,
							      each->info.group },
						 .text = each->info.name });
	TW_NEED(TW_EXTEND(&copier.threads, trace->recording.threads.count) && copier.threads.items);
	TW_EACH (thread, &trace->index.threads)
		if (!excerpt.thread || thread == excerpt.thread)
			copier.threads.items[thread->slices.items->thread] = ++count;
	if (!excerpt.thread)
		return copy(&copier, start, end, 0);
	uint32_t thread = excerpt.thread->slices.items->thread;
	TW_TRY(tw_values_locate(&copier.reader, thread, excerpt.first, &start));
	if (excerpt.last < excerpt.thread->info.instructions)
		TW_TRY(tw_values_locate(&copier.reader, thread, excerpt.last + 1, &end));
	return copy(&copier, start, end, excerpt.first - 1);
}
