// Stepping into, over and out of calls by source line.
#ifndef TW_TRACE_LINE_STEP_H
#define TW_TRACE_LINE_STEP_H

#include "trace/motion.h"

// Does the journey's motion once.
struct tw_error *tw_line_step(struct tw_journey *journey);

#endif
