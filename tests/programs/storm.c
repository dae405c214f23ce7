// storm THREADS ROUNDS SIGNALS: threads call scramble() while the first sends them signals. Prints
// each one's result, which the signals must not change.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

uint64_t scramble(uint64_t seed);
extern const char __executable_start[], etext[];

static long rounds, signals;
static atomic_long sent, handled, working;
static uint64_t results[8];

static void handle(int signal, siginfo_t *info, void *context)
{
	const char *at = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	if (at < __executable_start || at >= etext || signal != SIGRTMIN + info->si_value.sival_int)
		abort();
	handled++;
}

static void *work(void *result)
{
	uint64_t sum = (uint64_t)((uint64_t *)result - results);
	for (long i = 0; i < rounds; i++) {
		while (sent * rounds < signals * i)
			sched_yield();
		sum = sum * 3 + scramble(sum + (uint64_t)i);
	}
	*(uint64_t *)result = sum;
	working--;
	while (signals)
		pause();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t ids[8];
	if (argc < 4)
		return 2;
	long threads = working = strtol(argv[1], NULL, 10);
	rounds = strtol(argv[2], NULL, 10);
	signals = strtol(argv[3], NULL, 10);
	for (int i = 0; i < 2; i++)
		sigaction(SIGRTMIN + i,
			  &(struct sigaction){ .sa_sigaction = handle,
					       .sa_flags = SA_SIGINFO | SA_RESTART },
			  NULL);
	for (long i = 0; i < threads; i++)
		pthread_create(&ids[i], NULL, work, &results[i]);
	for (unsigned seed = (unsigned)rounds; sent < signals;) {
		sent++;
		int which = rand_r(&seed) % 2;
		pthread_sigqueue(ids[rand_r(&seed) % threads], SIGRTMIN + which,
				 (union sigval){ .sival_int = which });
		while (handled + 2 < sent)
			usleep(20);
	}
	while (signals && (working || handled < sent))
		usleep(1000);
	for (long i = 0; i < threads; i++) {
		if (!signals)
			pthread_join(ids[i], NULL);
		printf("%lx\n", results[i]);
	}
	return 0;
}
