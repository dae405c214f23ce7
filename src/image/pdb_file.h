// Finding the PDB of a PE image.
#ifndef TW_IMAGE_PDB_FILE_H
#define TW_IMAGE_PDB_FILE_H

#include "image/image.h"
#include "image/pdb.h"

// Leaves `pdb` closed if there is none. `problem` then says why a file of that name was not used,
// or is NULL. It lives as long as `pdb`.
struct tw_error *tw_pdb_file_open(struct tw_pdb *pdb, const struct tw_images *images,
				  const struct tw_image *image, const char **problem);

#endif
