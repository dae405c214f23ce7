#include "image/pe.h"

#include <sys/mman.h>

#define HEADER_PLACE_AT 0x3c
#define MAGIC_32_BIT 0x10b
#define RELOCATIONS_STRIPPED 1
#define DEBUG_ENTRY_BYTES 28
#define DEBUG_CODEVIEW 2
#define RELOCATE_32_BITS 3
#define RELOCATE_64_BITS 10

struct header {
	uint16_t machine, flags;
	uint32_t size_bytes;
	bool is_32_bit;
};

static struct tw_reader after_signature(struct tw_bytes bytes)
{
	struct tw_reader in = tw_reader_at(bytes, HEADER_PLACE_AT, 4);
	in = tw_reader_from(bytes, tw_reader_u32(&in));
	in.overrun |= tw_reader_u32(&in) != tw_load("PE\0", 4) || memcmp(bytes.data, "MZ", 2) != 0;
	return in;
}

bool tw_is_pe(struct tw_bytes bytes)
{
	return bytes.size > HEADER_PLACE_AT && !after_signature(bytes).overrun;
}

static void read_optional_header(struct tw_pe *pe, struct header *header, struct tw_reader *in)
{
	header->is_32_bit = tw_reader_u16(in) == MAGIC_32_BIT;
	size_t word = header->is_32_bit ? 4 : 8;
	tw_reader_take(in, 30 - word);
	pe->base = pe->relocated_base = tw_reader_number(in, word);
	tw_reader_take(in, 24);
	pe->size_bytes = tw_reader_u32(in);
	header->size_bytes = tw_reader_u32(in);
	tw_reader_take(in, 12 + 4 * word);
	for (uint32_t i = 0, count = tw_reader_u32(in); i < count && i < TW_PE_DIRECTORY_COUNT;
	     i++) {
		pe->directories[i].place = tw_reader_u32(in);
		pe->directories[i].size_bytes = tw_reader_u32(in);
	}
}

static bool read_headers(struct tw_pe *pe, struct header *header, struct tw_bytes bytes)
{
	struct tw_reader in = after_signature(bytes);
	header->machine = tw_reader_u16(&in);
	uint64_t section_count = tw_reader_u16(&in);
	pe->timestamp = tw_reader_u32(&in);
	uint64_t symbols_at = tw_reader_u32(&in);
	uint64_t symbol_bytes = (uint64_t)tw_reader_u32(&in) * TW_COFF_SYMBOL_BYTES;
	uint16_t optional_bytes = tw_reader_u16(&in);
	header->flags = tw_reader_u16(&in);
	struct tw_reader optional = tw_reader_part(&in, optional_bytes);
	read_optional_header(pe, header, &optional);
	pe->sections = tw_reader_rest(tw_reader_part(&in, section_count * TW_PE_SECTION_BYTES));
	if (symbols_at) {
		pe->symbols = tw_reader_rest(tw_reader_at(pe->file, symbols_at, symbol_bytes));
		pe->strings = tw_reader_rest(tw_reader_from(pe->file, symbols_at + symbol_bytes));
	}
	return !in.overrun && !optional.overrun && pe->size_bytes &&
	       pe->size_bytes <= TW_PE_MAX_BYTES;
}

uint32_t tw_pe_measure(struct tw_bytes header)
{
	struct tw_pe pe = { 0 };
	return tw_is_pe(header) && read_headers(&pe, &(struct header){ 0 }, header) ? pe.size_bytes
										    : 0;
}

