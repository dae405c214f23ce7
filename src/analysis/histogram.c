#include "analysis/histogram.h"

#include "base/arena.h"

#define LEAST_CAPACITY 1024
#define MOST_CAPACITY ((size_t)1 << 17)
// How many samples ahead the table is prefetched.
#define LEAD 16

struct tw_error *tw_histogram_init(struct tw_histogram *histogram, uint64_t sample_count)
{
	histogram->capacity = LEAST_CAPACITY;
	while (histogram->capacity < MOST_CAPACITY && histogram->capacity < sample_count)
		histogram->capacity *= 2;
	TW_NEED(histogram->bins = tw_pages_alloc(histogram->capacity * sizeof *histogram->bins));
	TW_NEED(TW_RESERVE(&histogram->used, histogram->capacity / 2));
	return NULL;
}

static inline size_t home_of(const struct tw_bin *sample, size_t mask)
{
	return (sample->address + ((uint64_t)sample->view << 32) +
		((uint64_t)sample->event << 24)) *
			       0x9e3779b97f4a7c15 >>
		       47 &
	       mask;
}

void tw_histogram_add(struct tw_histogram *histogram, const struct tw_bin *samples, size_t count)
{
	struct tw_bin *const bins = histogram->bins;
	const size_t mask = histogram->capacity - 1;
	for (size_t i = 0; i < TW_MIN(count, LEAD); i++)
		__builtin_prefetch(&bins[home_of(&samples[i], mask)]);
	for (const struct tw_bin *sample = samples; sample < samples + count; sample++) {
		if (samples + count - sample > LEAD)
			__builtin_prefetch(&bins[home_of(sample + LEAD, mask)]);
		for (size_t at = home_of(sample, mask);; at = (at + 1) & mask) {
			struct tw_bin *bin = &bins[at];
			if (TW_UNLIKELY(!bin->cost.count)) {
				*bin = *sample;
				histogram->used.items[histogram->used.count++] = bin;
				break;
			}
			if (TW_LIKELY(bin->address == sample->address &&
				      bin->view == sample->view && bin->event == sample->event)) {
				bin->cost.count += sample->cost.count;
				bin->cost.weight += sample->cost.weight;
				break;
			}
		}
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
