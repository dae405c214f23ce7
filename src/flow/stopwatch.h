// Sharing out what CYC packets report among the blocks that ran meanwhile.
//
// A CYC packet times the packet after it; of a TNT, its first branch. The cycles between two timed
// branches go to the blocks between them, by their numbers of instructions.
#ifndef TW_FLOW_STOPWATCH_H
#define TW_FLOW_STOPWATCH_H

#include "flow/walker.h"

// A zeroed one is ready.
struct tw_stopwatch {
	// What ran since the last timed branch, if `is_running`; and the cycles since.
	tw_passes passes;
	uint64_t cycles;
	bool is_running;
	// The last packet, padding aside, was a CYC.
	bool is_primed;
};

// Runs a started walker to the end of turn number `turn`, or of its segment for UINT32_MAX. Adds to
// `counter->timed` the blocks that lie within the walker's window.
void tw_stopwatch_run(struct tw_stopwatch *watch, struct tw_walker *walker, uint32_t turn,
		      struct tw_counter *counter);

#endif
