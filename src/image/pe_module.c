#include "image/pe_module.h"

#define MAX_TABLE_BYTES (32 * TW_MIB)
#define MAX_DEBUG_ENTRIES 32

static void copy_part(struct tw_dump *dump, const struct tw_image *image, uint64_t place,
		      uint64_t size)
{
	struct tw_bytes all = image->pe.loaded;
	if (place < all.size)
		tw_dump_read_virtual(dump, image->loaded_at + place, (uint8_t *)all.data + place,
				     TW_MIN(TW_MIN(size, MAX_TABLE_BYTES), all.size - place));
}

static struct tw_error *copy_tables(struct tw_dump *dump, struct tw_image *image, uint32_t size)
{
	static const enum tw_pe_directory wanted[] = { TW_PE_EXPORTS, TW_PE_FUNCTIONS,
						       TW_PE_DEBUG };
	struct tw_pe *pe = &image->pe;
	TW_TRY(tw_pe_reserve(pe, size));
	copy_part(dump, image, 0, TW_PAGE_BYTES);
	TW_TRY(tw_pe_read_loaded(pe, &image->layout));
	for (size_t i = 0; i < TW_COUNT(wanted); i++)
		copy_part(dump, image, pe->directories[wanted[i]].place,
			  pe->directories[wanted[i]].size_bytes);
	struct tw_reader in = tw_pe_directory(pe, TW_PE_DEBUG);
	for (size_t i = 0; i < MAX_DEBUG_ENTRIES && !in.overrun; i++) {
		tw_reader_take(&in, 16);
		uint32_t record_bytes = tw_reader_u32(&in);
		copy_part(dump, image, tw_reader_u32(&in), TW_MIN(record_bytes, TW_PAGE_BYTES));
		tw_reader_u32(&in);
	}
	tw_layout_deinit(&image->layout);
	return tw_pe_read_loaded(pe, &image->layout);
}

struct tw_error *tw_pe_module_recall(const struct tw_images *images, struct tw_image *image)
{
	const struct tw_module *module = image->module;
	uint8_t header[TW_PAGE_BYTES] = { 0 };
	if (images->dump)
		tw_dump_read_virtual(images->dump, module->start, header, sizeof header);
	uint32_t size = tw_pe_measure((struct tw_bytes){ header, sizeof header });
	if (size) {
		TW_TRY(copy_tables(images->dump, image, size));
	} else {
		image->layout.format = TW_FORMAT_PE;
		image->pe = (struct tw_pe){ .base = module->start,
					    .timestamp = module->timestamp,
					    .size_bytes = (uint32_t)(module->end - module->start) };
		TW_TRY(TW_PUSH(&image->layout.segments,
			       (struct tw_load_segment){ module->start, 0, image->pe.size_bytes,
							 true, false }));
	}
	if (module->id.size) {
		image->layout.build_id = module->id;
		image->pe.pdb_path = module->id.size == TW_PDB_ID_BYTES ? module->pdb_path : NULL;
	}
	return NULL;
}
