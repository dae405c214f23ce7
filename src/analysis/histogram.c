#include "analysis/histogram.h"

#include "base/arena.h"

#define LEAST_CAPACITY 1024
#define MOST_CAPACITY ((size_t)1 << 17)

struct tw_error *tw_histogram_init(struct tw_histogram *histogram, uint64_t sample_count)
{
	histogram->capacity = LEAST_CAPACITY;
	while (histogram->capacity < MOST_CAPACITY && histogram->capacity < sample_count)
		histogram->capacity *= 2;
	TW_NEED(histogram->bins = tw_pages_alloc(histogram->capacity * sizeof *histogram->bins));
	// A page that is read first is faulted in twice.
	for (size_t i = 0; i < histogram->capacity; i += TW_PAGE_BYTES / sizeof *histogram->bins)
		histogram->bins[i].cost.count = 0;
	TW_NEED(TW_RESERVE(&histogram->used, histogram->capacity / 2));
	return NULL;
}

void tw_histogram_add(struct tw_histogram *histogram, const struct tw_sample *samples, size_t count)
{
	struct tw_bin *const bins = histogram->bins;
	const size_t mask = histogram->capacity - 1;
	uint32_t homes[TW_PERF_BATCH];
	for (size_t i = 0; i < count; i++) {
		uint64_t rest = (uint64_t)samples[i].view << 32 | (uint64_t)samples[i].event << 24;
		homes[i] =
			(uint32_t)((samples[i].address + rest) * 0x9e3779b97f4a7c15 >> 47 & mask);
		__builtin_prefetch(&bins[homes[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		const struct tw_sample sample = samples[i];
		struct tw_bin *bin = &bins[homes[i]];
		while (TW_UNLIKELY(bin->address != sample.address || bin->view != sample.view ||
				   bin->event != sample.event || !bin->cost.count)) {
			if (!bin->cost.count) {
				*bin = (struct tw_bin){
					sample.address, sample.view, sample.event, { 0 }
				};
				histogram->used.items[histogram->used.count++] = bin;
				break;
			}
			bin = &bins[(size_t)(bin - bins + 1) & mask];
		}
		bin->cost.count++;
		bin->cost.weight += sample.period;
	}
}

void tw_histogram_clear(struct tw_histogram *histogram)
{
	TW_EACH (bin, &histogram->used)
		(*bin)->cost.count = 0;
	histogram->used.count = 0;
}

void tw_histogram_deinit(struct tw_histogram *histogram)
{
	tw_pages_free(histogram->bins, histogram->capacity * sizeof *histogram->bins);
	free(histogram->used.items);
}