bool tw_pe_section(const struct tw_pe *pe, size_t index, struct tw_pe_section *out)
{
	struct tw_reader in =
		tw_reader_at(pe->sections, index * TW_PE_SECTION_BYTES, TW_PE_SECTION_BYTES);
	if (in.overrun)
		return false;
	snprintf(out->name, sizeof out->name, "%.8s", (const char *)tw_reader_take(&in, 8));
	if (*out->name == '/') {
		struct tw_reader name =
			tw_reader_from(pe->strings, strtoul(out->name + 1, NULL, 10));
		snprintf(out->name, sizeof out->name, "%s", tw_reader_string(&name));
	}
	uint32_t size = tw_reader_u32(&in);
	out->place = tw_reader_u32(&in);
	uint32_t stored_bytes = tw_reader_u32(&in), offset = tw_reader_u32(&in);
	out->size_bytes = size ? size : stored_bytes;
	// The loader needs none of the padding that follows a section in the file.
	stored_bytes = offset ? TW_MIN(stored_bytes, out->size_bytes) : 0;
	struct tw_reader stored = tw_reader_at(pe->file, offset, stored_bytes);
	out->stored = (struct tw_bytes){ stored.overrun ? NULL : stored.at, stored_bytes };
	tw_reader_take(&in, 12);
	out->is_code = tw_reader_u32(&in) & TW_PE_SECTION_EXECUTES;
	return true;
}

struct tw_reader tw_pe_from(const struct tw_pe *pe, uint64_t place)
{
	return tw_reader_from(pe->loaded, place);
}

struct tw_reader tw_pe_directory(const struct tw_pe *pe, enum tw_pe_directory which)
{
	return tw_reader_at(pe->loaded, pe->directories[which].place,
			    pe->directories[which].size_bytes);
}

struct tw_error *tw_pe_reserve(struct tw_pe *pe, uint32_t size_bytes)
{
	uint8_t *loaded = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	TW_NEED(loaded != MAP_FAILED);
	pe->loaded = (struct tw_bytes){ loaded, size_bytes };
	return NULL;
}

static struct tw_error *load_sections(struct tw_pe *pe, const struct header *header)
{
	TW_TRY(tw_pe_reserve(pe, pe->size_bytes));
	uint8_t *loaded = (uint8_t *)pe->loaded.data;
	memcpy(loaded, pe->file.data,
	       TW_MIN(TW_MIN(header->size_bytes, pe->size_bytes), pe->file.size));
	struct tw_pe_section section;
	for (size_t i = 0; tw_pe_section(pe, i, &section); i++) {
		if (!section.stored.size || tw_starts_with(section.name, ".debug"))
			continue;
		if (!section.stored.data)
			return tw_error_new(TW_ERR_FORMAT, "the image is cut short; copy it again");
		if (section.place + section.stored.size > pe->size_bytes)
			return tw_error_new(TW_ERR_FORMAT,
					    "damaged PE header: a section lies outside the image");
		memcpy(loaded + section.place, section.stored.data, section.stored.size);
	}
	return NULL;
}

struct tw_build_id tw_pdb_id(const uint8_t guid[16], uint32_t age)
{
	static const uint8_t order[16] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
	struct tw_build_id id = { .size = TW_PDB_ID_BYTES };
	for (size_t i = 0; i < sizeof order; i++)
		id.bytes[i] = guid[order[i]];
	age = __builtin_bswap32(age);
	memcpy(id.bytes + sizeof order, &age, sizeof age);
	return id;
}

bool tw_pe_read_pdb_record(struct tw_reader in, struct tw_build_id *id, const char **path)
{
	uint32_t signature = tw_reader_u32(&in);
	const uint8_t *guid = tw_reader_take(&in, 16);
	uint32_t age = tw_reader_u32(&in);
	if (in.overrun || signature != tw_load("RSDS", 4))
		return false;
	*id = tw_pdb_id(guid, age);
	*path = tw_reader_string(&in);
	return true;
}

