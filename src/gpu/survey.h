// The index of a capture. One run of each launch notes enough to run any work-group by itself.
//
// A launch's groups are cut into cells. Memory as a cell finds it is the capture's pages, with what
// the cells before it wrote. So reaching a group takes running at most a cell.
#ifndef TW_GPU_SURVEY_H
#define TW_GPU_SURVEY_H

#include "gpu/capture.h"
#include "gpu/items.h"
#include "gpu/usage.h"
#include <tracewalk/trace.h>

// The cache stores the next four as they are.

// Threads from `first` on, counted within their launch, that ran the same.
struct tw_gpu_stint {
	uint64_t first, instructions;
	// Of their instructions and masks.
	uint64_t hash;
};

struct tw_gpu_cell {
	uint64_t first_group;
};

// Where a page lies among the launch's notes.
struct tw_gpu_stored_page {
	uint64_t address, offset;
};

// What a cell wrote in a page. At `offset` among the patches are pieces: a start and a size of 16
// bits each, and those bytes. A size of 0 ends them.
struct tw_gpu_change {
	uint64_t address, cell, offset;
};

#define TW_GPU_TABLE(type)                                                                         \
	struct {                                                                                   \
		const type *items;                                                                 \
		size_t count;                                                                      \
	}

struct tw_gpu_surveyed_kernel {
	// As gpu_image.h makes it, and its part that is code.
	struct tw_bytes image, code;
	const char *name;
	// For the trace to fill in: where it maps the code.
	uint64_t address;
};

struct tw_gpu_surveyed {
	// The threads of earlier launches. Of its own, those of the groups that began are counted.
	uint64_t first_thread, thread_count;
	uint64_t first_group, instructions;
	struct tw_gpu_launch launch;
	struct tw_gpu_facts facts;
	struct tw_gpu_surveyed_kernel *kernel;
	const struct tw_gpu_items *items;
	const struct tw_chunk *first_chunk, *end_chunk;
	// How it went wrong or was stopped, or ""; and the thread where, counted within it.
	const char *problem;
	uint64_t problem_thread;
	// It ran other instructions than it did when it was captured.
	bool differs;
	TW_GPU_TABLE(struct tw_gpu_usage) usage;
	TW_GPU_TABLE(struct tw_gpu_stint) stints;
	TW_GPU_TABLE(struct tw_gpu_cell) cells;
	// These two are in order of address, and then of cell.
	TW_GPU_TABLE(struct tw_gpu_stored_page) pages;
	TW_GPU_TABLE(struct tw_gpu_change) changes;
	struct tw_bytes patches;
};

// A zeroed one is empty. Any thread may read it once it is made.
struct tw_gpu_survey {
	struct tw_container container;
	TW_VEC(struct tw_gpu_surveyed_kernel) kernels;
	TW_VEC(struct tw_gpu_surveyed) launches;
	uint64_t thread_count;
	// Launches that are too damaged to run.
	uint64_t lost;
	bool is_cached;
	// The tables lie in one of these two.
	struct tw_file cached;
	struct tw_buffer built;
	struct tw_arena arena;
};

// `file` must outlive it. Of the options it takes the cache, the jobs and the progress.
struct tw_error *tw_gpu_survey_init(struct tw_gpu_survey *survey, const struct tw_file *file,
				    const struct tw_open_options *options);
void tw_gpu_survey_deinit(struct tw_gpu_survey *survey);

// survey_build.c: runs the launches, and writes the tables to `built`.
struct tw_error *tw_gpu_survey_build(struct tw_gpu_survey *survey,
				     const struct tw_open_options *options);

// The numbers that start a launch's tables.
struct tw_gpu_survey_head {
	uint64_t kernel, first_chunk, end_chunk, thread_count, instructions, problem_thread,
		differs;
};

// Where a thread of the capture, counted from 0, ran.
struct tw_gpu_seat {
	const struct tw_gpu_surveyed *in;
	uint64_t group;
	uint32_t slot;
};

static inline struct tw_gpu_seat tw_gpu_seat_of(const struct tw_gpu_survey *survey, uint64_t thread)
{
	const struct tw_gpu_surveyed *in =
		&survey->launches.items[TW_RANK(&survey->launches, first_thread, thread) - 1];
	thread -= in->first_thread;
	return (struct tw_gpu_seat){ in, in->first_group + thread / in->launch.threads,
				     (uint32_t)(thread % in->launch.threads) };
}

static inline uint64_t tw_gpu_seat_thread(struct tw_gpu_seat seat)
{
	return seat.in->first_thread +
	       (seat.group - seat.in->first_group) * seat.in->launch.threads + seat.slot;
}

static inline const struct tw_gpu_stint *tw_gpu_seat_stint(struct tw_gpu_seat seat)
{
	uint64_t thread = tw_gpu_seat_thread(seat) - seat.in->first_thread;
	return &seat.in->stints.items[TW_RANK(&seat.in->stints, first, thread) - 1];
}

static inline uint64_t tw_gpu_end_group(const struct tw_gpu_surveyed *in)
{
	return in->first_group + in->thread_count / in->launch.threads;
}

static inline size_t tw_gpu_cell_of(const struct tw_gpu_surveyed *in, uint64_t group)
{
	return TW_RANK(&in->cells, first_group, group) - 1;
}

// The changes of one page are neighbours. Gives the first, or else the next page's.
static inline const struct tw_gpu_change *tw_gpu_changes_of(const struct tw_gpu_surveyed *in,
							    uint64_t page_address)
{
	return in->changes.items +
	       (page_address ? TW_RANK(&in->changes, address, page_address - 1) : 0);
}

// Reads the next piece of a change from `in`, which starts at its offset. False after the last.
static inline bool tw_gpu_next_piece(struct tw_reader *in, size_t *start, struct tw_bytes *bytes)
{
	*start = tw_reader_u16(in);
	bytes->size = tw_reader_u16(in);
	bytes->data = tw_reader_take(in, bytes->size);
	return bytes->data && bytes->size && *start + bytes->size <= TW_PAGE_BYTES;
}

static inline struct tw_reader tw_gpu_pieces_of(const struct tw_gpu_surveyed *in,
						const struct tw_gpu_change *change)
{
	return tw_reader_at(in->patches, change->offset, in->patches.size - change->offset);
}

#endif
