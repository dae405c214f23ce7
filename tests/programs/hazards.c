// What a translator could get wrong without changing the flow. The argument picks one, and each
// prints what it finds.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf escape;
static char other_stack[1 << 16];
static uintptr_t stack_before;

static void report(int signal, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	printf("signal %d code %d address %p at %llx r10 %llx r11 %llx rcx %llx moved %lld other "
	       "%d\n",
	       signal, info->si_code, info->si_addr, registers[REG_RIP], registers[REG_R10],
	       registers[REG_R11], registers[REG_RCX], registers[REG_RSP] - (greg_t)stack_before,
	       (uintptr_t)&signal - (uintptr_t)other_stack < sizeof other_stack);
	siglongjmp(escape, 1);
}

#define FAULT(code)                                                                                \
	if (!sigsetjmp(escape, 1))                                                                 \
	__asm__ volatile("mov %%rsp, %0; mov $10, %%r10; mov $11, %%r11; mov $12, %%ecx;" code     \
			 : "=m"(stack_before)                                                      \
			 :                                                                         \
			 : "rax", "rcx", "rdx", "r10", "r11", "memory")

static void faults(void)
{
	const int caught[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP };
	sigaltstack(&(stack_t){ other_stack, 0, sizeof other_stack }, NULL);
	for (int i = 0; i < 5; i++)
		sigaction(caught[i],
			  &(struct sigaction){ .sa_sigaction = report,
					       .sa_flags = SA_SIGINFO | SA_ONSTACK },
			  NULL);
	FAULT("inc %%r11; mov (%%r11), %%eax");
	FAULT("inc %%r10; inc %%r11; add %%r10, (%%r11)");
	FAULT("call *(%%r10, %%r11, 8)");
	FAULT("jmp *%%r11");
	FAULT("mov %%r11, faults(%%rip)");
	FAULT("xor %%eax, %%eax; div %%eax");
	FAULT("ud2");
	FAULT(".byte 6");
	FAULT("int3");
	FAULT("hlt");
	FAULT("lea other_stack(%%rip), %%rax; jmp *%%rax");
	FAULT("movabs $0x4141414141414141, %%rax; push %%rax; ret");
	FAULT("movabs $0x4141414141414141, %%r11; jmp *%%r11");
	FAULT("sub $0x10000000, %%rsp; call faults");
}

static void segments(void)
{
	static long values[2] = { 5, 6 };
	long found, base;
	syscall(SYS_arch_prctl, ARCH_GET_GS, &base);
	syscall(SYS_arch_prctl, ARCH_SET_GS, values);
	__asm__ volatile("mov %%gs:8, %0" : "=r"(found));
	printf("%ld %ld\n", base, found);
}

// mov eax, VALUE; ret
static int run_with(char *written, const char *run, int value)
{
	memcpy(written, "\xb8....\xc3", 7);
	memcpy(written + 1, &value, 4);
	return ((int (*)(void))run)();
}

static void changes(void)
{
	const int all = PROT_READ | PROT_WRITE | PROT_EXEC, anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	char *page = mmap(NULL, 8192, all, anonymous, -1, 0);
	for (int i = 1; i < 4; i++)
		printf("%d\n", run_with(page + 4093, page + 4093, i << 24));
	// inc byte [rip + 1]; mov eax, 7; ret
	memcpy(page, "\xfe\x05\x01\0\0\0\xb8\x07\0\0\0\xc3", 13);
	for (int i = 0; i < 3; i++)
		printf("%d\n", ((int (*)(void))page)());
	for (int i = 10; i < 14; i++) {
		if (i % 2)
			mprotect(page, 4096, PROT_READ | PROT_WRITE);
		else
			page = mmap(page, 4096, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1,
				    0);
		memcpy(page, (char[]){ (char)0xb8, (char)i, 0, 0, 0, (char)0xc3 }, 6);
		mprotect(page, 4096, PROT_READ | PROT_EXEC);
		printf("%d\n", ((int (*)(void))page)());
	}
	int file = memfd_create("code", 0);
	if (ftruncate(file, 4096))
		abort();
	char *written = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	page = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
	for (int i = 20; i < 23; i++)
		printf("%d\n", run_with(written, page, i));
}

