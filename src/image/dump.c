#include "image/dump.h"

#define ENTRY_BYTES 8
#define ENTRY_COUNT 512
#define ENTRY_PRESENT 1
#define ENTRY_LARGE 0x80
#define ENTRY_PROTOTYPE 0x400
#define ENTRY_STANDBY 0x800
#define CR0_PAGING 0x80000000
#define CR4_FIVE_LEVELS 0x1000

struct tw_error *tw_dump_open(struct tw_dump **out)
{
	TW_NEED(*out = calloc(1, sizeof **out));
	pthread_mutex_init(&(*out)->lock, NULL);
	(*out)->levels = 4;
	(*out)->end = UINT64_MAX;
	return NULL;
}

void tw_dump_close(struct tw_dump *dump)
{
	if (!dump)
		return;
	if (dump->close)
		dump->close(dump);
	free(dump->areas.items);
	free(dump->modules.items);
	free(dump->pages.items);
	tw_map_deinit(&dump->page_numbers);
	tw_arena_deinit(&dump->arena);
	tw_file_deinit(&dump->file);
	free(dump);
}

void tw_dump_set_paging(struct tw_dump *dump, uint64_t cr0, uint64_t cr3, uint64_t cr4,
			bool is_64_bit)
{
	dump->is_unpaged = !(cr0 & CR0_PAGING);
	dump->levels = cr4 & CR4_FIVE_LEVELS ? 5 : 4;
	dump->root = is_64_bit && !dump->is_unpaged ? tw_root_of(cr3) : 0;
	if (!is_64_bit && !dump->is_unpaged)
		dump->warning =
			"the processor's page tables are those of 32-bit x86, which are not "
			"read; pass the code with --image FILE@ADDR";
}

struct tw_error *tw_areas_add(tw_areas *list, uint64_t address, struct tw_bytes file,
			      uint64_t offset, uint64_t size)
{
	if (offset >= file.size)
		return NULL;
	uint64_t end = tw_add_clamped(address, TW_MIN(size, file.size - offset));
	return address < end ? TW_PUSH(list, (struct tw_area){ address, end, file.data + offset })
			     : NULL;
}

static int compare_areas(const void *left, const void *right)
{
	const struct tw_area *a = left, *b = right;
	return a->start != b->start ? TW_COMPARE(a->start, b->start) : TW_COMPARE(a->data, b->data);
}

static struct tw_area narrow(struct tw_area area, uint64_t start, uint64_t end)
{
	start = TW_MAX(start, area.start);
	return (struct tw_area){ start, TW_MIN(end, area.end),
				 area.data ? area.data + (start - area.start) : NULL };
}

struct tw_error *tw_areas_sort(tw_areas *list)
{
	TW_SORT(list, compare_areas);
	tw_areas all = *list, open = { 0 };
	struct tw_error *error = NULL;
	uint64_t at = 0;
	*list = (tw_areas){ 0 };
	// Those that have begun are stacked, and the top one supplies the bytes.
	for (size_t i = 0; i <= all.count && !error; i++) {
		uint64_t until = i < all.count ? all.items[i].start : UINT64_MAX;
		while (open.count && at < until && !error) {
			struct tw_area top = open.items[open.count - 1];
			if (top.end > at)
				error = TW_PUSH(list, narrow(top, at, until));
			at = TW_MAX(at, TW_MIN(top.end, until));
			open.count -= top.end <= until;
		}
		at = until;
		if (i < all.count && !error)
			error = TW_PUSH(&open, all.items[i]);
	}
	free(all.items);
	free(open.items);
	return error;
}

struct tw_area tw_areas_find(const tw_areas *list, uint64_t address)
{
	size_t count = TW_RANK(list, start, address);
	if (count && address < list->items[count - 1].end)
		return list->items[count - 1];
	return (struct tw_area){ count ? list->items[count - 1].end : 0,
				 count < list->count ? list->items[count].start : UINT64_MAX,
				 NULL };
}

static struct tw_area page_at(uint64_t address)
{
	address -= address % TW_PAGE_BYTES;
	return (struct tw_area){ address, tw_add_clamped(address, TW_PAGE_BYTES), NULL };
}

// A page that there is no memory to remember counts as missing.
struct tw_area tw_dump_find(struct tw_dump *dump, uint64_t address)
{
	if (!dump->fetch)
		return tw_areas_find(&dump->areas, address);
	struct tw_area page = page_at(address);
	pthread_mutex_lock(&dump->lock);
	uint32_t number = tw_map_get(&dump->page_numbers, page.start, 0);
	if (!number && tw_succeeded(TW_PUSH(
			       &dump->pages,
			       (struct tw_dump_page){ page.start, dump->fetch(dump, page.start) })))
		tw_succeeded(tw_map_set(&dump->page_numbers, page.start, 0,
					number = (uint32_t)dump->pages.count));
	page.data = number ? dump->pages.items[number - 1].data : NULL;
	pthread_mutex_unlock(&dump->lock);
	return page;
}

