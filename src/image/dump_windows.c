// The crash dump of a 64-bit Windows kernel, which starts with a DUMP_HEADER64.
#include "image/dump_file.h"
#include "image/pe.h"

#define ROOT_AT 0x10
#define MODULE_LIST_AT 0x20
#define MACHINE_AT 0x30
#define RUNS_AT 0x88
#define MAX_RUNS 43
#define TYPE_AT 0xf98
#define HEADER_BYTES 0x2000
// In the header of the bitmap, which follows that.
#define FIRST_PAGE_AT 0x20
#define BIT_COUNT_AT 0x30
#define BITS_AT 0x38
// In the loader's entry for a module.
#define BASE_AT 0x30
#define SIZE_AT 0x40
#define PATH_AT 0x48
#define ENTRY_BYTES 0x58
#define MAX_PATH_BYTES 2048

enum dump_type {
	TYPE_FULL = 1,
	TYPE_KERNEL = 2,
	TYPE_BITMAP_FULL = 5,
	TYPE_BITMAP_KERNEL = 6,
};

struct bitmap_dump {
	struct tw_page_bitmap bitmap;
	struct tw_bytes file;
};

static const uint8_t *fetch(struct tw_dump *dump, uint64_t address)
{
	struct bitmap_dump *own = dump->context;
	uint64_t index = tw_page_bitmap_rank(&own->bitmap, address / TW_PAGE_BYTES);
	if (index == TW_UNKNOWN)
		return NULL;
	struct tw_reader in =
		tw_reader_at(own->file,
			     tw_add_clamped(tw_field(own->file, HEADER_BYTES + FIRST_PAGE_AT, 8),
					    index * TW_PAGE_BYTES),
			     TW_PAGE_BYTES);
	return tw_reader_take(&in, TW_PAGE_BYTES);
}

static void close_dump(struct tw_dump *dump)
{
	free(((struct bitmap_dump *)dump->context)->bitmap.counts.items);
}

static struct tw_error *read_bitmap(struct tw_dump *dump, struct tw_bytes file)
{
	uint64_t count = tw_field(file, HEADER_BYTES + BIT_COUNT_AT, 8);
	struct tw_reader bits =
		tw_reader_at(file, HEADER_BYTES + BITS_AT, count / 8 + !!(count % 8));
	TW_TRY(tw_reader_check(&bits, "the dump's bitmap of pages"));
	struct bitmap_dump own = { { .bits = tw_reader_rest(bits) }, file };
	TW_NEED(dump->context = tw_arena_copy(&dump->arena, &own, sizeof own));
	dump->fetch = fetch;
	dump->close = close_dump;
	return NULL;
}

static struct tw_error *read_runs(struct tw_dump *dump, struct tw_bytes file)
{
	uint64_t count = tw_field(file, RUNS_AT, 4), offset = HEADER_BYTES;
	if (count > MAX_RUNS)
		return tw_error_new(TW_ERR_FORMAT, "the dump's list of physical memory is damaged");
	for (struct tw_reader in = tw_reader_at(file, RUNS_AT + 16, count * 16);
	     tw_reader_left(&in);) {
		uint64_t address = tw_reader_u64(&in) * TW_PAGE_BYTES,
			 size = tw_reader_u64(&in) * TW_PAGE_BYTES;
		TW_TRY(tw_areas_add(&dump->areas, address, file, offset, size));
		offset = tw_add_clamped(offset, size);
	}
	if (offset > file.size)
		dump->warning = TW_DUMP_CUT_SHORT;
	return tw_areas_sort(&dump->areas);
}

static struct tw_error *add_module(struct tw_dump *dump, struct tw_bytes entry)
{
	uint8_t bytes[MAX_PATH_BYTES];
	struct tw_bytes path = { bytes, TW_MIN(tw_field(entry, PATH_AT, 2), sizeof bytes) };
	struct tw_module module = { .start = tw_field(entry, BASE_AT, 8), .is_pe = true };
	module.end = tw_add_clamped(module.start, tw_field(entry, SIZE_AT, 4));
	if (!tw_dump_read_virtual(dump, tw_field(entry, PATH_AT + 8, 8), bytes, path.size))
		path.size = 0;
	TW_NEED(module.name = tw_dump_text(dump, path));
	return TW_PUSH(&dump->modules, module);
}

// The header does not say how deep the page tables are, but only one depth reaches the list.
static struct tw_error *read_modules(struct tw_dump *dump, uint64_t head)
{
	TW_CLEANUP(tw_map_deinit) struct tw_map seen = { 0 };
	uint8_t entry[ENTRY_BYTES];
	if (!tw_dump_read_virtual(dump, head, entry, 8)) {
		dump->levels = 5;
		dump->levels -= !tw_dump_read_virtual(dump, head, entry, 8);
	}
	uint64_t at = head;
	for (; !tw_map_get(&seen, at, 0) &&
	       tw_dump_read_virtual(dump, at, entry, at == head ? 8 : sizeof entry);
	     at = tw_load(entry, 8)) {
		TW_TRY(tw_map_set(&seen, at, 0, 1));
		if (at != head)
			TW_TRY(add_module(dump, (struct tw_bytes){ entry, sizeof entry }));
	}
	if (head && (at != head || !seen.count) && !dump->warning)
		dump->warning =
			"the dump's list of modules is not whole, so some code has no names";
	return NULL;
}

static bool detect(struct tw_bytes file)
{
	return tw_bytes_start_with(file, "PAGEDU64") || tw_bytes_start_with(file, "PAGEDUMP");
}

static struct tw_error *read_file(struct tw_dump *dump, struct tw_bytes file)
{
	if (file.size < HEADER_BYTES)
		return tw_error_new(TW_ERR_FORMAT, "the dump is cut short before its first page");
	if (!tw_bytes_start_with(file, "PAGEDU64") ||
	    tw_field(file, MACHINE_AT, 4) != TW_PE_MACHINE_X86_64)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "a Windows kernel dump of another processor than x86-64");
	uint64_t type = tw_field(file, TYPE_AT, 4);
	if (type != TYPE_FULL && type != TYPE_KERNEL && type != TYPE_BITMAP_FULL &&
	    type != TYPE_BITMAP_KERNEL)
		return tw_error_new(TW_ERR_UNSUPPORTED,
				    "a Windows kernel dump of type %" PRIu64
				    ", and only full and bitmap dumps are read; write one with "
				    "WinDbg's `.dump /f`",
				    type);
	dump->is_physical = dump->has_standby_pages = true;
	dump->root = tw_root_of(tw_field(file, ROOT_AT, 8));
	TW_TRY((type == TYPE_FULL ? read_runs : read_bitmap)(dump, file));
	return read_modules(dump, tw_field(file, MODULE_LIST_AT, 8));
}

const struct tw_dump_format tw_dump_windows = { "windows-dump", detect, read_file };
