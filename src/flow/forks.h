// Following numbered spans along ways that they have gone before. For the lowering alone.
#ifndef TW_FLOW_FORKS_H
#define TW_FLOW_FORKS_H

#include "flow/lowering.h"

#define TW_FORKS_AT_ONCE 8

// What some spans came to. `bits` is as in burst.h.
struct tw_fork_sum {
	uint64_t bits, instructions;
};

// Both follow at most `count` numbers from `next` on, which the span of next[-1] came before, and
// give how many they took. There must be room for as many bits.
static inline size_t tw_forks_follow(const struct tw_span_fork *forks, const uint32_t *next,
				     size_t count, struct tw_fork_sum *sum)
{
	const struct tw_span_fork *fork = &forks[next[-1]];
	size_t taken = 0;
	for (; taken < count; taken++) {
		uint32_t number = next[taken], is_taken = number == fork->ways[1];
		if (TW_UNLIKELY((!is_taken & (number != fork->ways[0])) || !number))
			break;
		sum->bits = (sum->bits << fork->outcomes) + is_taken;
		fork = &forks[number];
		sum->instructions += fork->count;
	}
	return taken;
}

// This takes them TW_FORKS_AT_ONCE at a time, and none without AVX2.
size_t tw_forks_follow_widely(const struct tw_span_run *run, const uint32_t *next, size_t count,
			      struct tw_fork_sum *sum);

#endif
