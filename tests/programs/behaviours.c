// Things that make a run hard to record. The argument picks one.
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile int total;
static sigjmp_buf escape;
static char *self;
static sem_t started;

// The tests count the calls to this.
__attribute__((noinline)) static void mark(void)
{
	total++;
}

static void *marks(void *count)
{
	sem_post(&started);
	for (int i = 0; i < *(int *)count; i++)
		mark();
	return NULL;
}

static int threads(void)
{
	pthread_t ids[2];
	int counts[2] = { 20, 30 };
	sem_init(&started, 0, 0);
	// Threads are numbered as they first run, so one starts at a time.
	for (int i = 0; i < 2; i++) {
		pthread_create(&ids[i], NULL, marks, &counts[i]);
		sem_wait(&started);
	}
	for (int i = 0; i < 2; i++)
		pthread_join(ids[i], NULL);
	return 0;
}

static void handle(int signal)
{
	mark();
	if (signal == SIGSEGV || signal == SIGALRM)
		siglongjmp(escape, 1);
}

static int signals(void)
{
	struct sigaction action = { .sa_handler = handle, .sa_flags = SA_NODEFER };
	const int caught[] = { SIGUSR1, SIGSEGV, SIGTRAP };
	for (int i = 0; i < 3; i++)
		sigaction(caught[i], &action, NULL);
	raise(SIGUSR1);
	__asm__ volatile("int3");
	if (!sigsetjmp(escape, 1))
		__asm__ volatile("call *%0" : : "r"(8L));
	return total;
}

// The loop has no conditional branch, so nothing in an ordinary trace would count its turns.
static int spin(void)
{
	static volatile int turns;
	signal(SIGALRM, handle);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 200000 }, NULL);
	if (!sigsetjmp(escape, 1))
		__asm__ volatile(".globl spin_turn; spin_turn: incl %0; jmp spin_turn"
				 : "+m"(turns));
	return turns % 100;
}

// The child's SIGCHLD interrupts the sleep, which the kernel then restarts.
static int restart(void)
{
	if (!fork())
		_exit(usleep(400000));
	return nanosleep(&(struct timespec){ .tv_sec = 1 }, NULL);
}

static void *replace(void *unused)
{
	execl(self, self, "mark", NULL);
	return unused;
}

static int processes(void)
{
	mark();
	if (!fork()) {
		pthread_t id;
		pthread_create(&id, NULL, replace, NULL);
		pause();
	}
	int status;
	wait(&status);
	return WEXITSTATUS(status);
}

// The child stops until its parent lets it go on, and ends while a thread of it is still running.
static void *mark_for_ever(void *unused)
{
	while (!unused)
		mark();
	return NULL;
}

static int stop(void)
{
	pid_t child = fork();
	if (!child) {
		pthread_t id;
		raise(SIGSTOP);
		pthread_create(&id, NULL, mark_for_ever, NULL);
		while (total < 50)
			continue;
		_exit(5);
	}
	int stopped, ended;
	waitpid(child, &stopped, WUNTRACED);
	kill(child, SIGCONT);
	waitpid(child, &ended, 0);
	return WIFSTOPPED(stopped) ? WEXITSTATUS(ended) : 0;
}

static int spawn(void)
{
	pid_t child;
	int status;
	if (posix_spawn(&child, self, NULL, NULL, (char *[]){ self, "mark", NULL }, NULL))
		return 0;
	wait(&status);
	return WEXITSTATUS(status);
}

static int generate(void)
{
	static const char *const versions[] = { "\x6a\x01\x58\xc3", "\x90\x6a\x02\x58\xc3" };
	union {
		void *page;
		int (*call)(void);
	} code = { mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
			-1, 0) };
	int sum = 0;
	for (int i = 0; i < 2; i++) {
		memcpy(code.page, versions[i], strlen(versions[i]));
		sum += code.call();
	}
	struct timespec now;
	return sum + clock_gettime(CLOCK_MONOTONIC, &now);
}

static int crash(void)
{
	__asm__ volatile(".globl before_crash; before_crash: nop; ud2");
	return 0;
}

static int mark_twice(void)
{
	mark();
	mark();
	return 9;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} all[] = { { "threads", threads }, { "signals", signals },     { "spin", spin },
		    { "restart", restart }, { "processes", processes }, { "generate", generate },
		    { "crash", crash },     { "stop", stop },           { "spawn", spawn },
		    { "mark", mark_twice } };
	self = argv[0];
	for (size_t i = 0; argc > 1 && i < sizeof all / sizeof *all; i++)
		if (!strcmp(argv[1], all[i].name))
			return all[i].run();
	return EXIT_FAILURE;
}
