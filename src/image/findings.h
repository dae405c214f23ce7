// What decoding has learnt of each image, for a cache to keep. Images are found only when needed,
// so this lists those that were, and each must still be the same file, or still missing.
#ifndef TW_IMAGE_FINDINGS_H
#define TW_IMAGE_FINDINGS_H

#include "image/image.h"

void tw_findings_write(const struct tw_images *images, struct tw_buffer *out);
// Takes all of `in`. False, with no finding taken, if an image has changed.
bool tw_findings_adopt(struct tw_images *images, struct tw_reader in);

#endif
