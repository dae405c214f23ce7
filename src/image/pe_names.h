// What a PE image itself says of its code.
#ifndef TW_IMAGE_PE_NAMES_H
#define TW_IMAGE_PE_NAMES_H

#include "image/symbols.h"
#include "image/unwind.h"

// The bounds of functions, from .pdata. x86 has none, nor has a leaf function.
struct tw_error *tw_pe_read_functions(const struct tw_image *image, tw_unwind_table *table);

// Adds its COFF symbols, its exports, and NAME@import for each stub that calls into another image.
struct tw_error *tw_pe_add_symbols(struct tw_symbols *symbols, const struct tw_image *image,
				   const tw_unwind_table *functions);

// Its DWARF sections as an ELF file, which is the only form that libdw reads. Nothing is added if
// it has none.
struct tw_error *tw_pe_wrap_dwarf(const struct tw_image *image, struct tw_buffer *out);

#endif
