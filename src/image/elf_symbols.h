// The names that an ELF file gives its code.
#ifndef TW_IMAGE_ELF_SYMBOLS_H
#define TW_IMAGE_ELF_SYMBOLS_H

#include "image/debug_file.h"
#include "image/symbols.h"

// Adds the best symbol table that there is, and NAME@plt for each stub. Names live as long as
// `file`.
struct tw_error *tw_elf_symbols_add(struct tw_symbols *symbols, struct tw_debug_file *file);

#endif
