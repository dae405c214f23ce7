// Every way that C has of entering and leaving frames. probe() marks where a stack is of interest.
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#define KEPT __attribute__((noinline, used))
#define CONTEXTS 3

static volatile int sink;
static jmp_buf landing;
static sigjmp_buf fault_landing;
static ucontext_t scheduler, contexts[CONTEXTS];

KEPT static void probe(void)
{
	sink++;
}

KEPT static int recurse(int n)
{
	if (n)
		sink += recurse(n - 1);
	probe();
	return n;
}

KEPT static int tail_end(int n)
{
	probe();
	return n + sink;
}

KEPT static int tail_start(int n)
{
	sink += n;
	return tail_end(n + 1);
}

static int (*volatile through_pointer)(int) = tail_start;

static inline void inner_inline(void)
{
	sink += 3;
	probe();
	sink += 4;
}

static inline void outer_inline(void)
{
	sink += 1;
	inner_inline();
	sink += 2;
}

KEPT static void dive(int n)
{
	if (n > 0)
		dive(n - 1);
	else if (!n)
		longjmp(landing, 1);
	sink++;
}

KEPT static void leap(void)
{
	if (!setjmp(landing))
		dive(3);
	probe();
	sink++;
}

static int compare(const void *a, const void *b)
{
	probe();
	return *(const int *)a - *(const int *)b;
}

KEPT static void sort(void)
{
	int numbers[] = { 3, 1, 2 };
	qsort(numbers, 3, sizeof *numbers, compare);
	probe();
	sink += numbers[0];
}

static void handle(int number)
{
	probe();
	if (number == SIGUSR1)
		raise(SIGUSR2);
	if (number == SIGILL)
		siglongjmp(fault_landing, 1);
	probe();
	sink++;
}

KEPT static void fault(void)
{
	sink++;
#ifdef __x86_64__
	__asm__ volatile("ud2");
#else
	__asm__ volatile("udf #0");
#endif
}

KEPT static void take_signals(void)
{
	struct sigaction action = { .sa_handler = handle };
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	sigaction(SIGILL, &action, NULL);
	raise(SIGUSR1);
	probe();
	if (!sigsetjmp(fault_landing, 1))
		fault();
	probe();
	sink++;
}

// All contexts switch here, so the address that a switch goes to does not tell them apart.
KEPT static void pass(ucontext_t *from, ucontext_t *to)
{
	swapcontext(from, to);
	probe();
	sink++;
}

KEPT static void nest(int context, int n)
{
	if (n)
		nest(context, n - 1);
	else
		pass(&contexts[context], &scheduler);
	sink++;
}

static void run_context(int context)
{
	probe();
	nest(context, context);
	pass(&contexts[context], &scheduler);
	probe();
	sink++;
}

KEPT static void schedule(void)
{
	static char stacks[CONTEXTS][65536];
	static const int order[] = { 0, 1, 2, 2, 0, 1, 1, 2, 0 };
	for (int i = 0; i < CONTEXTS; i++) {
		getcontext(&contexts[i]);
		contexts[i].uc_stack = (stack_t){ stacks[i], 0, sizeof stacks[i] };
		contexts[i].uc_link = &scheduler;
		makecontext(&contexts[i], (void (*)(void))run_context, 1, i);
	}
	for (int i = 0; i < 3 * CONTEXTS; i++)
		pass(&scheduler, &contexts[order[i]]);
	sink++;
}

int main(void)
{
	recurse(3);
	tail_start(1);
	through_pointer(2);
	outer_inline();
	leap();
	sort();
	take_signals();
	schedule();
	probe();
	return 0;
}
