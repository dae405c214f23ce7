#include "image/dump_file.h"

#include <sys/mman.h>

#define GROUP_BYTES ((size_t)512)

static const struct tw_dump_format *find_format(struct tw_bytes file)
{
	static const struct tw_dump_format *const formats[] = { &tw_dump_elf, &tw_dump_kdump,
								&tw_dump_minidump,
								&tw_dump_windows };
	for (size_t i = 0; i < TW_COUNT(formats); i++)
		if (formats[i]->detect(file))
			return formats[i];
	return NULL;
}

bool tw_is_dump(struct tw_bytes file)
{
	return find_format(file);
}

struct tw_error *tw_dump_read_file(struct tw_dump *dump, struct tw_bytes file)
{
	const struct tw_dump_format *format = find_format(file);
	// Otherwise the kernel reads megabytes around each page table.
	madvise((void *)file.data, file.size, MADV_RANDOM);
	dump->kind = format ? format->name : "ring";
	if (format)
		return format->read(dump, file);
	dump->is_physical = true;
	dump->end = file.size;
	return tw_areas_add(&dump->areas, 0, file, 0, file.size);
}

const char *tw_dump_text(struct tw_dump *dump, struct tw_bytes utf16)
{
	TW_AUTO_BUFFER struct tw_buffer marked = { 0 }, converted = { 0 };
	struct tw_bytes text = { 0 };
	tw_buffer_number(&marked, 0xfeff, 2);
	tw_buffer_add(&marked, utf16.data, utf16.size);
	if (marked.failed ||
	    !tw_succeeded(tw_text_of(tw_buffer_bytes(&marked), &converted, &text)) || !text.size)
		return marked.failed ? NULL : "[unnamed]";
	return tw_arena_text(&dump->arena, (const char *)text.data, text.size);
}

static uint64_t count_bits(const uint8_t *bytes, size_t size)
{
	uint64_t count = 0;
	for (size_t at = 0; at < size; at += 8) {
		uint64_t word =
			size - at >= 8 ? tw_load(bytes + at, 8) : tw_load(bytes + at, size - at);
		count += !word ? 0 : word == UINT64_MAX ? 64 : (uint64_t)__builtin_popcountll(word);
	}
	return count;
}

uint64_t tw_page_bitmap_rank(struct tw_page_bitmap *bitmap, uint64_t page)
{
	const uint8_t *bits = bitmap->bits.data;
	uint64_t at = page / 8, group = at / GROUP_BYTES;
	if (at >= bitmap->bits.size || !(bits[at] >> page % 8 & 1))
		return TW_UNKNOWN;
	for (size_t known; (known = bitmap->counts.count) <= group;)
		if (!tw_succeeded(
			    TW_PUSH(&bitmap->counts,
				    known ? bitmap->counts.items[known - 1] +
						    count_bits(bits + (known - 1) * GROUP_BYTES,
							       GROUP_BYTES)
					  : 0)))
			return TW_UNKNOWN;
	return bitmap->counts.items[group] +
	       count_bits(bits + group * GROUP_BYTES, at % GROUP_BYTES) +
	       (uint64_t)__builtin_popcountll(bits[at] & tw_low_bits(page % 8));
}
