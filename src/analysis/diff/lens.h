// How one trace's code looks to a comparison: what is left out, and the names that it has in both.
#ifndef TW_ANALYSIS_DIFF_LENS_H
#define TW_ANALYSIS_DIFF_LENS_H

#include "analysis/job.h"
#include <tracewalk/diff.h>

// 0 is for code that is compared. Otherwise it is one more than an enum tw_skip_reason, and perhaps
// the flag.
typedef uint8_t tw_veil;
#define TW_VEIL_REASON 7
// All that the function calls is left out too.
#define TW_VEIL_CALLEES 8

struct tw_lens_image {
	// The same as that of its counterpart.
	uint64_t key;
	// For code without a file: what ASLR moves it by multiples of. Otherwise 0.
	uint64_t grain_bytes;
	bool is_by_line, has_routines;
};

// Starts zeroed. Once it is set up, any thread may use it.
struct tw_lens {
	struct tw_job job;
	struct tw_choice choice;
	bool hides_usual, hides_kernel;
	// By index.
	TW_VEC(struct tw_lens_image) images;

	pthread_mutex_t lock;
	// Some code that ran was chosen; and had a line.
	bool has_chosen, has_lines;
	// By function, one more than its veil.
	TW_VEC(uint8_t) veils;
	// By address and image, the string routines that have no symbols of their own.
	struct tw_map routines;
	// By address and mapping, from 1.
	TW_VEC(struct tw_line_sight) lines;
	struct tw_map line_numbers;
};

struct tw_line_sight {
	// 0 unless the instruction is of a statement.
	uint32_t key, line;
};

struct tw_error *tw_lens_init(struct tw_lens *lens, struct tw_trace *trace,
			      const struct tw_diff_options *options, int side);
void tw_lens_deinit(struct tw_lens *lens);
// Gives images their keys. Fails for different programs or builds.
struct tw_error *tw_lenses_match(struct tw_lens lenses[2], bool is_by_line);

// Once all has been read: fails if nothing could be seen, which is not to pass for equality.
struct tw_error *tw_lens_check(struct tw_lens *lens);

struct tw_error *tw_lens_veil(struct tw_lens *lens, const struct tw_mapping *mapping,
			      uint64_t address, tw_veil *out);
struct tw_error *tw_lens_line(struct tw_lens *lens, const struct tw_mapping *mapping,
			      uint64_t address, struct tw_line_sight *out);

// What an instruction is known by in both traces.
struct tw_identity {
	// 0 for an instruction that cannot be told in the other trace.
	uint64_t key;
	// Its place within its function's code or lines.
	uint64_t order;
};

struct tw_error *tw_lens_identify(struct tw_lens *lens, const struct tw_mapping *mapping,
				  uint64_t address, struct tw_identity *out);

static inline bool tw_lens_is_by_line(const struct tw_lens *lens, const struct tw_mapping *mapping)
{
	return lens->images.items[mapping->image->index].is_by_line;
}

static inline uint64_t tw_lens_offset(const struct tw_lens *lens, const struct tw_mapping *mapping,
				      uint64_t address)
{
	uint64_t grain = lens->images.items[mapping->image->index].grain_bytes;
	return mapping->symbol ? address - mapping->start
	       : grain         ? address % grain
			       : address - mapping->start + mapping->offset;
}

// It is well mixed, and the same for the same instruction in either trace.
static inline uint64_t tw_lens_key(const struct tw_lens *lens, const struct tw_mapping *mapping,
				   uint64_t address)
{
	uint64_t key = mapping->symbol ? tw_hash(0, mapping->symbol, strlen(mapping->symbol))
				       : lens->images.items[mapping->image->index].key;
	key = (key + tw_lens_offset(lens, mapping, address)) * 0x9e3779b97f4a7c15;
	return (key ^ key >> 32) * 0xd6e8feb86659fd93;
}

#endif
