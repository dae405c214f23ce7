#include "base/vec.h"

bool tw_vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t wanted = TW_MAX(needed, *capacity + *capacity / 2 + 8);
	void *old;
	memcpy(&old, items, sizeof old);
	void *grown = reallocarray(old, wanted, item_size);
	if (!grown)
		return false;
	memcpy(items, &grown, sizeof grown);
	*capacity = wanted;
	return true;
}

bool tw_vec_extend(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
	char *bytes;
	if (wanted > *capacity && !tw_vec_grow(items, capacity, wanted, item_size))
		return false;
	memcpy(&bytes, items, sizeof bytes);
	memset(bytes + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return true;
}

size_t tw_rank(const void *items, size_t count, size_t item_size, size_t field_offset, uint64_t key)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (tw_load((const char *)items + middle * item_size + field_offset, 8) <= key)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static int compare_fields(const void *a, const void *b, void *offset)
{
	size_t at = *(size_t *)offset;
	return TW_COMPARE(tw_load((const uint8_t *)a + at, 8), tw_load((const uint8_t *)b + at, 8));
}

void tw_sort_by(void *items, size_t count, size_t item_size, size_t field_offset)
{
	if (count)
		qsort_r(items, count, item_size, compare_fields, &field_offset);
}
