// Names for the stubs through which an ELF image calls into others.
#ifndef TW_IMAGE_PLT_H
#define TW_IMAGE_PLT_H

#include "image/elf.h"
#include "image/symbols.h"

// Adds NAME@plt for each stub, and the section's name for what is none.
struct tw_error *tw_plt_add(struct tw_symbols *symbols, Elf *elf, const struct tw_layout *facts);

#endif
