#include "flow/footprint.h"

#define GROWTH_BLOCKS 1024

bool tw_footprint_grow(struct tw_footprint *footprint, uint32_t block)
{
	size_t more = block + GROWTH_BLOCKS - footprint->marks.count;
	if (!TW_RESERVE(&footprint->marks, more)) {
		footprint->failed = true;
		return false;
	}
	memset(footprint->marks.items + footprint->marks.count, 0, more * sizeof(uint32_t));
	footprint->marks.count += more;
	return true;
}
