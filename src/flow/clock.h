// The time stamp counter, as timing packets advance it.
#ifndef TW_FLOW_CLOCK_H
#define TW_FLOW_CLOCK_H

#include "flow/packet.h"
#include <tracewalk/trace.h>

struct tw_clock {
	struct tw_clock_options options;
	// TW_UNKNOWN before the first TSC packet.
	uint64_t tsc;
	// The last TSC or MTC, and what CYC packets have added since, in 1/256 ticks.
	uint64_t base, cycle_ticks;
	// The TSC at the crystal tick that the last TMA named, and the crystal ticks since.
	uint64_t crystal_origin, crystal_ticks;
	// The crystal clock's low bits, and a mask of those that are known.
	uint32_t crystal, crystal_mask;
	uint32_t core_ratio;
};

void tw_clock_init(struct tw_clock *clock, const struct tw_clock_options *options);
// Packets that say nothing of time, or need an option that is unknown, change nothing.
void tw_clock_advance(struct tw_clock *clock, const struct tw_packet *packet);

// Turns the counter into nanoseconds as perf does. A multiplier of 0 means an unknown rate.
struct tw_time_scale {
	uint64_t zero_ns, multiplier, shift;
	// Any count from about the time of the trace. It supplies the top byte, which packets lack.
	uint64_t reference;
};

uint64_t tw_time_from_tsc(const struct tw_time_scale *scale, uint64_t tsc);
// The first count whose time is at least `time_ns`, in the 56 bits that a TSC packet holds.
uint64_t tw_time_to_tsc(const struct tw_time_scale *scale, uint64_t time_ns);

#endif
