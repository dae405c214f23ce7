// What an Arm program may do under QEMU. Its argument chooses.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int caught;
static _Atomic long sum;

static __attribute__((noinline)) void tick(void)
{
	sum++;
}

static void *ticks(void *count)
{
	for (long i = 0; i < (long)count; i++)
		tick();
	return NULL;
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void library(void)
{
	static char words[40][16];
	for (int i = 0; i < 40; i++)
		snprintf(words[i], sizeof *words, "%g", i * 7919 % 301 / 7.0);
	qsort(words, 40, sizeof *words, compare);
	puts(words[20]);
}

// Runs of every length without a call, with jumps either way among the branches.
#pragma GCC push_options
#pragma GCC optimize("O0")
static void branches(void)
{
	for (unsigned round = 0, state = 1, total = 0; round < 300; round++) {
		for (unsigned i = 0; i < round % 100; i++) {
			state = state * 1103515245 + 12345;
			if (state >> 30 == 1)
				total++;
			else if (state >> 31)
				continue;
			else
				total += 2;
		again:
			if (total++ % 3)
				goto again;
		}
		tick();
	}
}
#pragma GCC pop_options

static void threads(void)
{
	pthread_t all[3];
	for (long i = 0; i < 3; i++)
		pthread_create(&all[i], NULL, ticks, (void *)(300000 * (i + 1)));
	for (int i = 0; i < 3; i++)
		pthread_join(all[i], NULL);
}

static void many_threads(void)
{
	for (int i = 0; i < 1100; i++) {
		pthread_t one;
		pthread_create(&one, NULL, ticks, (void *)1);
		pthread_join(one, NULL);
	}
}

static void processes(void)
{
	if (!fork()) {
		usleep(100000);
		ticks((void *)7);
		_exit(0);
	}
	if (!fork())
		execl("/bin/true", "true", NULL);
	wait(NULL);
	ticks((void *)5);
}

static void handle(int signal)
{
	caught += signal;
}

static void signals(void)
{
	signal(SIGALRM, handle);
	raise(SIGALRM);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 20000 }, NULL);
	while (caught < 2 * SIGALRM)
		continue;
	tick();
}

static void generate(void)
{
	unsigned *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int size = 1; size <= 3; size++) {
		for (int i = 0; i <= size; i++)
#ifdef __aarch64__
			code[i] = i < size ? 0xd503201f : 0xd65f03c0;
#else
			code[i] = i < size ? 0xe320f000 : 0xe12fff1e;
#endif
		__builtin___clear_cache((char *)code, (char *)(code + 4));
		((void (*)(void))code)();
	}
}

static void load(void)
{
	static const char *const names[][2] = { { "libm.so.6", "ilogb" },
						{ "libresolv.so.2", "__b64_ntop" } };
	for (int i = 0; i < 4; i++) {
		void *library = dlopen(names[i % 2][0], RTLD_NOW);
		((int (*)(void *, size_t, void *, size_t))dlsym(library, names[i % 2][1]))(NULL, 0,
											   NULL, 0);
		dlclose(library);
	}
}

static __attribute__((noinline)) void crash(void)
{
	*(volatile int *)sum = 1;
	caught++;
}

static void echo(void)
{
	printf("%d %s\n", dup(0), getenv("WORD"));
	exit(7);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} all[] = { { "library", library },   { "branches", branches },   { "threads", threads },
		    { "many", many_threads }, { "processes", processes }, { "signals", signals },
		    { "generate", generate }, { "load", load },           { "crash", crash },
		    { "echo", echo } };
	for (size_t i = 0; argc > 1 && i < sizeof all / sizeof *all; i++)
		if (!strcmp(argv[1], all[i].name))
			all[i].run();
	return 0;
}
