#include "gpu/check/shadow.h"

#define WORD_SHIFT 2

static size_t layer_bytes(unsigned shift)
{
	return (TW_PAGE_BYTES >> shift) * sizeof(struct tw_gpu_stamp);
}

struct tw_error *tw_gpu_shadow_find(struct tw_gpu_shadow *shadow, uint64_t number, bool is_shared,
				    struct tw_gpu_shadow_page **out)
{
	uint32_t found = tw_map_get(&shadow->numbers, number, is_shared);
	if (!found) {
		TW_NEED(TW_RESERVE(&shadow->pages, 1));
		TW_NEED(*out = malloc(sizeof **out));
		**out = (struct tw_gpu_shadow_page){ number, is_shared, .shift = WORD_SHIFT };
		shadow->pages.items[shadow->pages.count++] = *out;
		found = (uint32_t)shadow->pages.count;
		TW_TRY(tw_map_set(&shadow->numbers, number, is_shared, found));
	}
	*out = shadow->pages.items[found - 1];
	shadow->recent[(number ^ -(uint64_t)is_shared) % TW_GPU_RECENT_SHADOWS] = *out;
	return NULL;
}

struct tw_error *tw_gpu_shadow_add_layer(struct tw_gpu_shadow *shadow, unsigned shift,
					 struct tw_gpu_stamp **out)
{
	bool is_allowed = shadow->size_bytes + layer_bytes(shift) <= shadow->most_bytes;
	if (!is_allowed || !(*out = calloc(1, layer_bytes(shift))))
		return tw_error_new(TW_ERR_NO_MEMORY,
				    "races needs more than %" PRIu64
				    " MiB to remember the launch's accesses; %s, or check a "
				    "smaller launch",
				    shadow->size_bytes / TW_MIB,
				    is_allowed ? "free some memory" : "raise its --shadow-mib");
	shadow->size_bytes += layer_bytes(shift);
	return NULL;
}

// The page is of no more use if it fails.
struct tw_error *tw_gpu_shadow_split(struct tw_gpu_shadow *shadow, struct tw_gpu_shadow_page *page,
				     unsigned shift)
{
	for (size_t i = 0; i < 2 * TW_COUNT(page->layers); i++) {
		struct tw_gpu_stamp **layer = &page->layers[i / 2][i % 2];
		TW_AUTO_FREE struct tw_gpu_stamp *coarse = TW_TAKE(*layer);
		if (!coarse)
			continue;
		TW_TRY(tw_gpu_shadow_add_layer(shadow, shift, layer));
		for (size_t at = 0; at < TW_PAGE_BYTES >> shift; at++)
			(*layer)[at] = coarse[at >> (page->shift - shift)];
		shadow->size_bytes -= layer_bytes(page->shift);
	}
	page->shift = (uint8_t)shift;
	return NULL;
}

void tw_gpu_shadow_deinit(struct tw_gpu_shadow *shadow)
{
	TW_EACH (page, &shadow->pages) {
		for (size_t i = 0; i < 2 * TW_COUNT((*page)->layers); i++)
			free((*page)->layers[i / 2][i % 2]);
		free(*page);
	}
	free(shadow->pages.items);
	tw_map_deinit(&shadow->numbers);
}
