// Launches in a .tw file. Each is whole in itself; docs/tw-format.md has the layout.
#ifndef TW_GPU_CAPTURE_H
#define TW_GPU_CAPTURE_H

#include "base/arena.h"
#include "format/container.h"
#include "gpu/launch.h"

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

// A zeroed one is closed.
struct tw_capture_writer {
	struct tw_container_writer container;
	struct tw_chunk chunk;
	struct tw_buffer notes;
	// Launches that have been written whole.
	uint32_t count;
};

struct tw_error *tw_capture_begin(struct tw_capture_writer *writer,
				  const struct tw_gpu_launch *launch, struct tw_bytes code);
struct tw_error *tw_capture_add_page(struct tw_capture_writer *writer, uint64_t address,
				     const uint8_t *page);
struct tw_error *tw_capture_end(struct tw_capture_writer *writer, struct tw_gpu_outcome outcome);
void tw_capture_writer_deinit(struct tw_capture_writer *writer);

// Reads one launch from its chunks, which are the first two fields. The rest starts zeroed.
struct tw_capture_reader {
	const struct tw_chunk *next, *end;
	uint64_t unpacked_bytes;
	struct tw_buffer notes;
	size_t used;
	struct tw_arena arena;
};

// The launch's name and the code belong to the reader.
struct tw_error *tw_capture_read_launch(struct tw_capture_reader *reader,
					struct tw_gpu_launch *launch, struct tw_bytes *code);
// `memory` is flat.
struct tw_error *tw_capture_read_rest(struct tw_capture_reader *reader,
				      struct tw_gpu_memory *memory, struct tw_gpu_outcome *outcome);
void tw_capture_reader_deinit(struct tw_capture_reader *reader);

#endif
