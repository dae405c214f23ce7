// The compressed dump of makedumpfile and of QEMU, also in the flattened form that goes through a
// pipe. The layout is that of makedumpfile's IMPLEMENTATION file.
#include "base/library.h"
#include "base/unzstd.h"
#include "image/dump_file.h"

#include <zlib.h>

#define MARK "KDUMP   "
#define FLAT_MARK "makedumpfile"
#define FLAT_HEADER_BYTES 4096
#define MACHINE_AT 272
#define STATUS_AT 424
#define DESCRIPTOR_BYTES 24

enum status {
	PACKED_ZLIB = 1,
	PACKED_LZO = 2,
	PACKED_SNAPPY = 4,
	INCOMPLETE = 8,
	PACKED_ZSTD = 0x20,
};

struct kdump {
	// The bytes of the dump proper, by their offsets in it.
	tw_areas parts;
	uint64_t limit_bytes;
	struct tw_page_bitmap bitmap;
	uint64_t descriptors_at;
	int (*unlzo)(const uint8_t *in, size_t size, uint8_t *out, size_t *out_size, void *unused);
	int (*unsnappy)(const uint8_t *in, size_t size, uint8_t *out, size_t *out_size);
};

// Empty if they are missing. Of a flattened file, what was never written is zero.
static struct tw_bytes view(struct tw_dump *dump, uint64_t offset, uint64_t size)
{
	const struct kdump *kdump = dump->context;
	struct tw_area part = tw_areas_find(&kdump->parts, offset);
	if (part.data && size <= part.end - offset)
		return (struct tw_bytes){ part.data + (offset - part.start), size };
	uint64_t end = tw_add_clamped(offset, size);
	uint8_t *copy = size <= kdump->limit_bytes && kdump->parts.count > 1 &&
					end <= kdump->parts.items[kdump->parts.count - 1].end
				? tw_arena_alloc(&dump->arena, size)
				: NULL;
	for (uint64_t at = offset; copy && at < end; at = part.end)
		if ((part = tw_areas_find(&kdump->parts, at)).data)
			memcpy(copy + (at - offset), part.data + (at - part.start),
			       TW_MIN(part.end, end) - at);
	return (struct tw_bytes){ copy, copy ? size : 0 };
}

static bool unpack(const struct kdump *kdump, uint64_t flags, struct tw_bytes packed, uint8_t *page)
{
	size_t size = TW_PAGE_BYTES;
	if (flags & PACKED_ZSTD)
		return tw_unzstd_frame(packed, page, size);
	int failure = flags & PACKED_ZLIB ? uncompress(page, &size, packed.data, packed.size)
		      : (flags & PACKED_LZO) && kdump->unlzo
			      ? kdump->unlzo(packed.data, packed.size, page, &size, NULL)
		      : (flags & PACKED_SNAPPY) && kdump->unsnappy
			      ? kdump->unsnappy(packed.data, packed.size, page, &size)
			      : 1;
	return !failure && size == TW_PAGE_BYTES;
}

static const uint8_t *fetch(struct tw_dump *dump, uint64_t address)
{
	struct kdump *kdump = dump->context;
	uint64_t index = tw_page_bitmap_rank(&kdump->bitmap, address / TW_PAGE_BYTES);
	if (index == TW_UNKNOWN)
		return NULL;
	struct tw_bytes descriptor =
		view(dump, kdump->descriptors_at + index * DESCRIPTOR_BYTES, DESCRIPTOR_BYTES);
	uint64_t size = tw_field(descriptor, 8, 4), flags = tw_field(descriptor, 12, 4);
	struct tw_bytes stored =
		view(dump, tw_field(descriptor, 0, 8), TW_MIN(size, TW_PAGE_BYTES));
	if (!flags || !stored.size)
		return stored.size == TW_PAGE_BYTES ? stored.data : NULL;
	uint8_t *page = tw_arena_alloc(&dump->arena, TW_PAGE_BYTES);
	return page && unpack(kdump, flags, stored, page) ? page : NULL;
}

static void close_dump(struct tw_dump *dump)
{
	struct kdump *kdump = dump->context;
	free(kdump->parts.items);
	free(kdump->bitmap.counts.items);
}

