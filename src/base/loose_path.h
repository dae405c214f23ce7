// Finding a file by a name that was written on another system.
#ifndef TW_BASE_LOOSE_PATH_H
#define TW_BASE_LOOSE_PATH_H

#include "base/arena.h"

// The file that `name` means, seen from `folder`: in any letter case, with either slash, and less
// as many of its leading folders as must go. NULL if there is none.
const char *tw_loose_path_find(struct tw_arena *arena, const char *folder, const char *name);

#endif
