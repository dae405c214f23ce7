// A view of a device's memory that keeps its writes to itself, and knows what it has read.
#ifndef TW_GPU_DRAFT_H
#define TW_GPU_DRAFT_H

#include "base/arena.h"
#include "gpu/memory.h"

#include <pthread.h>

struct tw_gpu_draft {
	struct tw_gpu_memory view;
	struct tw_gpu_memory *memory;
	pthread_mutex_t *lock;
	// A page's address in the process, and that of its bytes, give its number in `pages`.
	struct tw_map numbers;
	TW_VEC(struct tw_gpu_draft_page *) pages;
	struct tw_arena arena;
};

// `draft` starts zeroed. All drafts of one memory have the same lock.
void tw_gpu_draft_init(struct tw_gpu_draft *draft, struct tw_gpu_memory *memory,
		       pthread_mutex_t *lock);
void tw_gpu_draft_deinit(struct tw_gpu_draft *draft);

// Whether `later` read from a line that `earlier` wrote to.
bool tw_gpu_draft_missed(const struct tw_gpu_draft *later, const struct tw_gpu_draft *earlier);
// Makes its writes in the memory, and notes their lines in `all`, which starts zeroed.
struct tw_error *tw_gpu_draft_keep(const struct tw_gpu_draft *draft, struct tw_gpu_draft *all);

#endif
