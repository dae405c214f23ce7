// The layouts are those of the Linux Standard Base's "Exception Frames", and of the table that GCC
// and LLVM write to .gcc_except_table. 32-bit Arm's are those of its exception handling ABI.
#include "image/unwind.h"

#include "image/elf.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

// Reads numbers in the DW_EH_PE encodings.
struct decoder {
	struct tw_reader in;
	// What to add to a pointer into the bytes, to get their address in the image.
	uint64_t bias;
	size_t word_bytes;
};

static uint64_t read_leb128(struct tw_reader *in, bool is_signed)
{
	uint64_t value = 0, byte = 0x80;
	unsigned shift = 0;
	for (; (byte & 0x80) && shift < 64; shift += 7)
		value |= ((byte = tw_reader_number(in, 1)) & 0x7f) << shift;
	return is_signed && (byte & 0x40) ? value | ~tw_low_bits(shift) : value;
}

static uint64_t read_encoded(struct decoder *decoder, uint8_t encoding)
{
	if (encoding == DW_EH_PE_omit)
		return 0;
	uint64_t place = (uintptr_t)decoder->in.at + decoder->bias, value;
	unsigned form = encoding & 7;
	if (form == DW_EH_PE_uleb128) {
		value = read_leb128(&decoder->in, encoding & DW_EH_PE_signed);
	} else {
		unsigned size = form ? 1u << (TW_MIN(form, 4) - 1) : (unsigned)decoder->word_bytes;
		value = tw_reader_number(&decoder->in, size);
		if ((encoding & DW_EH_PE_signed) && value >> (8 * size - 1))
			value |= ~tw_low_bits(8 * size);
	}
	return value && (encoding & 0x70) == DW_EH_PE_pcrel ? value + place : value;
}

// What a CIE says of the entries that refer to it.
struct encodings {
	uint8_t address, call_sites;
};

static struct encodings read_encodings(struct decoder decoder, const Dwarf_CIE *cie)
{
	struct encodings encodings = { DW_EH_PE_absptr, DW_EH_PE_omit };
	decoder.in = tw_reader_of(
		(struct tw_bytes){ cie->augmentation_data, cie->augmentation_data_size });
	for (const char *letter = cie->augmentation; *letter && *cie->augmentation == 'z';
	     letter++) {
		uint8_t encoding =
			strchr("RLP", *letter) ? (uint8_t)tw_reader_number(&decoder.in, 1) : 0;
		if (*letter == 'R')
			encodings.address = encoding;
		else if (*letter == 'L')
			encodings.call_sites = encoding;
		else if (*letter == 'P')
			read_encoded(&decoder, encoding);
	}
	return encodings;
}

static struct tw_error *add_entry(tw_unwind_table *table, struct decoder decoder,
				  struct encodings encodings, const Dwarf_FDE *fde)
{
	struct tw_unwind_entry entry = { 0 };
	decoder.in = tw_reader_of((struct tw_bytes){ fde->start, (size_t)(fde->end - fde->start) });
	entry.start = read_encoded(&decoder, encodings.address);
	entry.end = entry.start + read_encoded(&decoder, encodings.address & 0xf);
	if (encodings.call_sites != DW_EH_PE_omit && read_leb128(&decoder.in, false))
		entry.call_sites = read_encoded(&decoder, encodings.call_sites);
	return decoder.in.overrun || entry.start >= entry.end ? NULL : TW_PUSH(table, entry);
}

static struct tw_error *add_entries(tw_unwind_table *table, Elf *elf, Elf_Data *data,
				    uint64_t address)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
	struct decoder decoder = { .bias = address - (uintptr_t)data->d_buf,
				   .word_bytes = ident[EI_CLASS] == ELFCLASS32 ? 4 : 8 };
	Dwarf_CFI_Entry entry, cie;
	for (Dwarf_Off offset = 0, next, unused;
	     !dwarf_next_cfi(ident, data, true, offset, &next, &entry); offset = next)
		if (!dwarf_cfi_cie_p(&entry) &&
		    !dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &cie) &&
		    dwarf_cfi_cie_p(&cie))
			TW_TRY(add_entry(table, decoder, read_encodings(decoder, &cie.cie),
					 &entry.fde));
	return NULL;
}

