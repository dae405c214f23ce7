// The distinct images of a profile, whatever path and load address each file knew them by.
#ifndef TW_ANALYSIS_BINARIES_H
#define TW_ANALYSIS_BINARIES_H

#include "image/names.h"
#include <tracewalk/profile.h>

#define TW_UNKNOWN_IMAGE "[unknown]"

struct tw_binary {
	const char *name;
	uint32_t index;
	struct tw_build_id id;
	// Its bytes may be missing. For a kernel module, this is the kernel's list of names.
	struct tw_image *image;
	// The last input that had anything of it.
	uint32_t last_input;
	// Belongs to procedures.c.
	struct tw_map parents;
	bool has_parents;
};

// How the values of places are counted. Each input keeps its own way, since only an image at hand
// can turn one into another.
enum tw_counting {
	TW_COUNT_FILE_OFFSETS,
	// As the image was linked; or, for memory that no file stands behind, as the code ran.
	TW_COUNT_ADDRESSES,
	// From a symbol, as in the kernel.
	TW_COUNT_FROM_ANCHOR,
};

struct tw_basis {
	struct tw_binary *binary;
	enum tw_counting counting;
	// That symbol, or "".
	const char *anchor;
	// If not 0, the address of the value 0 in a list of names; or TW_UNKNOWN if it has none.
	uint64_t origin;
};

// What an input says of an image.
struct tw_claim {
	// The kernel's may end with its anchor, which then decides the counting.
	const char *name;
	struct tw_build_id id;
	enum tw_counting counting;
	// The image as the input has it, if it does; and a list of names for it. Either may be
	// NULL.
	const struct tw_image *source;
	const char *name_list;
};

struct tw_binaries {
	// Only its images are used.
	struct tw_memory memory;
	TW_VEC(struct tw_binary *) all;
	TW_VEC(struct tw_basis) bases;
	// One more than an index: by what tells a binary apart, by claim, and by binary and
	// counting.
	struct tw_map identities, claims, basis_numbers;
	// The image that was chosen, or NULL.
	struct tw_binary *subject;
	// Belongs to procedures.c.
	TW_VEC(struct tw_profile_procedure *) procedures;
	struct tw_map procedure_numbers;
	struct tw_arena arena;
};

struct tw_error *tw_binaries_init(struct tw_binaries *binaries,
				  const struct tw_open_options *options);
void tw_binaries_deinit(struct tw_binaries *binaries);

// The basis for that claim of the input being read.
struct tw_error *tw_profile_claim(struct tw_profile *profile, const struct tw_claim *claim,
				  uint32_t *basis);

// Lets a kernel module that was loaded at `start` take its names from the kernel's list, if that is
// of the boot in which the kernel's anchor lay at `anchor`.
struct tw_error *tw_binaries_join_kernel(struct tw_binaries *binaries, uint32_t module,
					 uint64_t start, uint32_t kernel, uint64_t anchor);

// Makes tw_basis_address() work for the basis of that number.
struct tw_error *tw_binaries_prepare(struct tw_binaries *binaries, uint32_t number);

// A value as the binary's names count it, or TW_UNKNOWN.
static inline uint64_t tw_basis_address(const struct tw_basis *basis, uint64_t value)
{
	if (basis->origin)
		return basis->origin == TW_UNKNOWN ? TW_UNKNOWN : basis->origin + value;
	return basis->counting == TW_COUNT_ADDRESSES
		       ? value
		       : tw_layout_address(&basis->binary->image->layout, value);
}

// The other way.
static inline uint64_t tw_basis_value(const struct tw_basis *basis, uint64_t address)
{
	if (address == TW_UNKNOWN || basis->origin == TW_UNKNOWN)
		return TW_UNKNOWN;
	return basis->origin || basis->counting == TW_COUNT_ADDRESSES
		       ? address - basis->origin
		       : tw_layout_offset(&basis->binary->image->layout, address);
}

// Reads those parts of its names, which are then at `binary->image->names`.
static inline struct tw_error *tw_binary_read(struct tw_binaries *binaries,
					      const struct tw_binary *binary, unsigned parts)
{
	return tw_names_read(&binaries->memory, binary->image, parts);
}

static inline bool tw_binary_has_code(const struct tw_binary *binary)
{
	return binary->image->layout.is_known && !binary->image->name_list;
}

#endif
