// A surveyed launch's memory, which can be put back as it was at any of some checkpoints.
#ifndef TW_GPU_PAGES_H
#define TW_GPU_PAGES_H

#include "gpu/survey.h"

// A zeroed one is closed.
struct tw_gpu_pages {
	struct tw_gpu_memory view;
	const struct tw_gpu_surveyed *in;
	size_t cell;
	// The launch's chunks, each unpacked on first use.
	TW_VEC(struct tw_buffer) chunks;
	// Those that have been touched, by their address; and those written since the last
	// settling.
	struct tw_map numbers;
	TW_VEC(struct tw_gpu_kept_page *) all, written;
};

// Makes it the memory that a cell finds, with no checkpoints.
struct tw_error *tw_gpu_pages_aim(struct tw_gpu_pages *pages, const struct tw_gpu_surveyed *in,
				  size_t cell);
void tw_gpu_pages_deinit(struct tw_gpu_pages *pages);

// Checkpoints are saved in order, from 0.
struct tw_error *tw_gpu_pages_save(struct tw_gpu_pages *pages, size_t checkpoint);
void tw_gpu_pages_restore(struct tw_gpu_pages *pages, size_t checkpoint);
// Goes to the last checkpoint, and forgets them all.
void tw_gpu_pages_settle(struct tw_gpu_pages *pages);

#endif
