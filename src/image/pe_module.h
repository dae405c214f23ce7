// What a dump can say of a Windows module whose file may be missing.
#ifndef TW_IMAGE_PE_MODULE_H
#define TW_IMAGE_PE_MODULE_H

#include "image/image.h"

// Makes the image of its headers and tables in the dump; or, if those are missing, of the little
// that the list of modules says. Neither has code.
struct tw_error *tw_pe_module_recall(const struct tw_images *images, struct tw_image *image);

#endif
