// The container of a PDB: numbered streams, each scattered over blocks of the file.
#ifndef TW_IMAGE_MSF_H
#define TW_IMAGE_MSF_H

#include "base/arena.h"
#include "base/file.h"
#include "base/vec.h"

#define TW_NO_STREAM 0xffff

struct tw_msf_stream {
	uint32_t size_bytes;
	// The number of each of its blocks, in four bytes.
	const uint8_t *blocks;
};

// A zeroed one is closed. Not thread-safe.
struct tw_msf {
	struct tw_file file;
	uint32_t block_bytes;
	TW_VEC(struct tw_msf_stream) streams;
	// Has what had to be put together from blocks that are not side by side.
	struct tw_arena arena;
	// Memory ran out, so something has read as absent.
	bool failed;
};

bool tw_is_msf(struct tw_bytes bytes);
// `msf` needs tw_msf_deinit() even after a failure.
struct tw_error *tw_msf_init(struct tw_msf *msf, const char *path);
void tw_msf_deinit(struct tw_msf *msf);

// 0 if there is no such stream.
uint32_t tw_msf_size(const struct tw_msf *msf, uint32_t stream);
// Overrun unless all is there. The bytes live as long as the container.
struct tw_reader tw_msf_read(struct tw_msf *msf, uint32_t stream, uint64_t offset, uint64_t size);
// A number of at most eight bytes, or 0. It takes no memory.
uint64_t tw_msf_number(const struct tw_msf *msf, uint32_t stream, uint64_t offset, size_t size);

#endif
