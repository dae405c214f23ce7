// Ordinary code to step through: loops, branches, calls, recursion, a switch and inlined calls.
#include <string.h>

#define KEPT __attribute__((noinline, used))

static volatile int sink;
static const char *volatile word = "stepping";

static inline int clamp(int value)
{
	if (value > sink)
		sink = value;
	return value + sink;
}

KEPT static int factorial(int n)
{
	if (n < 2)
		return 1;
	sink = factorial(n - 1);
	return n * sink;
}

KEPT static int classify(int n)
{
	switch (n) {
	case 0:
		sink += 7;
		break;
	case 1:
		sink ^= 5;
		break;
	default:
		sink -= n;
	}
	return sink;
}

KEPT static int total(int count)
{
	int sum = 0;
	for (int i = 0; i < count; i++) {
		sum += classify(i);
		if (sum & 1)
			sink++;
	}
	return sum;
}

int main(int argc, char **argv)
{
	(void)argv;
	sink = total(argc + 3);
	sink = factorial(argc + 2);
	sink = clamp(argc);
	sink = (int)strlen(word);
	while (sink > 5)
		sink = sink - 1;
	sink = clamp(argc + 9);
	return 0;
}
