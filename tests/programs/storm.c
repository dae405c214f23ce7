// storm THREADS ROUNDS IS_STORMY: threads call scramble(), under signals from timers and from each
// other if it is stormy. Prints each one's result, which the signals must not change, and on the
// standard error how many of them came in the midst of scramble().
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

uint64_t scramble(uint64_t seed);
extern const char __executable_start[], etext[], scramble_end[];

static long threads, rounds, is_stormy;
static atomic_long sent, handled, hits;
static _Thread_local volatile bool is_armed;
static uint64_t results[8];
static pthread_t ids[8];
static pthread_barrier_t together;

static void handle(int signal, siginfo_t *info, void *context)
{
	const char *at = (const char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	if (at < __executable_start || at >= etext ||
	    signal != SIGRTMIN + (info->si_code == SI_QUEUE))
		abort();
	hits += (uintptr_t)at >= (uintptr_t)scramble && at < scramble_end;
	if (signal == SIGRTMIN)
		is_armed = false;
	else
		handled++;
}

static void *work(void *result)
{
	uint64_t sum = (uint64_t)((uint64_t *)result - results);
	unsigned seed = (unsigned)sum;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN };
	timer_t timer = 0;
	event._sigev_un._tid = gettid();
	if (is_stormy && timer_create(CLOCK_MONOTONIC, &event, &timer))
		abort();
	pthread_barrier_wait(&together);
	for (long i = 0; i < rounds; i++) {
		if (is_stormy && !is_armed) {
			is_armed = true;
			sent += !pthread_sigqueue(ids[rand_r(&seed) % threads], SIGRTMIN + 1,
						  (union sigval){ 0 });
			timer_settime(timer, 0,
				      &(struct itimerspec){ .it_value.tv_nsec =
								    20000 + rand_r(&seed) % 40000 },
				      NULL);
		}
		sum = sum * 3 + scramble(sum + (uint64_t)i);
	}
	*(uint64_t *)result = sum;
	pthread_barrier_wait(&together);
	while (handled < sent)
		sched_yield();
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	threads = strtol(argv[1], NULL, 10);
	rounds = strtol(argv[2], NULL, 10);
	is_stormy = strtol(argv[3], NULL, 10);
	for (int i = 0; i < 2; i++)
		sigaction(SIGRTMIN + i,
			  &(struct sigaction){ .sa_sigaction = handle,
					       .sa_flags = SA_SIGINFO | SA_RESTART },
			  NULL);
	pthread_barrier_init(&together, NULL, (unsigned)threads + 1);
	for (long i = 0; i < threads; i++)
		pthread_create(&ids[i], NULL, work, &results[i]);
	for (int i = 0; i < 2; i++)
		pthread_barrier_wait(&together);
	for (long i = 0; i < threads; i++) {
		pthread_join(ids[i], NULL);
		printf("%lx\n", results[i]);
	}
	fprintf(stderr, "%ld hits\n", (long)hits);
	return 0;
}