// Each part follows its offset and size, both big-endian.
static struct tw_error *unflatten(struct tw_dump *dump, struct tw_bytes file)
{
	struct kdump *kdump = dump->context;
	for (uint64_t at = FLAT_HEADER_BYTES, size;; at = tw_add_clamped(at + 16, size)) {
		uint64_t offset = __builtin_bswap64(tw_field(file, at, 8));
		if (at > file.size || file.size - at < 16)
			dump->warning = TW_DUMP_CUT_SHORT;
		if (dump->warning || offset == UINT64_MAX)
			return tw_areas_sort(&kdump->parts);
		size = __builtin_bswap64(tw_field(file, at + 8, 8));
		TW_TRY(tw_areas_add(&kdump->parts, offset, file, at + 16, size));
	}
}

static struct tw_error *require(const char *library, const char *name, const char *package,
				void *function)
{
	void *found = dlopen(library, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	bool is_there = found && tw_find_function(found, name, function);
	if (found)
		dlclose(found);
	return is_there ? NULL
			: tw_error_new(TW_ERR_UNSUPPORTED,
				       "its pages are compressed; install the package %s", package);
}

static void read_notes(struct tw_dump *dump, uint64_t version)
{
	struct tw_bytes header = view(dump, TW_PAGE_BYTES, 64);
	if (version >= 4)
		tw_dump_take_notes(
			dump,
			tw_reader_of(view(dump, tw_field(header, 48, 8), tw_field(header, 56, 8))),
			true);
	if (version >= 3 && tw_field(header, 40, 8))
		tw_dump_take_vmcoreinfo(
			dump, view(dump, tw_field(header, 32, 8), tw_field(header, 40, 8)));
}

static struct tw_error *read_headers(struct tw_dump *dump)
{
	struct kdump *kdump = dump->context;
	struct tw_bytes header = view(dump, 0, STATUS_AT + 16);
	if (!tw_bytes_start_with(header, MARK))
		return tw_error_new(TW_ERR_FORMAT,
				    "a kdump file that is cut short, or a flattened one of another "
				    "format; for that, run `makedumpfile -R DUMP < FILE`");
	struct tw_bytes machine = { header.data + MACHINE_AT, 8 };
	if (tw_field(header, STATUS_AT + 4, 4) != TW_PAGE_BYTES ||
	    (*machine.data && !tw_bytes_start_with(machine, "x86_64") &&
	     !tw_bytes_start_with(machine, "i686")))
		return tw_error_new(TW_ERR_UNSUPPORTED, "a kdump of another processor than x86-64");
	uint64_t status = tw_field(header, STATUS_AT, 4);
	uint64_t bitmaps_at = (1 + tw_field(header, STATUS_AT + 8, 4)) * TW_PAGE_BYTES;
	uint64_t half = tw_field(header, STATUS_AT + 12, 4) * TW_PAGE_BYTES / 2;
	// The first bitmap has the pages that exist, and the second those that were kept.
	kdump->bitmap.bits = view(dump, bitmaps_at + half, half);
	kdump->descriptors_at = bitmaps_at + 2 * half;
	if (!kdump->bitmap.bits.size)
		return tw_error_new(TW_ERR_FORMAT, "the dump is cut short before its first page");
	if (status & INCOMPLETE)
		dump->warning = TW_DUMP_CUT_SHORT;
	if (status & PACKED_LZO)
		TW_TRY(require("liblzo2.so.2", "lzo1x_decompress_safe", "liblzo2-2",
			       &kdump->unlzo));
	if (status & PACKED_SNAPPY)
		TW_TRY(require("libsnappy.so.1", "snappy_uncompress", "libsnappy1v5",
			       &kdump->unsnappy));
	read_notes(dump, tw_field(header, 8, 4));
	return NULL;
}

static bool detect(struct tw_bytes file)
{
	return tw_bytes_start_with(file, MARK) || tw_bytes_start_with(file, FLAT_MARK);
}

static struct tw_error *read_file(struct tw_dump *dump, struct tw_bytes file)
{
	struct kdump *kdump = dump->context = tw_arena_alloc(&dump->arena, sizeof *kdump);
	TW_NEED(kdump);
	dump->is_physical = true;
	dump->fetch = fetch;
	dump->close = close_dump;
	kdump->limit_bytes = file.size + TW_MIB;
	TW_TRY(tw_bytes_start_with(file, MARK) ? tw_areas_add(&kdump->parts, 0, file, 0, file.size)
					       : unflatten(dump, file));
	return read_headers(dump);
}

const struct tw_dump_format tw_dump_kdump = { "kdump", detect, read_file };
