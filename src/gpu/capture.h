// Launches in a .tw file. Each is whole in itself; docs/tw-format.md has the layout.
#ifndef TW_GPU_CAPTURE_H
#define TW_GPU_CAPTURE_H

#include "format/container.h"
#include "gpu/facts.h"

enum tw_gpu_ending {
	TW_GPU_FINISHED,
	TW_GPU_FAULTED,
	// By something that would not stop a replay: a limit, a tool, or the program's end.
	TW_GPU_STOPPED,
};

struct tw_gpu_outcome {
	uint64_t ending, instructions;
	// The sum, over pages, of their hash afterwards less their hash before.
	uint64_t change;
};

// The most instructions to run of it again. One that runs on has been damaged, and may never end.
static inline uint64_t tw_gpu_outcome_limit(struct tw_gpu_outcome outcome)
{
	return outcome.ending == TW_GPU_STOPPED
		       ? TW_MAX(outcome.instructions, 1)
		       : tw_add_clamped(outcome.instructions, outcome.instructions / 2 + (1 << 22));
}

#define TW_GPU_OVERRUN "it runs far longer than it did, so the capture is damaged"

// A zeroed one is closed.
struct tw_capture_writer {
	struct tw_container_writer container;
	struct tw_chunk chunk;
	struct tw_buffer notes;
	// Launches that have been written whole.
	uint32_t count;
};

// The note at `index` of those before a launch's pages. False after the last.
bool tw_capture_opening_note(const struct tw_gpu_launch *launch, struct tw_bytes code, size_t index,
			     struct tw_note *out);

struct tw_error *tw_capture_begin(struct tw_capture_writer *writer,
				  const struct tw_gpu_launch *launch, struct tw_bytes code);
struct tw_error *tw_capture_add_page(struct tw_capture_writer *writer, uint64_t address,
				     const uint8_t *page);
struct tw_error *tw_capture_end(struct tw_capture_writer *writer, struct tw_gpu_outcome outcome);
void tw_capture_writer_deinit(struct tw_capture_writer *writer);

// Goes through the launches of a file. It starts zeroed but for the container.
struct tw_capture_launches {
	const struct tw_container *container;
	// The chunks of the latest; or NULL.
	const struct tw_chunk *first, *end;
	// How often some were missing before one.
	uint32_t lost;
};

bool tw_capture_next_launch(struct tw_capture_launches *launches);

// Reads one launch from its chunks, which are the first two fields. The rest starts zeroed.
struct tw_capture_reader {
	const struct tw_chunk *next, *end;
	uint64_t unpacked_bytes;
	struct tw_buffer notes;
	size_t used;
	struct tw_gpu_facts facts;
	struct tw_arena arena;
};

// The launch's name, facts and code belong to the reader.
struct tw_error *tw_capture_read_launch(struct tw_capture_reader *reader,
					struct tw_gpu_launch *launch, struct tw_bytes *code);
// `offset` is that of the page among the launch's notes.
typedef struct tw_error *tw_capture_page_fn(void *context, uint64_t address, const uint8_t *page,
					    uint64_t offset);

struct tw_error *tw_capture_read_rest(struct tw_capture_reader *reader, tw_capture_page_fn *take,
				      void *context, struct tw_gpu_outcome *outcome);
void tw_capture_reader_deinit(struct tw_capture_reader *reader);

#endif
