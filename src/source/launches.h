// A GPU capture as a recording. It has code and a survey, but no streams: a thread's flow is made
// when it is needed, by running its work-group again.
#ifndef TW_SOURCE_LAUNCHES_H
#define TW_SOURCE_LAUNCHES_H

#include "source/recording.h"

// Fills in a recording whose file has launches, and seals it.
struct tw_error *tw_recording_add_launches(struct tw_recording *recording,
					   const struct tw_open_options *options);

#endif
