// The motion to a round of the enclosing loop that took another path.
#ifndef TW_TRACE_ITERATION_H
#define TW_TRACE_ITERATION_H

#include "trace/motion.h"

struct tw_error *tw_iteration_step(struct tw_journey *journey);

#endif
