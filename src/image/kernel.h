// Finding the symbols of a kernel by its build id.
#ifndef TW_IMAGE_KERNEL_H
#define TW_IMAGE_KERNEL_H

#include "image/image.h"

// Replaces `image` by the vmlinux of a debug package; or else gives it a list of names, which is
// perf's copy of kallsyms or the running kernel's. Finding neither is no failure.
struct tw_error *tw_kernel_find(struct tw_images *images, const struct tw_build_id *id,
				struct tw_image **image);

#endif
