// The ring buffer that IA32_RTIT_OUTPUT_BASE and IA32_RTIT_OUTPUT_MASK_PTRS describe, in a dump.
// Nothing says whether it has wrapped, so it is always read from the write position round to the
// write position. The part that was never written holds no sync point.
#include "base/limits.h"
#include "image/dump_file.h"
#include "source/recording.h"

#include <assert.h>
#include <sys/mman.h>

#define ENTRY_BYTES 8
#define ENTRY_END 1
#define ENTRY_STOP 0x10
#define MAX_RING_MIB 16384
#define CHECK_OPTIONS "check --output-base, --output-mask and --topa"

enum seen {
	SEEN_TABLE,
	SEEN_REGION,
};

struct region {
	uint64_t address, size_bytes;
};

struct ring {
	struct tw_recording *recording;
	struct tw_dump *memory;
	// In the order they are written, from the current one.
	TW_VEC(struct region) regions;
	// A region that stops tracing was met, so the chain need not come back.
	bool stops;
	// Regions after the first have been written to, for all we know.
	bool is_circle;
	struct tw_map seen;
	struct tw_stream *stream;
	uint64_t missing_bytes, first_missing;
};

static void deinit_ring(struct ring *ring)
{
	free(ring->regions.items);
	tw_map_deinit(&ring->seen);
	if (ring->memory != ring->recording->memory.images.dump)
		tw_dump_close(ring->memory);
}

static struct tw_error *add_region(struct ring *ring, uint64_t address, uint64_t size)
{
	if (tw_add_clamped(address, size) > ring->memory->end || address + size < address)
		return tw_error_new(TW_ERR_FORMAT,
				    "the buffer of 0x%" PRIx64 " bytes at 0x%" PRIx64
				    " is past the end of the file (0x%" PRIx64
				    " bytes); " CHECK_OPTIONS,
				    size, address, ring->memory->end);
	if (tw_map_get(&ring->seen, address, SEEN_REGION))
		return tw_error_new(TW_ERR_FORMAT,
				    "the ToPA table has no end: it names the region at 0x%" PRIx64
				    " twice; check --output-base",
				    address);
	TW_TRY(tw_map_set(&ring->seen, address, SEEN_REGION, 1));
	return TW_PUSH(&ring->regions, (struct region){ address, size });
}

static uint64_t single_range_bytes(uint64_t mask)
{
	return (uint64_t)((uint32_t)mask | 0x7f) + 1;
}

static struct tw_error *find_single_range(struct ring *ring, uint64_t base, uint64_t mask)
{
	uint64_t size = single_range_bytes(mask);
	if (size & (size - 1))
		return tw_error_new(
			TW_ERR_USAGE,
			"--output-mask 0x%" PRIx64
			" gives a size that is no power of two; for a table of regions, add --topa",
			mask);
	return add_region(ring, ring->memory->end == size ? 0 : base, size);
}

static struct tw_error *read_entry(struct tw_dump *memory, uint64_t at, uint64_t *entry)
{
	if (tw_dump_read(memory, at, entry, ENTRY_BYTES))
		return NULL;
	return tw_error_new(
		TW_ERR_FORMAT,
		"the ToPA entry at 0x%" PRIx64 " is %s; check --output-base and --output-mask", at,
		memory->end == UINT64_MAX ? "missing from memory" : "past the end of the file");
}

// Adds the regions of the entries from `at` until the chain comes to `until`.
static struct tw_error *follow_entries(struct ring *ring, uint64_t at, uint64_t until)
{
	do {
		uint64_t entry = 0;
		TW_TRY(read_entry(ring->memory, at, &entry));
		if (entry & ENTRY_END) {
			at = tw_root_of(entry);
			if (tw_map_get(&ring->seen, at, SEEN_TABLE) ||
			    (at == until && !ring->regions.count))
				return tw_error_new(TW_ERR_FORMAT,
						    "the ToPA tables loop at 0x%" PRIx64
						    " without coming back to the current region; "
						    "check --output-base and --output-mask",
						    at);
			TW_TRY(tw_map_set(&ring->seen, at, SEEN_TABLE, 1));
			continue;
		}
		TW_TRY(add_region(ring, tw_root_of(entry), TW_PAGE_BYTES << (entry >> 6 & 15)));
		ring->stops |= entry & ENTRY_STOP;
		at += ENTRY_BYTES;
	} while (at != until);
	return NULL;
}

static struct tw_error *find_regions(struct ring *ring, uint64_t base, uint64_t mask)
{
	uint64_t current = tw_add_clamped(base, ((uint32_t)mask >> 7) * (uint64_t)ENTRY_BYTES);
	struct tw_error *error = follow_entries(ring, current, current);
	if (!error || !ring->stops)
		return error;
	// A chain that ends was written once, from the start of its table.
	tw_error_free(error);
	ring->regions.count = 1;
	ring->is_circle = false;
	tw_map_deinit(&ring->seen);
	return current == base ? NULL : follow_entries(ring, base, current);
}

