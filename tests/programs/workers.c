// Two threads that take turns, through a library's function.
#include <pthread.h>
#include <semaphore.h>

static sem_t turns[2], started;
static volatile int sink;

__attribute__((noinline)) static void work(int who)
{
	sink += who;
	sink *= 3;
}

static void *take_turns(void *argument)
{
	int who = argument != NULL;
	sem_post(&started);
	for (int i = 0; i < 3; i++) {
		sem_wait(&turns[who]);
		// A recording takes the time at a system call, and the wait may have needed none.
		sched_yield();
		work(who);
		sem_post(&turns[!who]);
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[2];
	for (int i = 0; i < 2; i++)
		sem_init(&turns[i], 0, 0);
	sem_init(&started, 0, 0);
	// Threads are numbered as they first run, so one starts at a time.
	for (int i = 0; i < 2; i++) {
		pthread_create(&threads[i], NULL, take_turns, i ? turns : NULL);
		sem_wait(&started);
	}
	sem_post(&turns[0]);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
