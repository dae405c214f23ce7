#include "flow/footprint.h"

#define GROWTH_BLOCKS 1024

bool tw_footprint_grow(struct tw_footprint *footprint, uint32_t block)
{
	footprint->failed |= !TW_EXTEND(&footprint->marks, (size_t)block + GROWTH_BLOCKS);
	return block < footprint->marks.count;
}
