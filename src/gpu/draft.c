#include "gpu/draft.h"

enum key {
	BY_ADDRESS,
	BY_BYTES
};

static struct tw_gpu_draft_page *find(const struct tw_gpu_draft *draft, uint64_t key, enum key kind)
{
	uint32_t number = tw_map_get(&draft->numbers, key, kind);
	return number ? draft->pages.items[number - 1] : NULL;
}

static struct tw_error *add(struct tw_gpu_draft *draft, uint8_t *bytes,
			    struct tw_gpu_draft_page **out)
{
	if ((*out = find(draft, (uintptr_t)bytes, BY_BYTES)))
		return NULL;
	TW_NEED(*out = tw_arena_alloc(&draft->arena, sizeof **out));
	(*out)->original = bytes;
	TW_TRY(TW_PUSH(&draft->pages, *out));
	return tw_map_set(&draft->numbers, (uintptr_t)bytes, BY_BYTES,
			  (uint32_t)draft->pages.count);
}

static struct tw_error *find_page(struct tw_gpu_memory *view, uint64_t number, bool writes,
				  struct tw_gpu_recent_page *out)
{
	struct tw_gpu_draft *draft = (struct tw_gpu_draft *)view;
	struct tw_gpu_draft_page *page = find(draft, number, BY_ADDRESS);
	if (!page) {
		uint8_t *bytes = NULL;
		pthread_mutex_lock(draft->lock);
		struct tw_error *error =
			tw_gpu_locate(draft->memory, number * TW_PAGE_BYTES, 1, false, &bytes);
		pthread_mutex_unlock(draft->lock);
		TW_TRY(error);
		TW_TRY(add(draft, bytes, &page));
		TW_TRY(tw_map_set(&draft->numbers, number, BY_ADDRESS,
				  tw_map_get(&draft->numbers, (uintptr_t)bytes, BY_BYTES)));
	}
	if (writes && !page->copy) {
		TW_NEED(page->copy = malloc(2 * TW_PAGE_BYTES));
		memcpy(page->copy, page->original, TW_PAGE_BYTES);
		memset(page->copy + TW_PAGE_BYTES, 0, TW_PAGE_BYTES);
	}
	*out = (struct tw_gpu_recent_page){ number + 1, .draft = page };
	return NULL;
}

void tw_gpu_draft_init(struct tw_gpu_draft *draft, struct tw_gpu_memory *memory,
		       pthread_mutex_t *lock)
{
	draft->view.find_page = find_page;
	draft->memory = memory;
	draft->lock = lock;
}

void tw_gpu_draft_deinit(struct tw_gpu_draft *draft)
{
	TW_EACH (page, &draft->pages)
		free((*page)->copy);
	free(draft->pages.items);
	tw_map_deinit(&draft->numbers);
	tw_arena_deinit(&draft->arena);
}

bool tw_gpu_draft_missed(const struct tw_gpu_draft *later, const struct tw_gpu_draft *earlier)
{
	TW_EACH (page, &later->pages) {
		const struct tw_gpu_draft_page *same =
			find(earlier, (uintptr_t)(*page)->original, BY_BYTES);
		if (same && (same->lines_written & (*page)->lines_read))
			return true;
	}
	return false;
}

static void blend_line(uint8_t *restrict to, const uint8_t *restrict from)
{
	const uint8_t *marks = from + TW_PAGE_BYTES;
	for (size_t i = 0; i < TW_GPU_LINE_BYTES; i++)
		to[i] = (uint8_t)((to[i] & ~marks[i]) | (from[i] & marks[i]));
}

struct tw_error *tw_gpu_draft_keep(const struct tw_gpu_draft *draft, struct tw_gpu_draft *all)
{
	TW_EACH (item, &draft->pages) {
		struct tw_gpu_draft_page *page = *item, *noted;
		if (!page->lines_written)
			continue;
		TW_TRY(add(all, page->original, &noted));
		noted->lines_written |= page->lines_written;
		for (uint64_t lines = page->lines_written; lines; lines &= lines - 1) {
			size_t offset = (size_t)__builtin_ctzll(lines) * TW_GPU_LINE_BYTES;
			blend_line(page->original + offset, page->copy + offset);
		}
	}
	return NULL;
}
