// The functions whose paths depend on addresses, and so differ from run to run.
#ifndef TW_ANALYSIS_DIFF_ROUTINES_H
#define TW_ANALYSIS_DIFF_ROUTINES_H

#include "image/names.h"

bool tw_names_loader(const char *image, const char *function);
bool tw_names_allocator(const char *function);
bool tw_names_string_routine(const char *function);

// A stripped C library names only the code that chooses among the versions of a string routine.
// This adds those versions to `starts`, by address and the image's index. The symbols have been
// read.
struct tw_error *tw_find_string_routines(const struct tw_image *image, struct tw_map *starts);

#endif
