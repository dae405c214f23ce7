#include "format/container.h"

#include "base/limits.h"
#include "base/map.h"
#include "base/unzstd.h"

#include <zstd.h>

#define MAGIC "\x89TWK\r\n\x1a\n"
#define VERSION 1
#define FILE_HEADER_BYTES 16
#define CHUNK_MARK "TWCH"
#define CHUNK_HEADER_BYTES 36
#define TRAILER_MARK "TWKEND\r\n"
#define TRAILER_BYTES 16
#define COMPRESSION_LEVEL 3
// A recorded program waits for this.
#define FLOW_COMPRESSION_LEVEL (-3)

bool tw_is_container(struct tw_bytes file)
{
	return file.size >= 4 && !memcmp(file.data, MAGIC, 4);
}

// Reads a header from `in`, for a chunk that starts at `offset` in the file.
static bool read_header(struct tw_reader *in, struct tw_bytes file, uint64_t offset,
			struct tw_chunk *out)
{
	struct tw_reader header = tw_reader_part(in, CHUNK_HEADER_BYTES);
	const uint8_t *start = header.at;
	if (tw_reader_u32(&header) != tw_load(CHUNK_MARK, 4))
		return false;
	out->kind = tw_reader_u16(&header);
	out->flags = tw_reader_u16(&header);
	out->subject = tw_reader_u32(&header);
	out->offset = tw_reader_u64(&header);
	out->size_bytes = tw_reader_u32(&header);
	struct tw_reader stored = tw_reader_at(file, tw_add_clamped(offset, CHUNK_HEADER_BYTES),
					       tw_reader_u32(&header));
	out->stored = tw_reader_rest(stored);
	return tw_reader_u64(&header) == tw_hash(0, start, CHUNK_HEADER_BYTES - 8) &&
	       !stored.overrun && out->size_bytes <= 4 * TW_CHUNK_BYTES;
}

static bool read_chunk_at(struct tw_bytes file, uint64_t offset, struct tw_chunk *out)
{
	struct tw_reader in = tw_reader_at(file, offset, CHUNK_HEADER_BYTES);
	return read_header(&in, file, offset, out);
}

static uint64_t end_of(const struct tw_chunk *chunk, struct tw_bytes file)
{
	return (uint64_t)(chunk->stored.data - file.data) + chunk->stored.size;
}

struct tw_error *tw_chunk_unpack(const struct tw_chunk *chunk, struct tw_buffer *out)
{
	uint8_t *room = tw_buffer_reserve(out, chunk->size_bytes);
	TW_NEED(room);
	if (!tw_unzstd_frame(chunk->stored, room, chunk->size_bytes))
		return tw_error_new(TW_ERR_FORMAT, "a chunk of the recording is damaged");
	out->size += chunk->size_bytes;
	return NULL;
}

// False if the directory is damaged.
static bool read_directory(struct tw_container *container, struct tw_bytes file, uint64_t offset)
{
	TW_AUTO_BUFFER struct tw_buffer entries = { 0 };
	for (struct tw_chunk chunk; offset != file.size - TRAILER_BYTES;
	     offset = end_of(&chunk, file))
		if (!read_chunk_at(file, offset, &chunk) || chunk.kind != TW_CHUNK_DIRECTORY ||
		    entries.size > 2 * file.size ||
		    !tw_succeeded(tw_chunk_unpack(&chunk, &entries)))
			return false;
	for (struct tw_reader in = tw_reader_of(tw_buffer_bytes(&entries)); tw_reader_left(&in);) {
		struct tw_chunk chunk;
		if (!read_header(&in, file, tw_reader_u64(&in), &chunk) ||
		    !tw_succeeded(TW_PUSH(&container->chunks, chunk)))
			return false;
	}
	return true;
}

// `directory` is where the trailer says that it starts, or 0.
static struct tw_error *scan(struct tw_container *container, struct tw_bytes file,
			     uint64_t directory)
{
	bool has_skipped = false;
	container->chunks.count = 0;
	for (uint64_t offset = FILE_HEADER_BYTES; offset < file.size;) {
		struct tw_chunk chunk;
		if (read_chunk_at(file, offset, &chunk)) {
			TW_TRY(TW_PUSH(&container->chunks, chunk));
			offset = end_of(&chunk, file);
			container->cut_short &= chunk.kind != TW_CHUNK_DIRECTORY;
			container->has_holes |= has_skipped && !directory;
			continue;
		}
		has_skipped = true;
		container->has_holes |= offset < TW_MIN(directory, file.size - TRAILER_BYTES);
		const uint8_t *mark =
			memmem(file.data + offset + 1, file.size - offset - 1, CHUNK_MARK, 4);
		offset = mark ? (uint64_t)(mark - file.data) : file.size;
	}
	return NULL;
}

// Flow is unpacked a part at a time, and the rest is held whole.
static struct tw_error *check_size(const struct tw_container *container, struct tw_bytes file)
{
	uint64_t held_bytes = 0;
	TW_EACH (chunk, &container->chunks)
		if (chunk->kind == TW_CHUNK_NOTES || chunk->kind == TW_CHUNK_IMAGE ||
		    chunk->kind == TW_CHUNK_PERF)
			held_bytes += chunk->size_bytes;
	return tw_limit_check_unpacked(held_bytes, file.size, TW_REMEDY_SHORTER);
}