// Each page is asked for, whether it is there or not.
static struct tw_error *check_size(const struct ring *ring)
{
	uint64_t size_bytes = 0;
	TW_EACH (region, &ring->regions)
		size_bytes += region->size_bytes;
	return tw_limit_check(size_bytes / TW_MIB, MAX_RING_MIB, "MiB in the ring buffer",
			      CHECK_OPTIONS);
}

static struct tw_error *add_packets(struct ring *ring, uint64_t at, uint64_t end)
{
	for (struct tw_area found; at < end; at = found.end) {
		found = tw_dump_find(ring->memory, at);
		size_t size = TW_MIN(found.end, end) - at;
		if (found.data) {
			const uint8_t *data = found.data + (at - found.start);
			size_t skew = (uintptr_t)data % TW_PAGE_BYTES;
			if (!ring->memory->fetch)
				madvise((void *)(data - skew), size + skew, MADV_NORMAL);
			TW_TRY(tw_recording_add_bytes(ring->recording, ring->stream,
						      (struct tw_bytes){ data, size }));
			continue;
		}
		ring->first_missing = ring->missing_bytes ? ring->first_missing : at;
		ring->missing_bytes += size;
		if (ring->stream->info.size_bytes)
			TW_TRY(tw_recording_break_stream(ring->recording, &ring->stream));
		ring->stream->follows_loss = true;
	}
	return NULL;
}

static struct tw_error *check_packets(struct ring *ring)
{
	struct tw_recording *recording = ring->recording;
	if (!ring->stream->info.size_bytes && recording->streams.count > 1)
		recording->streams.items[--recording->streams.count - 1].truncated = true;
	TW_CLEANUP(tw_window_deinit) struct tw_window window = { 0 };
	bool has_sync = false;
	TW_EACH (stream, &recording->streams) {
		uint64_t sync;
		TW_TRY(tw_window_find_sync(&window, stream, 0, stream->info.size_bytes, &sync));
		has_sync |= sync < stream->info.size_bytes;
	}
	if (has_sync && ring->missing_bytes)
		return tw_recording_warn(recording,
					 "%" PRIu64 " bytes of the ring buffer are missing from "
					 "memory, the first at 0x%" PRIx64,
					 ring->missing_bytes, ring->first_missing);
	if (ring->missing_bytes)
		return tw_error_new(TW_ERR_FORMAT,
				    "the ring buffer at 0x%" PRIx64
				    " is missing from memory; " CHECK_OPTIONS,
				    ring->first_missing);
	return has_sync
		       ? NULL
		       : tw_error_new(TW_ERR_FORMAT, "the ring buffer holds no Intel PT sync point "
						     "(PSB); " CHECK_OPTIONS);
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)file;
	return options->flags & TW_OPEN_RING;
}

// A single range may have been saved by itself.
static bool is_memory(struct tw_bytes file, const struct tw_open_options *options)
{
	return (options->flags & (TW_OPEN_TOPA | TW_OPEN_TARGET)) || tw_is_dump(file) ||
	       file.size != single_range_bytes(options->output_mask);
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	TW_CLEANUP(deinit_ring)
	struct ring ring = { recording, recording->memory.images.dump, .is_circle = true };
	if (!is_memory(recording->file.bytes, options)) {
		TW_TRY(tw_dump_open(&ring.memory));
		TW_TRY(tw_dump_read_file(ring.memory, recording->file.bytes));
	}
	TW_TRY((options->flags & TW_OPEN_TOPA ? find_regions : find_single_range)(
		&ring, options->output_base, options->output_mask));
	assert(ring.regions.items);
	TW_TRY(check_size(&ring));
	struct region current = ring.regions.items[0];
	uint64_t written = options->output_mask >> 32;
	if (written > current.size_bytes)
		return tw_error_new(TW_ERR_USAGE,
				    "--output-mask puts the write position at 0x%" PRIx64
				    ", outside its buffer of 0x%" PRIx64 " bytes",
				    written, current.size_bytes);
	recording->ring_key =
		tw_hash(written, ring.regions.items, ring.regions.count * sizeof current);
	TW_TRY(tw_recording_add_bare_stream(recording, &ring.stream));
	ring.stream->starts_anywhere = true;
	if (ring.is_circle)
		TW_TRY(add_packets(&ring, current.address + written,
				   current.address + current.size_bytes));
	for (const struct region *region = ring.regions.items + 1;
	     region < ring.regions.items + ring.regions.count; region++)
		TW_TRY(add_packets(&ring, region->address, region->address + region->size_bytes));
	TW_TRY(add_packets(&ring, current.address, current.address + written));
	return check_packets(&ring);
}

const struct tw_source tw_source_ring = {
	.name = "ring", .takes_dump = true, .is_memory = is_memory, .detect = detect, .load = load
};
