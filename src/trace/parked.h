// The stacks that a thread has switched away from, and which of them a switch goes back to.
#ifndef TW_TRACE_PARKED_H
#define TW_TRACE_PARKED_H

#include "trace/calls.h"

// Puts the current stack aside.
struct tw_error *tw_parked_add(struct tw_call_tracker *tracker);

// Where the innermost call of some stack returns to, if it was made in that code; or TW_UNKNOWN.
uint64_t tw_parked_find(const struct tw_call_tracker *tracker, uint64_t start, uint64_t end);

// Takes out a stack whose innermost call returns to `address`, or gives 0. Contexts often switch in
// one shared function, so it is the one that best fits the returns that follow.
uint32_t tw_parked_take(struct tw_call_tracker *tracker, uint64_t address);

#endif