struct tw_error *tw_container_read(struct tw_container *container, struct tw_bytes file)
{
	struct tw_reader in = tw_reader_of(file);
	bool is_intact = tw_reader_u64(&in) == tw_load(MAGIC, 8);
	uint64_t version = tw_reader_u64(&in);
	TW_TRY(tw_reader_check(&in, "the header"));
	if (!is_intact)
		return tw_error_new(TW_ERR_FORMAT,
				    "the recording was copied as text, which changed its line "
				    "endings; copy it again in binary mode");
	if (version != VERSION)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "the recording has format version %" PRIu64
				    "; open it with a newer tracewalk",
				    version);
	struct tw_reader trailer = tw_reader_at(file, file.size - TRAILER_BYTES, TRAILER_BYTES);
	uint64_t directory = tw_reader_u64(&trailer);
	container->cut_short = tw_reader_u64(&trailer) != tw_load(TRAILER_MARK, 8);
	if (container->cut_short || !read_directory(container, file, directory))
		TW_TRY(scan(container, file, container->cut_short ? 0 : directory));
	TW_EACH (chunk, &container->chunks)
		if (chunk->kind > TW_CHUNK_HARDWARE_FLOW && (chunk->flags & TW_CHUNK_REQUIRED))
			return tw_error_new(TW_ERR_UNSUPPORTED,
					    "the recording needs chunks of kind %u; open it with a "
					    "newer tracewalk",
					    chunk->kind);
	return check_size(container, file);
}

struct tw_error *tw_container_writer_init(struct tw_container_writer *writer, const char *path)
{
	TW_NEED(writer->compressor = ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
	TW_TRY(tw_new_file_init(&writer->file, path));
	const uint64_t header[] = { tw_load(MAGIC, 8), VERSION };
	return tw_new_file_write(&writer->file,
				 (struct tw_bytes){ (const uint8_t *)header, sizeof header });
}

static struct tw_error *write_one(struct tw_container_writer *writer, const struct tw_chunk *chunk,
				  struct tw_bytes bytes)
{
	struct tw_buffer *out = &writer->scratch;
	size_t bound = ZSTD_compressBound(bytes.size);
	out->size = 0;
	uint8_t *room = tw_buffer_reserve(out, CHUNK_HEADER_BYTES + bound);
	TW_NEED(room);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel,
			       tw_chunk_is_flow(chunk->kind) ? FLOW_COMPRESSION_LEVEL
							     : COMPRESSION_LEVEL);
	size_t stored = ZSTD_compress2(writer->compressor, room + CHUNK_HEADER_BYTES, bound,
				       bytes.data, bytes.size);
	TW_NEED(!ZSTD_isError(stored));
	tw_buffer_text(out, CHUNK_MARK);
	tw_buffer_number(out, chunk->kind, 2);
	tw_buffer_number(out, chunk->flags, 2);
	tw_buffer_number(out, chunk->subject, 4);
	tw_buffer_number(out, chunk->offset, 8);
	tw_buffer_number(out, bytes.size, 4);
	tw_buffer_number(out, stored, 4);
	tw_buffer_number(out, tw_hash(0, out->data, out->size), 8);
	if (chunk->kind != TW_CHUNK_DIRECTORY) {
		tw_buffer_number(&writer->directory, writer->file.size_bytes, 8);
		tw_buffer_add(&writer->directory, out->data, out->size);
		TW_TRY(tw_buffer_check(&writer->directory));
	}
	out->size += stored;
	return tw_new_file_write(&writer->file, tw_buffer_bytes(out));
}

struct tw_error *tw_container_write(struct tw_container_writer *writer, struct tw_chunk chunk,
				    struct tw_bytes bytes)
{
	while (bytes.size) {
		struct tw_bytes part = { bytes.data, TW_MIN(bytes.size, TW_CHUNK_BYTES) };
		TW_TRY(write_one(writer, &chunk, part));
		chunk.offset += part.size;
		bytes = (struct tw_bytes){ bytes.data + part.size, bytes.size - part.size };
	}
	return NULL;
}

struct tw_error *tw_container_writer_commit(struct tw_container_writer *writer)
{
	const uint64_t trailer[] = { writer->file.size_bytes, tw_load(TRAILER_MARK, 8) };
	TW_TRY(tw_container_write(writer, (struct tw_chunk){ .kind = TW_CHUNK_DIRECTORY },
				  tw_buffer_bytes(&writer->directory)));
	TW_TRY(tw_new_file_write(&writer->file,
				 (struct tw_bytes){ (const uint8_t *)trailer, sizeof trailer }));
	return tw_new_file_commit(&writer->file);
}

void tw_container_writer_deinit(struct tw_container_writer *writer)
{
	tw_new_file_deinit(&writer->file);
	tw_buffer_deinit(&writer->directory);
	tw_buffer_deinit(&writer->scratch);
	ZSTD_freeCCtx(writer->compressor);
}
