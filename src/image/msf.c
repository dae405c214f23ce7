#include "image/msf.h"

#define MIN_BLOCK_BYTES 512
#define MAX_BLOCK_BYTES (64 * TW_KIB)
#define DELETED UINT32_MAX

static const char magic[32] = "Microsoft C/C++ MSF 7.00\r\n\x1a"
			      "DS";

bool tw_is_msf(struct tw_bytes bytes)
{
	return bytes.size >= sizeof magic && !memcmp(bytes.data, magic, sizeof magic);
}

static uint64_t count_blocks(const struct tw_msf *msf, uint64_t size_bytes)
{
	return (size_bytes + msf->block_bytes - 1) / msf->block_bytes;
}

// As much of `size` bytes as lies side by side in the file. Empty if the file lacks them.
static struct tw_bytes find_piece(const struct tw_msf *msf, const struct tw_msf_stream *stream,
				  uint64_t offset, uint64_t size)
{
	const uint8_t *numbers = stream->blocks + offset / msf->block_bytes * 4;
	uint64_t first = tw_load(numbers, 4), within = offset % msf->block_bytes, count = 1;
	while (count * msf->block_bytes < within + size &&
	       tw_load(numbers + count * 4, 4) == first + count)
		count++;
	size = TW_MIN(size, count * msf->block_bytes - within);
	struct tw_reader in =
		tw_reader_at(msf->file.bytes, first * msf->block_bytes + within, size);
	return (struct tw_bytes){ in.at, in.overrun ? 0 : size };
}

static bool copy_out(const struct tw_msf *msf, const struct tw_msf_stream *stream, uint64_t offset,
		     uint8_t *out, uint64_t size)
{
	for (struct tw_bytes piece; size;
	     offset += piece.size, out += piece.size, size -= piece.size) {
		if (!(piece = find_piece(msf, stream, offset, size)).size)
			return false;
		memcpy(out, piece.data, piece.size);
	}
	return true;
}

static struct tw_reader read_stream(struct tw_msf *msf, const struct tw_msf_stream *stream,
				    uint64_t offset, uint64_t size)
{
	struct tw_bytes bytes =
		size ? find_piece(msf, stream, offset, size) : (struct tw_bytes){ 0 };
	if (bytes.size && bytes.size < size && size <= msf->file.bytes.size) {
		uint8_t *copy = tw_arena_alloc(&msf->arena, size);
		msf->failed |= !copy;
		if (copy && copy_out(msf, stream, offset, copy, size))
			bytes = (struct tw_bytes){ copy, size };
	}
	return tw_reader_at(bytes, 0, size);
}

static bool holds(const struct tw_msf *msf, uint32_t stream, uint64_t offset, uint64_t size)
{
	return stream < msf->streams.count &&
	       tw_add_clamped(offset, size) <= tw_msf_size(msf, stream);
}

uint32_t tw_msf_size(const struct tw_msf *msf, uint32_t stream)
{
	return stream < msf->streams.count ? msf->streams.items[stream].size_bytes : 0;
}

struct tw_reader tw_msf_read(struct tw_msf *msf, uint32_t stream, uint64_t offset, uint64_t size)
{
	return holds(msf, stream, offset, size)
		       ? read_stream(msf, &msf->streams.items[stream], offset, size)
		       : tw_reader_at((struct tw_bytes){ 0 }, 0, 1);
}

uint64_t tw_msf_number(const struct tw_msf *msf, uint32_t stream, uint64_t offset, size_t size)
{
	uint8_t bytes[8];
	return holds(msf, stream, offset, size) &&
			       copy_out(msf, &msf->streams.items[stream], offset, bytes, size)
		       ? tw_load(bytes, size)
		       : 0;
}

static struct tw_error *read_directory(struct tw_msf *msf, struct tw_reader *in)
{
	struct tw_reader sizes = tw_reader_part(in, (uint64_t)tw_reader_u32(in) * 4);
	while (tw_reader_left(&sizes) && !in->overrun) {
		uint32_t size = tw_reader_u32(&sizes);
		struct tw_msf_stream stream = { size == DELETED ? 0 : size, NULL };
		stream.blocks = tw_reader_take(in, count_blocks(msf, stream.size_bytes) * 4);
		TW_TRY(TW_PUSH(&msf->streams, stream));
	}
	return NULL;
}

struct tw_error *tw_msf_init(struct tw_msf *msf, const char *path)
{
	TW_TRY(tw_file_init(&msf->file, path));
	if (!tw_is_msf(msf->file.bytes))
		return tw_error_new(TW_ERR_FORMAT, "%s is not a PDB of native code", path);
	struct tw_reader in = tw_reader_at(msf->file.bytes, sizeof magic, 24);
	msf->block_bytes = tw_reader_u32(&in);
	tw_reader_u32(&in);
	uint64_t block_count = tw_reader_u32(&in);
	struct tw_msf_stream directory = { tw_reader_u32(&in), NULL };
	tw_reader_u32(&in);
	uint64_t list_block = tw_reader_u32(&in);
	if (msf->block_bytes >= MIN_BLOCK_BYTES && msf->block_bytes <= MAX_BLOCK_BYTES &&
	    block_count * msf->block_bytes <= msf->file.bytes.size) {
		in = tw_reader_at(msf->file.bytes, list_block * msf->block_bytes,
				  count_blocks(msf, directory.size_bytes) * 4);
		directory.blocks = in.at;
		in = in.overrun ? in : read_stream(msf, &directory, 0, directory.size_bytes);
		TW_TRY(read_directory(msf, &in));
		if (!in.overrun)
			return NULL;
	}
	TW_NEED(!msf->failed);
	return tw_error_new(TW_ERR_FORMAT, "%s is damaged or cut short", path);
}

void tw_msf_deinit(struct tw_msf *msf)
{
	tw_file_deinit(&msf->file);
	free(msf->streams.items);
	tw_arena_deinit(&msf->arena);
	*msf = (struct tw_msf){ 0 };
}
