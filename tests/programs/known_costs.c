// Loops whose cost is known on any x86-64 processor of the last fifteen years: each instruction
// waits for the one before, an addition of registers takes one cycle, and a multiplication three.
// Each runs as often as the argument says, and prints how many nanoseconds a round took.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ADD(count) ".rept " #count "\n add %1, %0\n .endr\n"
#define MULTIPLY(count) ".rept " #count "\n imul %1, %0\n .endr\n"
#define LOOP(name, body)                                                                           \
	static __attribute__((noinline)) void name(unsigned long rounds)                           \
	{                                                                                          \
		unsigned long value = 3;                                                           \
		__asm__ volatile(".p2align 6\n 1:" body "dec %1\n jnz 1b"                          \
				 : "+r"(value), "+r"(rounds));                                     \
	}

// 32 cycles a round.
LOOP(additions, ADD(32))
// 48.
LOOP(multiplications, MULTIPLY(16))
// 40.
LOOP(mixed, ADD(8) MULTIPLY(4) ADD(8) MULTIPLY(4))
// 24, and 48 more in one round of four.
LOOP(branching, ADD(24) "test $3, %1\n jnz 2f\n" MULTIPLY(16) "2:")

static double now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	void (*const loops[])(unsigned long) = { additions, multiplications, mixed, branching };
	unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
	for (size_t i = 0; i < sizeof loops / sizeof *loops; i++) {
		double start = now_ns();
		loops[i](rounds);
		printf("%f\n", (now_ns() - start) / (double)rounds);
	}
	return 0;
}
