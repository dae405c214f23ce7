// The ring buffer that IA32_RTIT_OUTPUT_BASE and IA32_RTIT_OUTPUT_MASK_PTRS describe, in an image
// of physical memory. Nothing says whether it has wrapped, so it is always read from the write
// position round to the write position. The part that was never written holds no sync point.
#include "source/recording.h"

#include <assert.h>

#define ENTRY_BYTES 8
#define ENTRY_END 1
#define ENTRY_STOP 0x10
#define ADDRESS_MASK 0x000ffffffffff000

struct ring {
	// In the order they are written, from the current one.
	TW_VEC(struct tw_bytes) regions;
	uint64_t total_bytes;
	// A region that stops tracing was met, so the chain need not come back.
	bool stops;
	// Regions after the first have been written to, for all we know.
	bool is_circle;
	struct tw_map tables;
};

static void deinit_ring(struct ring *ring)
{
	free(ring->regions.items);
	tw_map_deinit(&ring->tables);
}

static struct tw_error *add_region(struct ring *ring, struct tw_bytes memory, uint64_t address,
				   uint64_t size)
{
	struct tw_reader region = tw_reader_at(memory, address, size);
	if (region.overrun)
		return tw_error_new(TW_ERR_FORMAT,
				    "the buffer of 0x%" PRIx64 " bytes at 0x%" PRIx64
				    " is past the end of the file (0x%zx bytes); check "
				    "--output-base, --output-mask and --topa",
				    size, address, memory.size);
	ring->total_bytes += size;
	if (ring->total_bytes > memory.size)
		return tw_error_new(TW_ERR_FORMAT, "the ToPA table has no end: its regions are "
						   "more than all the memory; check --output-base");
	return TW_PUSH(&ring->regions, (struct tw_bytes){ region.at, size });
}

static struct tw_error *find_single_range(struct ring *ring, struct tw_bytes memory, uint64_t base,
					  uint64_t mask)
{
	uint64_t size = (uint64_t)((uint32_t)mask | 0x7f) + 1;
	if (size & (size - 1))
		return tw_error_new(
			TW_ERR_USAGE,
			"--output-mask 0x%" PRIx64
			" gives a size that is no power of two; for a table of regions, add --topa",
			mask);
	return add_region(ring, memory, memory.size == size ? 0 : base, size);
}

static struct tw_error *read_entry(struct tw_bytes memory, uint64_t at, uint64_t *entry)
{
	struct tw_reader in = tw_reader_at(memory, at, ENTRY_BYTES);
	*entry = tw_reader_u64(&in);
	if (in.overrun)
		return tw_error_new(TW_ERR_FORMAT,
				    "the ToPA entry at 0x%" PRIx64
				    " is past the end of the file (0x%zx bytes); check "
				    "--output-base and --output-mask",
				    at, memory.size);
	return NULL;
}

// Adds the regions of the entries from `at` until the chain comes to `until`.
static struct tw_error *follow_entries(struct ring *ring, struct tw_bytes memory, uint64_t at,
				       uint64_t until)
{
	do {
		uint64_t entry;
		TW_TRY(read_entry(memory, at, &entry));
		if (entry & ENTRY_END) {
			at = entry & ADDRESS_MASK;
			if (tw_map_get(&ring->tables, at, 0) ||
			    (at == until && !ring->regions.count))
				return tw_error_new(TW_ERR_FORMAT,
						    "the ToPA tables loop at 0x%" PRIx64
						    " without coming back to the current region; "
						    "check --output-base and --output-mask",
						    at);
			TW_TRY(tw_map_set(&ring->tables, at, 0, 1));
			continue;
		}
		TW_TRY(add_region(ring, memory, entry & ADDRESS_MASK,
				  TW_PAGE_BYTES << (entry >> 6 & 15)));
		ring->stops |= entry & ENTRY_STOP;
		at += ENTRY_BYTES;
	} while (at != until);
	return NULL;
}

static struct tw_error *find_regions(struct ring *ring, struct tw_bytes memory, uint64_t base,
				     uint64_t mask)
{
	uint64_t current = tw_add_clamped(base, ((uint32_t)mask >> 7) * (uint64_t)ENTRY_BYTES);
	struct tw_error *error = follow_entries(ring, memory, current, current);
	if (!error || !ring->stops)
		return error;
	// A chain that ends was written once, from the start of its table.
	tw_error_free(error);
	ring->regions.count = 1;
	ring->total_bytes = 0;
	ring->is_circle = false;
	tw_map_deinit(&ring->tables);
	return current == base ? NULL : follow_entries(ring, memory, base, current);
}

static bool detect(struct tw_bytes file, const struct tw_open_options *options)
{
	(void)file;
	return options->flags & TW_OPEN_RING;
}

static struct tw_error *load(struct tw_recording *recording, const struct tw_open_options *options)
{
	TW_CLEANUP(deinit_ring) struct ring ring = { .is_circle = true };
	TW_TRY((options->flags & TW_OPEN_TOPA ? find_regions : find_single_range)(
		&ring, recording->file.bytes, options->output_base, options->output_mask));
	assert(ring.regions.items);
	struct tw_bytes current = ring.regions.items[0];
	uint64_t written = options->output_mask >> 32;
	if (written > current.size)
		return tw_error_new(TW_ERR_USAGE,
				    "--output-mask puts the write position at 0x%" PRIx64
				    ", outside its buffer of 0x%zx bytes",
				    written, current.size);
	struct tw_stream *stream;
	TW_TRY(tw_recording_add_bare_stream(recording, &stream));
	stream->starts_anywhere = true;
	if (ring.is_circle)
		TW_TRY(tw_recording_add_bytes(
			recording, stream,
			(struct tw_bytes){ current.data + written, current.size - written }));
	for (size_t i = 1; i < ring.regions.count; i++)
		TW_TRY(tw_recording_add_bytes(recording, stream, ring.regions.items[i]));
	TW_TRY(tw_recording_add_bytes(recording, stream,
				      (struct tw_bytes){ current.data, written }));
	TW_CLEANUP(tw_window_deinit) struct tw_window window = { 0 };
	uint64_t sync;
	TW_TRY(tw_window_find_sync(&window, stream, 0, stream->info.size_bytes, &sync));
	if (sync == stream->info.size_bytes)
		return tw_error_new(TW_ERR_FORMAT,
				    "the ring buffer holds no Intel PT sync point (PSB); check "
				    "--output-base, --output-mask and --topa");
	return NULL;
}

const struct tw_source tw_source_ring = { .name = "ring", .detect = detect, .load = load };
