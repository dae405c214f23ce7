// The program that scripts/demo records: it finds the longest Collatz sequence below 10.
#include <stdio.h>

static unsigned next(unsigned n)
{
	if (n % 2)
		return 3 * n + 1;
	return n / 2;
}

static unsigned steps_to_one(unsigned n)
{
	unsigned steps = 0;
	for (; n != 1; n = next(n))
		steps++;
	return steps;
}

int main(void)
{
	unsigned best = 1, most = 0;
	for (unsigned n = 1; n < 10; n++) {
		unsigned steps = steps_to_one(n);
		if (steps > most) {
			best = n;
			most = steps;
		}
	}
	printf("%u takes %u steps\n", best, most);
	return 0;
}
