// The numbers of a launch, as the notes of a capture hold them.
#ifndef TW_GPU_LAUNCH_NOTES_H
#define TW_GPU_LAUNCH_NOTES_H

#include "format/notes.h"
#include "gpu/launch.h"

// Sets the type and the numbers of the note at `index`. False after the last, which is the
// kernel's.
bool tw_gpu_launch_note(const struct tw_gpu_launch *launch, size_t index, struct tw_note *out);
// Takes the numbers of any of those, and ignores other notes.
void tw_gpu_launch_take_note(struct tw_gpu_launch *launch, const struct tw_note *note);

#endif
