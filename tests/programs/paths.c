// Its first word chooses what it does, and the second which way that goes. Each way has its own
// line.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline, used))

static volatile int sink, way;
static void (*volatile nothing)(void);
static jmp_buf landing;

KEPT static void choose(int round)
{
	if (round == way) // choice
		sink += 2;
	else
		sink *= 3;
	sink++; // after the choice
}

KEPT static void nest(void)
{
	for (int outer = 0; outer < 4; outer++) {
		int limit = outer == 1 ? 5 + way : 5;
		for (int inner = 0; inner < limit; inner++) // inner loop
			sink += inner;
		sink ^= outer; // after the loop
	}
}

KEPT static void dispatch(int key)
{
	switch (key) { // table
	case 0:
		sink += 1;
		/* fall through */
	case 1:
		sink += 5;
		/* fall through */
	case 2:
		sink *= 3;
		break;
	case 3:
		sink -= 7;
		break;
	case 4:
		sink ^= 9; // fifth case
		break;
	case 5:
		sink |= 8;
	}
}

KEPT static void copy(size_t size)
{
	char *volatile text = malloc(size);
	memset(text, 'x', size);
	text[size - 1] = '\0';
	sink += (int)strlen(text);
	free(text);
}

static void handle(int number)
{
	sink += number;
	longjmp(landing, 1);
}

static void *work(void *who)
{
	for (int round = 1; round < 5; round++)
		choose(who ? round : -1);
	return NULL;
}

// The first way starts the threads in the other order, though they are made in the same.
static void *start_late(void *who)
{
	pthread_t thread;
	for (volatile int i = 0; i < (!who == !way) * 30000000; i++)
		continue;
	pthread_create(&thread, NULL, work, who);
	pthread_join(thread, NULL);
	return NULL;
}

KEPT static void start_threads(void)
{
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, start_late, i ? threads : NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

KEPT static void landed(void)
{
	*(volatile int *)nothing = 1; // fault
}

KEPT static void stray(uintptr_t target)
{
	((volatile uintptr_t *)__builtin_frame_address(0))[1] = target;
} // return

KEPT static void unused(void)
{
	sink--; // unused
}

KEPT static void rare(void)
{
	sink -= 2; // rare
}

KEPT static void leave(void)
{
	exit(0);
}

int main(int argc, char **argv)
{
	way = argv[2][0] - '0';
	char job = argv[1][0];
	for (int round = 1; round < 9 && job == 'c'; round++)
		choose(round);
	if (job == 'n')
		nest();
	if (job == 'd')
		dispatch(way);
	if (job == 'm')
		copy((size_t)40 << 2 * way);
	if (job == 't')
		start_threads();
	if (job == 's' && signal(SIGSEGV, handle) != SIG_ERR && !setjmp(landing))
		sink += *(&sink - (uintptr_t)&sink / sizeof sink * (uintptr_t)way); // load
	if (job == 'r')
		stray(way ? 0x1234 : (uintptr_t)landed); // call
	if (job == 'j')
		nothing(); // jump
	if (job == 'a')
		abort();
	if (argc > 5) // guard
		rare();
	if (job == 'x') {
		leave(); // leave
		sink++;  // beyond
	}
	return 0;
}
