// The .tw container: independent, checksummed chunks and a directory. docs/tw-format.md has the
// layout.
#ifndef TW_FORMAT_CONTAINER_H
#define TW_FORMAT_CONTAINER_H

#include "base/file.h"
#include "base/new_file.h"
#include "base/vec.h"

// What a writer puts in a chunk, about; a reader accepts up to four times as much.
#define TW_CHUNK_BYTES TW_MIB

enum tw_chunk_kind {
	TW_CHUNK_DIRECTORY = 1,
	TW_CHUNK_NOTES,
	TW_CHUNK_FLOW,
	TW_CHUNK_IMAGE,
	// The notes of one launch of a GPU kernel.
	TW_CHUNK_LAUNCH,
	// A perf.data, in place of flow.
	TW_CHUNK_PERF,
	// In the dialect of flow/lowering.h.
	TW_CHUNK_ARM_FLOW,
	// As a processor wrote it to a ring, so it starts anywhere.
	TW_CHUNK_HARDWARE_FLOW,
};

static inline bool tw_chunk_is_flow(unsigned kind)
{
	return kind == TW_CHUNK_FLOW || kind == TW_CHUNK_ARM_FLOW || kind == TW_CHUNK_HARDWARE_FLOW;
}

// A reader that does not know the chunk's kind must refuse the file.
#define TW_CHUNK_REQUIRED 1

// Part of the bytes of one subject: a stream, an image, or the notes.
struct tw_chunk {
	uint16_t kind, flags;
	uint32_t subject;
	uint64_t offset;
	uint32_t size_bytes;
	// A zstd frame.
	struct tw_bytes stored;
};

struct tw_container {
	// In file order.
	TW_VEC(struct tw_chunk) chunks;
	// The file has no directory, so its writer did not finish.
	bool cut_short;
	// Chunks were passed over, whose headers are damaged.
	bool has_holes;
};

bool tw_is_container(struct tw_bytes file);
// `container` starts zeroed. The caller frees its chunks, even after a failure.
struct tw_error *tw_container_read(struct tw_container *container, struct tw_bytes file);
// Appends the chunk's bytes to `out`.
struct tw_error *tw_chunk_unpack(const struct tw_chunk *chunk, struct tw_buffer *out);

// A zeroed writer is closed.
struct tw_container_writer {
	struct tw_new_file file;
	struct tw_buffer directory, scratch;
	struct ZSTD_CCtx_s *compressor;
};

struct tw_error *tw_container_writer_init(struct tw_container_writer *writer, const char *path);
// Takes the kind, flags, subject and offset from `chunk`. More than TW_CHUNK_BYTES is split.
struct tw_error *tw_container_write(struct tw_container_writer *writer, struct tw_chunk chunk,
				    struct tw_bytes bytes);
struct tw_error *tw_container_writer_commit(struct tw_container_writer *writer);
void tw_container_writer_deinit(struct tw_container_writer *writer);

#endif