static uint64_t add_relative_31(uint64_t place, uint32_t word)
{
	return (uint32_t)(place + (word | (word & 1u << 30) << 1));
}

// The linker merges entries that are alike, so only those with a table of their own give the bounds
// of a function.
static struct tw_error *add_arm_entries(tw_unwind_table *table, const struct tw_image *image,
					const GElf_Shdr *header)
{
	struct tw_reader in = tw_reader_at(image->bytes, header->sh_offset, header->sh_size);
	for (uint64_t place = header->sh_addr; tw_reader_left(&in) >= 16; place += 8) {
		struct tw_unwind_entry entry = { .start = add_relative_31(place,
									  tw_reader_u32(&in)) };
		uint32_t word = tw_reader_u32(&in);
		uint64_t own = add_relative_31(place + 4, word);
		struct tw_reader next = in,
				 rest = tw_reader_at(image->bytes,
						     tw_layout_offset(&image->layout, own), 8);
		entry.end = add_relative_31(place + 8, tw_reader_u32(&next));
		// The personality routine, and the instructions for unwinding, come first.
		bool is_compact = word >> 31 || word == 1 || tw_reader_u32(&rest) >> 31;
		entry.call_sites = own + 8 + (uint64_t)4 * (tw_reader_u32(&rest) >> 24);
		if (!is_compact && !rest.overrun && entry.start < entry.end)
			TW_TRY(TW_PUSH(table, entry));
	}
	return NULL;
}

struct tw_error *tw_unwind_read(const struct tw_image *image, tw_unwind_table *table)
{
	Elf *elf = tw_elf_open(image->bytes);
	struct tw_error *error = NULL;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; !error && (section = elf_nextscn(elf, section));) {
		const char *name = tw_elf_section_name(elf, section, &header);
		Elf_Data *data =
			name && !strcmp(name, ".eh_frame") ? elf_rawdata(section, NULL) : NULL;
		if (data && data->d_buf)
			error = add_entries(table, elf, data, header.sh_addr);
		else if (name && !strcmp(name, ".ARM.exidx"))
			error = add_arm_entries(table, image, &header);
	}
	elf_end(elf);
	TW_SORT_BY(table, start);
	return error;
}

const struct tw_unwind_entry *tw_unwind_find(const tw_unwind_table *table, uint64_t address)
{
	size_t count = TW_RANK(table, start, address);
	return count && address < table->items[count - 1].end ? &table->items[count - 1] : NULL;
}

uint64_t tw_unwind_landing(const struct tw_image *image, const struct tw_unwind_entry *entry,
			   uint64_t address)
{
	uint64_t offset = tw_layout_offset(&image->layout, entry->call_sites);
	if (!entry->call_sites || offset >= image->bytes.size)
		return 0;
	struct decoder decoder = { tw_reader_at(image->bytes, offset, image->bytes.size - offset),
				   entry->call_sites - offset - (uintptr_t)image->bytes.data,
				   image->layout.is_32_bit ? 4 : 8 };
	uint64_t base = read_encoded(&decoder, (uint8_t)tw_reader_number(&decoder.in, 1));
	if (tw_reader_number(&decoder.in, 1) != DW_EH_PE_omit)
		read_leb128(&decoder.in, false);
	uint8_t encoding = (uint8_t)tw_reader_number(&decoder.in, 1);
	uint64_t size = read_leb128(&decoder.in, false);
	for (decoder.in = tw_reader_part(&decoder.in, size);
	     tw_reader_left(&decoder.in) && !decoder.in.overrun;) {
		uint64_t start = entry->start + read_encoded(&decoder, encoding);
		uint64_t length = read_encoded(&decoder, encoding);
		uint64_t landing = read_encoded(&decoder, encoding);
		read_leb128(&decoder.in, false);
		if (address - start < length)
			return landing ? (base ? base : entry->start) + landing : 0;
	}
	return 0;
}
