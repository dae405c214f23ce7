// A recording that is being made of a trace, and the code that goes into it.
#ifndef TW_EXPORT_PACKING_H
#define TW_EXPORT_PACKING_H

#include "analysis/job.h"
#include "record/log.h"

struct tw_packed_piece {
	const struct tw_mapping *source;
	uint64_t start, end;
	uint32_t space;
	// A later one has taken the place of some of it.
	bool is_hidden;
};

// Starts zeroed but for the job.
struct tw_packing {
	struct tw_job *job;
	struct tw_log log;
	// What has been mapped so far, and each one's number by its block and view.
	TW_VEC(struct tw_packed_piece) pieces;
	struct tw_map piece_numbers;
	// One more than the recording's numbers, by the trace's.
	struct tw_map spaces, images, bare_images;
};

void tw_packing_deinit(struct tw_packing *packing);

// The recording's space for a view.
struct tw_error *tw_packing_space(struct tw_packing *packing, uint32_t view, uint32_t *out);
// Makes that space have what the view has from `start` to `end`, with its names.
struct tw_error *tw_packing_cover(struct tw_packing *packing, uint32_t view, uint64_t start,
				  uint64_t end);
// The same for a run that names its block, and quick for one that has been seen.
struct tw_error *tw_packing_cover_run(struct tw_packing *packing, const struct tw_item *run);

// Adds the registers and memory of the job's excerpt, if the trace has any. Threads are numbered
// in the order of their ids.
struct tw_error *tw_packing_add_values(struct tw_packing *packing);

#endif
