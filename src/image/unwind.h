// What an ELF image's exception tables say: where functions lie, and where exceptions land. Even a
// stripped image has them.
#ifndef TW_IMAGE_UNWIND_H
#define TW_IMAGE_UNWIND_H

#include "image/image.h"

struct tw_unwind_entry {
	uint64_t start, end;
	// The address of its table of call sites, or 0.
	uint64_t call_sites;
};

// In order of address.
typedef TW_VEC(struct tw_unwind_entry) tw_unwind_table;

// An image without such tables, or with damaged ones, gives what could be read.
struct tw_error *tw_unwind_read(const struct tw_image *image, tw_unwind_table *table);

// May be NULL.
const struct tw_unwind_entry *tw_unwind_find(const tw_unwind_table *table, uint64_t address);

// Where an exception that passes through the instruction at `address` lands, or 0.
uint64_t tw_unwind_landing(const struct tw_image *image, const struct tw_unwind_entry *entry,
			   uint64_t address);

#endif
