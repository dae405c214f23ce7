// The search for the file of an image that a trace only names.
#ifndef TW_IMAGE_IMAGE_FILE_H
#define TW_IMAGE_IMAGE_FILE_H

#include "image/image.h"

// Not finding it is no failure, and sets the image's `problem`.
struct tw_error *tw_image_seek(struct tw_images *images, struct tw_image *image);

// image.c: the steps of trying a candidate. After a failure of any, the image must be unloaded.

struct tw_error *tw_image_open_file(const struct tw_images *images, struct tw_image *image,
				    const char *path);
struct tw_error *tw_image_take_bytes(const struct tw_images *images, struct tw_image *image,
				     struct tw_bytes bytes);
// Fails if the trace has a build id for it, and it has another.
struct tw_error *tw_image_check_id(const struct tw_image *image, const char *path);
void tw_image_unload(struct tw_image *image);

#endif