// Were each call of the new code to stop for the recorder, this would take a quarter of an hour.
static void reuse(void)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long sum = run_with(page, page, 1) + run_with(page, page, 2);
	for (int i = 0; i < 50000000; i++)
		sum += ((int (*)(void))page)();
	printf("%ld\n", sum);
}

static void note(int signal)
{
	printf("handled %d\n", signal); // NOLINT: no other call is under way.
}

// Every signal is blocked while new code runs, and none may be unblocked or lose its handler.
static void masks(void)
{
	sigset_t all, found;
	signal(SIGTRAP, note);
	signal(SIGSEGV, note);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	raise(SIGSEGV);
	for (volatile int i = 0; i < 1000000; i++)
		continue;
	munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	sigprocmask(SIG_SETMASK, NULL, &found);
	printf("blocked %d %d\n", sigismember(&found, SIGTRAP), sigismember(&found, SIGSEGV));
	sigemptyset(&found);
	sigsuspend(&found);
	sigprocmask(SIG_SETMASK, &found, &all);
	printf("blocked %d\n", sigismember(&all, SIGSEGV));
	raise(SIGTRAP);
}

static int ends[2];

static void feed(int signal)
{
	if (write(ends[1], "x", 1) != 1)
		_exit(signal);
}

static void restarts(void)
{
	char byte;
	for (int flags = 0; flags <= SA_RESTART; flags += SA_RESTART) {
		if (pipe(ends))
			abort();
		sigaction(SIGALRM, &(struct sigaction){ .sa_handler = feed, .sa_flags = flags },
			  NULL);
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 300000 }, NULL);
		printf("read %zd\n", read(ends[0], &byte, 1));
	}
	// A signal that is ignored does not interrupt.
	if (!fork())
		_exit(usleep(100000));
	printf("epoll %d\n", epoll_wait(epoll_create(1), &(struct epoll_event){ 0 }, 1, 400));
}

static void *count(void *result)
{
	static _Thread_local long own;
	for (int i = 0; i < 1000; i++)
		own += i;
	*(long *)result = own;
	usleep(200000);
	return NULL;
}

static void crowd(void)
{
	pthread_t ids[100];
	long results[100], sum = 0;
	for (int i = 0; i < 100; i++)
		pthread_create(&ids[i], NULL, count, &results[i]);
	if (!vfork()) // NOLINT: it is what is being tested.
		_exit(0);
	for (int i = 0; i < 100; i++) {
		pthread_join(ids[i], NULL);
		sum += results[i];
	}
	printf("%ld\n", sum);
}

static void children(void)
{
	int status;
	// Its end then interrupts nothing.
	sigset_t all;
	sigfillset(&all);
	sigdelset(&all, SIGTRAP);
	sigprocmask(SIG_SETMASK, &all, NULL);
	if (!fork())
		_exit(execl("/proc/self/exe", "hazards", "segments", NULL));
	printf("%d\n", wait(&status) > 0 && !status);
}

// Where the translator has its code.
static void intrusion(void)
{
	void *got = mmap((void *)0x74000000, 4096, PROT_READ,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	puts(got == MAP_FAILED ? strerror(errno) : "mapped");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} all[] = { { "faults", faults }, { "segments", segments }, { "changes", changes },
		    { "masks", masks },   { "restarts", restarts }, { "crowd", crowd },
		    { "reuse", reuse },   { "children", children }, { "intrusion", intrusion } };
	for (size_t i = 0; argc > 1 && i < sizeof all / sizeof *all; i++)
		if (!strcmp(argv[1], all[i].name))
			all[i].run();
	return 0;
}
