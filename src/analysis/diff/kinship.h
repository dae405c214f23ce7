// Names for threads that say how they were created, and so are the same in another run.
#ifndef TW_ANALYSIS_DIFF_KINSHIP_H
#define TW_ANALYSIS_DIFF_KINSHIP_H

#include "trace/trace.h"

// `names` has room for each thread, by its number less one.
struct tw_error *tw_name_threads(struct tw_trace *trace, uint64_t *names);

#endif
