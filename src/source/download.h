// What a live target gave, in a .tw file: its packets, and its memory as far as that was read.
#ifndef TW_SOURCE_DOWNLOAD_H
#define TW_SOURCE_DOWNLOAD_H

#include "format/notes.h"
#include "source/recording.h"

struct tw_error *tw_download_save(const struct tw_recording *recording, const char *path);

// Adds a note to the dump, if it is of one. That is made when first needed.
struct tw_error *tw_download_take_note(struct tw_dump **made, const struct tw_note *note);

#endif
