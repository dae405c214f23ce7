// Calls that are inlined twice over, and one through the PLT.
#include <unistd.h>

static volatile int total;

static inline __attribute__((always_inline)) void inner(int n)
{
	total += n; // the innermost line
}

static inline __attribute__((always_inline)) void outer(int n)
{
	inner(n * 3);
}

int main(int argc, char **argv)
{
	(void)argv;
	for (int i = 0; i < 3; i++)
		outer(argc + i);
	_exit(0);
}
