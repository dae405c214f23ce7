#include "record/bounds.h"

#include "base/function_name.h"

static void deinit_memory(struct tw_memory *memory)
{
	tw_names_forget(memory);
	tw_memory_deinit(memory);
}

static struct tw_error *match(struct tw_bounds *bounds, struct tw_image *image, unsigned index)
{
	struct tw_symbols *symbols = &image->names->symbols;
	const char *plain = tw_demangle(&symbols->arena, bounds->names[index]);
	TW_NEED(plain);
	struct tw_function_name wanted = tw_function_name_of(plain);
	TW_EACH (entry, &symbols->entries) {
		if (entry->is_resolver || !tw_function_name_may_match(&wanted, entry->name))
			continue;
		TW_NEED(tw_symbols_name(symbols, entry));
		if (!tw_function_name_matches(&wanted, entry->name))
			continue;
		bounds->found |= 1u << index;
		TW_TRY(TW_PUSH(
			&bounds->entries,
			(struct tw_bound_entry){ tw_layout_offset(&image->layout, entry->address),
						 1u << index }));
	}
	return NULL;
}

static struct tw_error *search(struct tw_bounds *bounds, const char *path, struct tw_bytes file)
{
	TW_CLEANUP(deinit_memory) struct tw_memory memory = { 0 };
	struct tw_image *image;
	TW_TRY(tw_memory_init(&memory, NULL, path));
	TW_TRY(tw_images_add(&memory.images, path, TW_IMAGE_EMBEDDED, &image));
	image->bytes = file;
	TW_TRY(tw_names_read(&memory, image, TW_NAMES_SYMBOLS));
	for (unsigned i = 0; i < TW_COUNT(bounds->names); i++)
		if (bounds->names[i])
			TW_TRY(match(bounds, image, i));
	return TW_PUSH(&bounds->entries, (struct tw_bound_entry){ 0 });
}

struct tw_error *tw_bounds_find(struct tw_bounds *bounds, const char *path,
				const struct tw_mirrored_region *region, struct tw_map *addresses)
{
	if (!bounds->names[0] && !bounds->names[1])
		return NULL;
	uint32_t first = tw_map_get(&bounds->searched, region->image, 0);
	if (!first) {
		first = (uint32_t)bounds->entries.count + 1;
		TW_TRY(search(bounds, path,
			      (struct tw_bytes){ region->bytes.data - region->offset,
						 region->bytes.size + region->offset }));
		TW_TRY(tw_map_set(&bounds->searched, region->image, 0, first));
	}
	for (const struct tw_bound_entry *entry = &bounds->entries.items[first - 1]; entry->bound;
	     entry++) {
		uint64_t address = region->start + entry->offset - region->offset;
		if (address >= region->start && address < region->end)
			TW_TRY(tw_map_set(addresses, address, 0,
					  tw_map_get(addresses, address, 0) | entry->bound));
	}
	return NULL;
}

void tw_bounds_deinit(struct tw_bounds *bounds)
{
	tw_map_deinit(&bounds->searched);
	free(bounds->entries.items);
}
