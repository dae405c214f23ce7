// Procedures whose costs are looked at: with inlined code, a jump table, recursion, a part that is
// split off, and a static name that costs_twin.c has too.
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

unsigned twin(unsigned value);

static volatile unsigned sink;

static inline __attribute__((always_inline)) unsigned mix(unsigned value)
{
	value ^= value >> 7; // <b>&"mix"
	return value * 2654435761u;
}

static inline __attribute__((always_inline)) unsigned mix_twice(unsigned value)
{
	return mix(mix(value) + 1);
}

KEEP unsigned divide(unsigned count, unsigned divisor)
{
	unsigned sum = 1;
	for (unsigned i = 0; i < count; i++) {
		sum = mix_twice(sum + i);
		// One round in four divides.
		if (i % 4 == 0)
			sink = sum = ~sum / divisor;
	}
	return sum;
}

KEEP __attribute__((cold)) void complain(unsigned value)
{
	sink = value;
}

static KEEP unsigned helper(unsigned value)
{
	if (value % 64 == 63) {
		complain(value);
		value += sink;
	}
	return value * 3 + sink;
}

KEEP unsigned choose(unsigned value)
{
	switch (value % 7) {
	case 0:
		return sink + 11;
	case 1:
		return sink * value;
	case 2:
		return sink ^ 77;
	case 3:
		return sink << 3;
	case 4:
		return sink - value;
	case 5:
		return ~sink;
	default:
		return 5;
	}
}

KEEP unsigned descend(unsigned depth)
{
	if (depth < 2)
		return choose(depth + sink);
	unsigned sum = descend(depth - 1);
	sink = sum += descend(depth - 2);
	return sum;
}

KEEP void unused(void)
{
	puts("never");
}

int main(int argc, char **argv)
{
	unsigned rounds = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1;
	for (unsigned round = 0; round < rounds; round++) {
		sink = divide(200, (unsigned)argc + 6);
		for (unsigned i = 0; i < 140; i++)
			sink = helper(i) + twin(i) + choose(i);
		sink = descend(8);
	}
	return 0;
}