static void find_pdb(struct tw_pe *pe, struct tw_layout *layout)
{
	struct tw_reader in = tw_pe_directory(pe, TW_PE_DEBUG);
	while (!in.overrun && tw_reader_left(&in) >= DEBUG_ENTRY_BYTES) {
		tw_reader_take(&in, 12);
		uint32_t type = tw_reader_u32(&in), size = tw_reader_u32(&in),
			 place = tw_reader_u32(&in), offset = tw_reader_u32(&in);
		if (type == DEBUG_CODEVIEW &&
		    tw_pe_read_pdb_record(place ? tw_reader_at(pe->loaded, place, size)
						: tw_reader_at(pe->file, offset, size),
					  &layout->build_id, &pe->pdb_path))
			return;
	}
}

static struct tw_error *describe(const struct tw_pe *pe, const struct header *header,
				 struct tw_layout *layout)
{
	static const struct {
		uint16_t machine;
		enum tw_mode mode;
	} machines[] = { { TW_PE_MACHINE_X86_64, TW_MODE_X86_64 },
			 { TW_PE_MACHINE_X86, TW_MODE_X86_32 },
			 { TW_PE_MACHINE_ARM64, TW_MODE_AARCH64 } };
	for (size_t i = 0; i < TW_COUNT(machines); i++) {
		layout->is_known |= header->machine == machines[i].machine;
		if (header->machine == machines[i].machine)
			layout->mode = machines[i].mode;
	}
	layout->is_32_bit = header->is_32_bit;
	layout->is_fixed = header->flags & RELOCATIONS_STRIPPED;
	TW_TRY(TW_PUSH(&layout->segments,
		       (struct tw_load_segment){ pe->base, 0, header->size_bytes, false, true }));
	struct tw_pe_section section;
	for (size_t i = 0; tw_pe_section(pe, i, &section); i++) {
		layout->has_code |= section.is_code;
		TW_TRY(TW_PUSH(&layout->segments,
			       (struct tw_load_segment){ pe->base + section.place, section.place,
							 section.size_bytes, section.is_code,
							 false }));
	}
	return NULL;
}

static struct tw_error *read_image(struct tw_pe *pe, struct tw_layout *layout,
				   struct tw_bytes bytes)
{
	struct header header;
	layout->format = TW_FORMAT_PE;
	if (!read_headers(pe, &header, bytes))
		return tw_error_new(TW_ERR_FORMAT, "damaged PE header");
	if (pe->file.size)
		TW_TRY(load_sections(pe, &header));
	find_pdb(pe, layout);
	return describe(pe, &header, layout);
}

struct tw_error *tw_pe_read(struct tw_pe *pe, struct tw_layout *layout, struct tw_bytes file)
{
	return read_image(pe, layout, pe->file = file);
}

struct tw_error *tw_pe_read_loaded(struct tw_pe *pe, struct tw_layout *layout)
{
	return read_image(pe, layout, pe->loaded);
}

void tw_pe_relocate(struct tw_pe *pe, uint64_t base)
{
	uint64_t distance = base - pe->relocated_base;
	struct tw_reader in = tw_pe_directory(pe, TW_PE_RELOCATIONS);
	pe->relocated_base = base;
	while (distance && pe->file.size && tw_reader_left(&in) && !in.overrun) {
		uint64_t page = tw_reader_u32(&in), size = tw_reader_u32(&in);
		for (struct tw_reader block = tw_reader_part(&in, size - 8);
		     !block.overrun && tw_reader_left(&block);) {
			uint16_t entry = tw_reader_u16(&block);
			size_t width = entry >> 12 == RELOCATE_64_BITS   ? 8
				       : entry >> 12 == RELOCATE_32_BITS ? 4
									 : 0;
			uint64_t place = page + (entry & 0xfff);
			if (place + width > pe->loaded.size)
				continue;
			uint64_t value = tw_load(pe->loaded.data + place, width) + distance;
			memcpy((uint8_t *)pe->loaded.data + place, &value, width);
		}
	}
}

void tw_pe_deinit(struct tw_pe *pe)
{
	if (pe->loaded.size)
		munmap((void *)pe->loaded.data, pe->loaded.size);
	*pe = (struct tw_pe){ 0 };
}