static bool copy_out(struct tw_dump *dump, bool is_virtual, uint64_t address, uint8_t *out,
		     size_t size)
{
	bool is_whole = true;
	for (size_t done = 0, part; done < size; done += part) {
		uint64_t at = address + done;
		struct tw_area found =
			is_virtual ? tw_dump_find_virtual(dump, 0, at) : tw_dump_find(dump, at);
		if (at >= found.end)
			return false;
		part = TW_MIN(size - done, found.end - at);
		is_whole &= !!found.data;
		if (found.data)
			memcpy(out + done, found.data + (at - found.start), part);
	}
	return is_whole;
}

bool tw_dump_read(struct tw_dump *dump, uint64_t address, void *out, size_t size)
{
	return copy_out(dump, false, address, out, size);
}

bool tw_dump_read_virtual(struct tw_dump *dump, uint64_t address, void *out, size_t size)
{
	return copy_out(dump, true, address, out, size);
}

// 0 unless the entry is in the dump and points somewhere.
static uint64_t read_entry(struct tw_dump *dump, uint64_t table, uint64_t index)
{
	uint64_t entry = 0;
	if (!tw_dump_read(dump, table + index * ENTRY_BYTES, &entry, ENTRY_BYTES))
		return 0;
	if (entry & ENTRY_PRESENT)
		return entry & ~dump->encryption_mask;
	return dump->has_standby_pages &&
			       (entry & (ENTRY_STANDBY | ENTRY_PROTOTYPE)) == ENTRY_STANDBY
		       ? entry & ~(uint64_t)ENTRY_LARGE
		       : 0;
}

// How many of a table's next entries, in that direction, go on with the same physical memory.
static uint64_t count_neighbours(struct tw_dump *dump, uint64_t table, uint64_t index, int step)
{
	uint64_t frame = tw_root_of(read_entry(dump, table, index)), count = 0;
	for (uint64_t entry; (index += (uint64_t)step) < ENTRY_COUNT &&
			     (entry = read_entry(dump, table, index)) &&
			     tw_root_of(entry) == (frame += (uint64_t)step * TW_PAGE_BYTES);)
		count++;
	return count;
}

// An area is made as long as can be, since the decoder is slower from one to another.
static struct tw_area walk(struct tw_dump *dump, uint64_t table, uint64_t address)
{
	unsigned shift = 12 + 9 * dump->levels;
	uint64_t top = address >> (shift - 1), entry = 0, index = 0;
	if (top && top != UINT64_MAX >> (shift - 1))
		return page_at(address);
	while (shift > 12 && !(shift <= 30 && (entry & ENTRY_LARGE))) {
		table = entry ? tw_root_of(entry) : table;
		shift -= 9;
		if (!(entry = read_entry(dump, table,
					 index = address >> shift & (ENTRY_COUNT - 1))))
			return page_at(address);
	}
	uint64_t frame = tw_root_of(entry) >> shift << shift, first = frame,
		 end = frame + ((uint64_t)1 << shift);
	if (shift == 12 && !dump->fetch) {
		first -= count_neighbours(dump, table, index, -1) * TW_PAGE_BYTES;
		end += count_neighbours(dump, table, index, 1) * TW_PAGE_BYTES;
	}
	struct tw_area found =
		narrow(tw_dump_find(dump, frame + (address & tw_low_bits(shift))), first, end);
	uint64_t start = found.start + (address >> shift << shift) - frame;
	return (struct tw_area){ start, tw_add_clamped(start, found.end - found.start),
				 found.data };
}

struct tw_area tw_dump_find_virtual(struct tw_dump *dump, uint64_t root, uint64_t address)
{
	root = root ? root : dump->root;
	if (!dump->is_physical || (!root && dump->is_unpaged))
		return tw_dump_find(dump, address);
	if (!root)
		return (struct tw_area){ 0, UINT64_MAX, NULL };
	struct tw_area found = walk(dump, root, address), page = page_at(address);
	if (found.data || !dump->root || root == dump->root || !(address >> 63))
		return found;
	// The tables of a process that has since ended are gone, but it had the same kernel.
	return narrow(walk(dump, dump->root, address), page.start, page.end);
}
