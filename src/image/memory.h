// Address spaces that change over time.
//
// Mappings are added in the order they were made, and each has its number in that order. Most
// take addresses that held nothing before, and those count as having been there all along. Only
// one that replaces other code starts a new *view*, so a typical process has a single view.
#ifndef TW_IMAGE_MEMORY_H
#define TW_IMAGE_MEMORY_H

#include "image/image.h"

// Spaces that every view sees: what the user placed, above all else, and the kernel, below.
#define TW_SPACE_USER_GIVEN 0
#define TW_SPACE_KERNEL 1
#define TW_NO_SPACE UINT32_MAX

// Holds only what the user placed. A guest's code is looked up here, never in the host's spaces.
#define TW_VIEW_BARE 0

struct tw_generated_line {
	// From the start of its mapping.
	uint64_t address;
	const char *file;
	uint32_t line;
};

struct tw_mapping {
	uint64_t start, end;
	// Of `start`, within the image.
	uint64_t offset;
	struct tw_image *image;
	// If set, the code itself, in place of the image's.
	const uint8_t *bytes;
	// For generated code: the function that it is, and its lines in order of address.
	const char *symbol;
	const struct tw_generated_line *lines;
	size_t line_count;
	// The rest is filled in here.
	uint32_t space, order;
	bool replaces;
};

struct tw_space_entry {
	uint64_t start;
	struct tw_mapping *mapping;
	// The rest is of this entry's subtree of the implicit interval tree. The highest end.
	uint64_t reach;
	// A hash of the image and its place, if all have the same; or else 0.
	uint64_t kin;
	// The lowest and highest numbers, and whether each mapping replaces another.
	uint32_t oldest, newest;
	bool all_replace;
};

struct tw_space {
	TW_VEC(struct tw_space_entry) entries;
	// The numbers of the mappings that replace others, ascending.
	TW_VEC(uint64_t) changes;
	// A forked space sees what its parent had mapped up to that number.
	uint32_t parent, inherited;
	// How many forks lie between it and an empty space.
	uint32_t generation;
	// Its page table in the dump, or 0.
	uint64_t root;
};

struct tw_view {
	uint32_t space, order;
};

// Built by one thread, then sealed, then given views; after that any thread may read it.
struct tw_memory {
	struct tw_images images;
	struct tw_arena arena;
	TW_VEC(struct tw_mapping *) mappings;
	TW_VEC(struct tw_space) spaces;
	TW_VEC(struct tw_view) views;
	struct tw_map view_numbers;
	// Stands for all of the dump that is no module.
	const struct tw_mapping *dumped;
};

// The part of a mapping around some address that nothing newer hides.
struct tw_extent {
	const struct tw_mapping *mapping;
	uint64_t start, end;
	// If this has data, the dump supplies the code.
	struct tw_area dumped;
};

// Of the options, it takes the folders in which images are sought. They may be NULL.
struct tw_error *tw_memory_init(struct tw_memory *memory, const struct tw_open_options *options,
				const char *trace_path);
void tw_memory_deinit(struct tw_memory *memory);

// `parent` is TW_NO_SPACE for an empty space.
struct tw_error *tw_memory_add_space(struct tw_memory *memory, uint32_t parent, uint32_t *out);
// The first mapping is number 1. An empty one takes a number but is never seen.
struct tw_error *tw_memory_map(struct tw_memory *memory, uint32_t space, struct tw_mapping mapping);
// Maps an opened image so that its lowest page lies at `address`; TW_UNKNOWN for where it was
// linked.
struct tw_error *tw_memory_place(struct tw_memory *memory, uint32_t space, struct tw_image *image,
				 uint64_t address);
// Takes over the dump, and maps it and its modules in the kernel's space. What it has is the code
// of all that is mapped there.
struct tw_error *tw_memory_attach(struct tw_memory *memory, struct tw_dump *dump);
struct tw_error *tw_memory_seal(struct tw_memory *memory);

// The view of `space` once the first `order` mappings had been made.
struct tw_error *tw_memory_view(struct tw_memory *memory, uint32_t space, uint32_t order,
				uint32_t *out);

// False if nothing is mapped at `address`.
bool tw_memory_find(const struct tw_memory *memory, uint32_t view, uint64_t address,
		    struct tw_extent *out);

// The mapping that the recording has at `address`, whatever the user placed over it; or NULL.
const struct tw_mapping *tw_memory_find_recorded(const struct tw_memory *memory, uint32_t view,
						 uint64_t address);

// The code of an extent, from its start. Shorter than the extent where the image falls short.
struct tw_error *tw_memory_code(struct tw_memory *memory, const struct tw_extent *extent,
				struct tw_bytes *out);

// Copies up to `*size` bytes, across mappings, and sets `*size` to the number that there were.
struct tw_error *tw_memory_read(struct tw_memory *memory, uint32_t view, uint64_t address,
				uint8_t *bytes, size_t *size);

#endif
