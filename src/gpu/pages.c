// A page is a draft's, so a write goes to a copy. A checkpoint keeps the copy as a version.
#include "gpu/pages.h"

struct version {
	uint64_t checkpoint;
	uint8_t *bytes;
};

struct tw_gpu_kept_page {
	struct tw_gpu_draft_page draft;
	// What it held before its first version; and that again, unless it lies in a chunk.
	uint8_t *first, *own;
	TW_VEC(struct version) versions;
	bool is_written;
};

static struct tw_error *refuse(void)
{
	return tw_error_new(TW_ERR_FORMAT,
			    "the capture has changed since it was indexed; open it again");
}

// Sets `bytes` to all that a chunk has from an offset in the launch's notes on.
static struct tw_error *unpack_at(struct tw_gpu_pages *pages, uint64_t offset,
				  struct tw_bytes *bytes)
{
	const struct tw_chunk *chunks = pages->in->first_chunk;
	size_t rank = tw_rank(chunks, (size_t)(pages->in->end_chunk - chunks), sizeof *chunks,
			      offsetof(struct tw_chunk, offset), offset);
	if (!rank)
		return refuse();
	struct tw_buffer *unpacked = &pages->chunks.items[rank - 1];
	if (!unpacked->size)
		TW_TRY(tw_chunk_unpack(&chunks[rank - 1], unpacked));
	offset -= chunks[rank - 1].offset;
	if (offset >= unpacked->size)
		return refuse();
	*bytes = (struct tw_bytes){ unpacked->data + offset, unpacked->size - offset };
	return NULL;
}

static struct tw_error *fill(struct tw_gpu_pages *pages, const struct tw_gpu_stored_page *stored,
			     struct tw_gpu_kept_page *page)
{
	const struct tw_gpu_surveyed *in = pages->in;
	const struct tw_gpu_change *first = tw_gpu_changes_of(in, stored->address), *end = first;
	struct tw_bytes bytes;
	while (end < in->changes.items + in->changes.count && end->address == stored->address &&
	       end->cell < pages->cell)
		end++;
	TW_TRY(unpack_at(pages, stored->offset, &bytes));
	page->first = (uint8_t *)bytes.data;
	if (first == end && bytes.size >= TW_PAGE_BYTES)
		return NULL;
	TW_NEED(page->first = page->own = malloc(TW_PAGE_BYTES));
	for (size_t done = 0; done < TW_PAGE_BYTES; done += bytes.size) {
		TW_TRY(unpack_at(pages, stored->offset + done, &bytes));
		memcpy(page->own + done, bytes.data, TW_MIN(bytes.size, TW_PAGE_BYTES - done));
	}
	for (size_t start; first < end; first++)
		for (struct tw_reader pieces = tw_gpu_pieces_of(in, first);
		     tw_gpu_next_piece(&pieces, &start, &bytes);)
			memcpy(page->own + start, bytes.data, bytes.size);
	return NULL;
}

static struct tw_error *add_page(struct tw_gpu_pages *pages, uint64_t address, uint32_t *number)
{
	size_t rank = TW_RANK(&pages->in->pages, address, address);
	if (!rank || pages->in->pages.items[rank - 1].address != address)
		return tw_error_new(TW_ERR_NOT_FOUND, "no memory is mapped at %#" PRIx64, address);
	TW_NEED(TW_RESERVE(&pages->all, 1));
	struct tw_gpu_kept_page *page = calloc(1, sizeof *page);
	TW_NEED(page);
	pages->all.items[pages->all.count++] = page;
	TW_TRY(fill(pages, &pages->in->pages.items[rank - 1], page));
	page->draft.original = page->first;
	return tw_map_set(&pages->numbers, address, 0, *number = (uint32_t)pages->all.count);
}

static struct tw_error *find_page(struct tw_gpu_memory *view, uint64_t index, bool writes,
				  struct tw_gpu_recent_page *out)
{
	struct tw_gpu_pages *pages = (struct tw_gpu_pages *)view;
	uint32_t number = tw_map_get(&pages->numbers, index * TW_PAGE_BYTES, 0);
	if (!number)
		TW_TRY(add_page(pages, index * TW_PAGE_BYTES, &number));
	struct tw_gpu_kept_page *page = pages->all.items[number - 1];
	if (writes && !page->is_written)
		TW_TRY(TW_PUSH(&pages->written, page));
	page->is_written |= writes;
	if (writes && !page->draft.copy) {
		TW_NEED(page->draft.copy = calloc(2, TW_PAGE_BYTES));
		memcpy(page->draft.copy, page->draft.original, TW_PAGE_BYTES);
	}
	// Having read every line, it need not look at the marks.
	page->draft.lines_read = UINT64_MAX;
	*out = (struct tw_gpu_recent_page){ index + 1, .draft = &page->draft };
	return NULL;
}

struct tw_error *tw_gpu_pages_save(struct tw_gpu_pages *pages, size_t checkpoint)
{
	TW_EACH (each, &pages->written) {
		struct tw_gpu_kept_page *page = *each;
		if (!page->draft.copy)
			continue;
		TW_TRY(TW_PUSH(&page->versions, (struct version){ checkpoint, page->draft.copy }));
		page->draft.original = TW_TAKE(page->draft.copy);
	}
	return NULL;
}

void tw_gpu_pages_restore(struct tw_gpu_pages *pages, size_t checkpoint)
{
	TW_EACH (each, &pages->written) {
		struct tw_gpu_kept_page *page = *each;
		size_t rank = TW_RANK(&page->versions, checkpoint, checkpoint);
		free(TW_TAKE(page->draft.copy));
		page->draft.original = rank ? page->versions.items[rank - 1].bytes : page->first;
	}
}

void tw_gpu_pages_settle(struct tw_gpu_pages *pages)
{
	tw_gpu_pages_restore(pages, SIZE_MAX);
	TW_EACH (each, &pages->written) {
		struct tw_gpu_kept_page *page = *each;
		TW_EACH (version, &page->versions) {
			free(page->own);
			page->first = page->own = version->bytes;
		}
		free(page->versions.items);
		memset(&page->versions, 0, sizeof page->versions);
		page->is_written = false;
	}
	pages->written.count = 0;
}

static void forget(struct tw_gpu_pages *pages, bool keeps_chunks)
{
	tw_gpu_pages_settle(pages);
	TW_EACH (page, &pages->all) {
		free((*page)->own);
		free(*page);
	}
	pages->all.count = 0;
	tw_map_clear(&pages->numbers);
	tw_gpu_memory_set_root(&pages->view, 0);
	while (!keeps_chunks && pages->chunks.count)
		tw_buffer_deinit(&pages->chunks.items[--pages->chunks.count]);
}

struct tw_error *tw_gpu_pages_aim(struct tw_gpu_pages *pages, const struct tw_gpu_surveyed *in,
				  size_t cell)
{
	forget(pages, in == pages->in);
	pages->view.find_page = find_page;
	pages->in = in;
	pages->cell = cell;
	TW_NEED(TW_EXTEND(&pages->chunks, (size_t)(in->end_chunk - in->first_chunk)));
	return NULL;
}

void tw_gpu_pages_deinit(struct tw_gpu_pages *pages)
{
	forget(pages, false);
	free(pages->chunks.items);
	free(pages->all.items);
	free(pages->written.items);
	tw_map_deinit(&pages->numbers);
}
